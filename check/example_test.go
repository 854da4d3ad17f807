package check_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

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

// A test can gate the object that bpf2go embeds: pass its _BpfBytes, and call t.Fatal(outcome.Err()).
func ExampleRun() {
	embedded, _ := os.ReadFile("../testdata/bpf/rdma.bpf.o")
	objects, err := check.ReadObjectsAt("bpf_bpfel.o", bytes.NewReader(embedded), int64(len(embedded)))
	if err != nil {
		log.Fatal(err)
	}
	outcome, err := check.Run(context.Background(), check.Job{Objects: objects, Kernels: []string{"5.10.0-32-amd64", "6.1.0-50-amd64"}})
	if err != nil {
		log.Fatal(err)
	}
	defer outcome.Close()
	fmt.Println(outcome.Err())
	// Output: bpf_bpfel.o one_byte: misread: the program reads 1 byte of rdma_counter.port, which is u32 of 4 bytes (on 6.1.0-50-amd64)
}
