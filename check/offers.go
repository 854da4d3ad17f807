package check

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
)

// offersText is what booted verifiers allowed, where they differ: no type or
// symbol of a kernel tells this. testdata/bpf/README.md says how it is made.
// The first line has their versions. Each other has a y or an n for each of
// them, and then a helper and program types, or a section and LSM hooks.
//
//go:embed offers.txt
var offersText string

// grant is a helper and a program type, or a section and an LSM hook.
type grant struct{ what, to string }

type offerTable struct {
	versions []corpus.Version
	answers  map[grant]string
}

var offers = sync.OnceValue(func() offerTable {
	table := offerTable{answers: map[grant]string{}}
	head, rows, _ := strings.Cut(offersText, "\n")
	for word := range strings.FieldsSeq(head) {
		var v corpus.Version
		_, _ = fmt.Sscanf(word, "%d.%d.%d", &v.Major, &v.Minor, &v.Patch)
		table.versions = append(table.versions, v)
	}
	for row := range strings.Lines(rows) {
		words := strings.Fields(row)
		for _, to := range words[2:] {
			table.answers[grant{words[1], to}] = words[0]
		}
	}
	return table
})

// judge gives Fail if the booted kernels on both sides of a version refused a
// grant, and Warn if one did. when says between which the answer changed.
func (t offerTable) judge(o grant, v corpus.Version) (_ Verdict, when string) {
	answers := t.answers[o]
	if answers == "" {
		return OK, ""
	}
	above, exact := slices.BinarySearchFunc(t.versions, v, corpus.Version.Compare)
	below := above
	if !exact {
		below, above = max(above-1, 0), min(above, len(answers)-1)
	}
	// Stable releases may withdraw a grant, but add none.
	switch series := v.Series(); {
	case t.versions[below].Series() == series:
		above = below
	case t.versions[above].Series() == series && answers[above] == 'y':
		below = above
	}
	switch {
	case answers[below] != answers[above]:
		return Warn, fmt.Sprintf("that changed between Linux %s and %s", t.versions[below].Full(), t.versions[above].Full())
	case answers[below] == 'y':
		return OK, ""
	case strings.Contains(answers[above:], "y"):
		first := t.versions[above+strings.IndexByte(answers[above:], 'y')]
		return Fail, fmt.Sprintf("Linux %s does", first)
	}
	return Fail, "older kernels did"
}

// offered words a refusal as "the kernel does not" and an action.
func (h *host) offered(o grant, f Finding, action string) Finding {
	verdict, when := offers().judge(o, h.level)
	if verdict == OK {
		return Finding{}
	}
	f.Verdict, f.Message = verdict, "the kernel does not "+action+"; "+when
	if verdict == Warn || h.level != h.Version { // with backports, the level is only a lower bound
		f.Verdict, f.Message = Warn, "the kernel may not "+action+"; "+when
	}
	return f
}

// offersHelper judges whether a type of program may call a helper that the kernel has.
func (h *host) offersHelper(s section, id int64) Finding {
	o := grant{bpfobj.HelperName(id), s.program}
	if offers().answers[o] == "" {
		return Finding{}
	}
	return h.offered(o, Finding{Rule: ruleHelper, Symbol: o.what, Next: "guard the call with LINUX_KERNEL_VERSION"},
		fmt.Sprintf("let %s programs call %s", s.name, o.what))
}

// offersHook judges whether an LSM hook that the kernel has takes the program.
func (h *host) offersHook(s section, hook corpus.Symbol) Finding {
	var f Finding
	if !h.Has(corpus.KnowsData) || len(h.inVmlinux(corpus.Ksym, "bpf_lsm_disabled_hooks")) > 0 {
		f = h.offered(grant{"lsm", hook.Name}, about(ruleTargetUntraceable, OK, hook, "", "use another hook"), "open "+hook.Name+" to eBPF")
	}
	if f.Verdict == OK && s.sleepable {
		f = h.offered(grant{"lsm.s", hook.Name}, about(ruleTargetUntraceable, OK, hook, "", "drop .s from the section"), "let a program sleep in "+hook.Name)
	}
	return f
}
