package check

import (
	"slices"
	"sync"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/facts"
	"github.com/depcheck/depcheck/internal/bpf/walk"
)

// witnesses are the built-in kernels, one of each version, as evidence of what a program
// means. They are the same whichever kernels are selected, so no verdict depends on those.
var witnesses = sync.OnceValue(func() (kernels []*facts.Kernel) {
	builtin, err := new(corpus.Set).Others()
	if err != nil {
		return nil // they are part of the program
	}
	arch, flavour := builtin.Baseline()
	for _, k := range builtin.Kernels {
		if k.Arch == arch && k.Flavour == flavour {
			kernels = append(kernels, facts.Of(builtin, k))
		}
	}
	return kernels
})

// testimony gives the program's plain pass on each witness, from the oldest.
func (p *pass) testimony() []*pass {
	type key struct{}
	return remember(&p.program.memo, key{}, func() (passes []*pass) {
		for _, k := range witnesses() {
			same := func(peer *pass) bool {
				return peer.kernel.Release == k.Release && peer.kernel.Arch == k.Arch && peer.kernel.Knows == k.Knows
			}
			if i := slices.IndexFunc(p.peers, same); i >= 0 {
				passes = append(passes, p.peers[i])
				continue
			}
			prepared := remember(&p.object.memo, k, func() []pass { return prepare(p.object, k, p.out.analyzers) })
			w := prepared[slices.Index(p.object.programs, p.program)]
			w.run = p.out.walker.Walk(w.load, walk.Quick)
			passes = append(passes, &w)
		}
		return passes
	})
}
