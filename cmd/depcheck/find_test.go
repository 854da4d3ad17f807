package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFindRefusesPastItsLimits(t *testing.T) {
	source := filepath.Join(t.TempDir(), "ports.c")
	if err := os.WriteFile(source, bytes.Repeat([]byte("port;"), 3_000_000), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{"declarations": {"*"}, "tokens": {"port", "--source", source}} {
		var stderr bytes.Buffer
		status := run(t.Context(), append([]string{"find", "-k", "5.10"}, args...), io.Discard, &stderr)
		if status != exitBadInput || !strings.Contains(stderr.String(), "limit of") || !strings.Contains(stderr.String(), want) {
			t.Errorf("%v: status %d: %s", args, status, &stderr)
		}
	}
}

func TestUnreadableDirectoryOfKernels(t *testing.T) {
	dir := t.TempDir()
	closed := filepath.Join(dir, "closed")
	if err := os.Mkdir(closed, 0); err != nil {
		t.Fatal(err)
	}
	if _, err := os.ReadDir(closed); err == nil {
		t.Skip("this user may read any directory")
	}
	var stderr bytes.Buffer
	if status := run(t.Context(), []string{"corpus", "list", dir}, io.Discard, &stderr); status != exitBadInput || !strings.Contains(stderr.String(), "cannot search") {
		t.Errorf("status %d: %s", status, &stderr)
	}
}
