package report_test

import (
	"context"
	"log"
	"os"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/diff"
	"github.com/depcheck/depcheck/report"
)

func ExampleDiff() {
	set, kernels, err := corpus.OpenEach(context.Background(), []string{"5.10.0-32-amd64", "6.1.0-50-amd64"}, nil, corpus.Options{})
	if err != nil {
		log.Fatal(err)
	}
	targets, _, err := set.Expand([]string{"rdma_counter.port"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	comparison, err := diff.Symbols(context.Background(), set, kernels[0].Kernel, kernels[1].Kernel, targets)
	if err == nil {
		err = report.Diff(os.Stdout, comparison, report.Options{Format: report.Text})
	}
	if err != nil {
		log.Fatal(err)
	}
	set.Close()
	// Output:
	// 5.10.0-32-amd64 → 6.1.0-50-amd64
	// ================================
	//
	//   struct rdma_counter.port
	//     misreads  port: u8 became u32
}
