package main

import (
	"bytes"
	"io"
	"path/filepath"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv"
)

// TestPageSizes holds pages about the built-in kernels to what fits an e-mail.
func TestPageSizes(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	fits := func(t *testing.T, limit, want int, args ...string) {
		var page bytes.Buffer
		status := run(t.Context(), append(args, "--format", "html"), &page, io.Discard)
		if status != want || page.Len() < limit/20 || page.Len() > limit {
			t.Errorf("status %d and %d bytes; want %d and at most %d", status, page.Len(), want, limit)
		}
	}
	t.Run("show", func(t *testing.T) { fits(t, 1e6, exitOK, "show", "rdma_counter", "rdma_vt", "ib_pma") })
	t.Run("check", func(t *testing.T) {
		objects, _ := filepath.Glob(testenv.Reference(t, "data", "libbpf-tools-*", "*.o"))
		fits(t, 3e6, exitFound, append([]string{"check"}, objects...)...)
	})
}
