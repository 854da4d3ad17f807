package bpfobj

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestHelpersAreAsLibbpfDeclaresThem(t *testing.T) {
	header, err := os.ReadFile("/usr/include/bpf/bpf_helper_defs.h")
	if err != nil {
		t.Skip("needs libbpf's headers:", err)
	}
	declared := regexp.MustCompile(`\(\*(?: const )?(bpf_\w+)\)\((.*)\) = \(void \*\) (\d+);`).FindAllStringSubmatch(string(header), -1)
	for _, m := range declared {
		id, _ := strconv.ParseInt(m[3], 10, 64)
		args := strings.Count(m[2], ",") + 1
		if m[2] == "void" {
			args = 0
		} else if strings.HasSuffix(m[2], "...") {
			args = 5
		}
		if HelperName(id) != m[1] || HelperArgs(id) != args {
			t.Errorf("helper %d is %s with %d arguments, but libbpf declares %s(%s)", id, HelperName(id), HelperArgs(id), m[1], m[2])
		}
	}
	if len(declared) < 200 || KnownHelper(0) || KnownHelper(212) {
		t.Errorf("%d helpers are declared; 0 and 212 must be none", len(declared))
	}
}
