package check

import "github.com/depcheck/depcheck/internal/bpf/loader"

func parseSection(name string) struct{ name, target string } {
	s := loader.Libbpf.Section(name)
	return struct{ name, target string }{s.Name, s.Target}
}
