package diff_test

import (
	"context"
	"fmt"
	"log"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/diff"
)

func ExampleAxes_History() {
	// A selector chooses from the built-in kernels.
	set, err := corpus.Open(context.Background(), []string{"5.10.0-32-amd64", "6.1.0-50-amd64"}, corpus.Options{})
	if err != nil {
		log.Fatal(err)
	}
	port := corpus.Target{Symbol: corpus.Symbol{Kind: corpus.Struct, Name: "rdma_counter"}, Path: "port"}
	history, err := diff.NewAxes(set).History(port)
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range history.Steps {
		for _, c := range step.Changes {
			fmt.Println(step.To.Version, c.Kind, c.Old, "→", c.New, c.Impact)
		}
	}
	set.Close()
	// Output: 6.1 field-type u8 → u32 misreads
}
