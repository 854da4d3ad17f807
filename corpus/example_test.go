package corpus_test

import (
	"context"
	"fmt"
	"log"

	"github.com/depcheck/depcheck/corpus"
)

func ExampleSet_Answer() {
	set, err := corpus.Open(context.Background(), []string{"../testdata/btf/5.10.0-32-amd64", "../testdata/btf/6.1.0-50-amd64"}, corpus.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, k := range set.Kernels {
		answer, err := set.Answer(k, corpus.Symbol{Kind: corpus.Struct, Name: "rvt_ibport"})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(k.ID, answer.Status)
		for _, d := range answer.Definitions {
			fmt.Println("in", d.Modules)
		}
	}
	set.Close()
	// Output:
	// 5.10.0-32-amd64 unknown
	// 6.1.0-50-amd64 present
	// in [hfi1 ib_qib rdmavt]
}
