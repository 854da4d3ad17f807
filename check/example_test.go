package check_test

import (
	"context"
	"fmt"
	"log"

	"github.com/depcheck/depcheck/check"
	"github.com/depcheck/depcheck/corpus"
)

func ExampleObjects() {
	objects, err := check.ReadObjects("../testdata/bpf/rdma.bpf.o")
	if err != nil {
		log.Fatal(err)
	}
	set, err := corpus.Open(context.Background(), []string{"6.1.0-50-amd64"}, corpus.Options{})
	if err != nil {
		log.Fatal(err)
	}
	report, err := check.Objects(context.Background(), objects, set, check.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range report.Results {
		for _, f := range result.Findings {
			fmt.Println(result.Program, f.Verdict, f.Rule, f.Symbol, "at line", f.Line)
		}
	}
	set.Close()
	// Output: one_byte misread read-size rdma_counter.port at line 14
}
