package parallel

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"
)

func TestEach(t *testing.T) {
	calls := make([]int, 1000)
	if err := Each(t.Context(), len(calls), func(i int) error { calls[i]++; return nil }); err != nil || slices.Min(calls) != 1 || slices.Max(calls) != 1 {
		t.Errorf("from %d to %d calls for each number, and %v", slices.Min(calls), slices.Max(calls), err)
	}
	if err := Each(t.Context(), 1<<30, func(int) error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("after a failure: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := Each(ctx, 1<<30, func(int) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("after the context ended: %v", err)
	}
}
