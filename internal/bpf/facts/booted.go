package facts

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/kernelinfo"
)

// bootedText is what booted verifiers allowed, where they differ: no file of a
// kernel tells this. The first line has their versions. Each other has a y or an
// n for each of them, and then a helper and program types, or a section and LSM
// hooks. It is made from the answers in testdata, and never edited.
//
//go:generate go test -run TestTableIsMadeFromTheRawAnswers -update
//go:embed booted.txt
var bootedText string

// grant is a helper and a program type, or a section and an LSM hook.
type grant struct{ what, to string }

type table struct {
	versions []kernelinfo.Version
	answers  map[grant]string
}

var booted = sync.OnceValue(func() table {
	t := table{answers: map[grant]string{}}
	head, rows, _ := strings.Cut(bootedText, "\n")
	for word := range strings.FieldsSeq(head) {
		t.versions = append(t.versions, parseVersion(word))
	}
	for row := range strings.Lines(rows) {
		words := strings.Fields(row)
		for _, to := range words[2:] {
			t.answers[grant{words[1], to}] = words[0]
		}
	}
	return t
})

func parseVersion(text string) (v kernelinfo.Version) {
	_, _ = fmt.Sscanf(text, "%d.%d.%d", &v.Major, &v.Minor, &v.Patch)
	return v
}

// allows answers as the booted kernels on both sides of a version did, if they agree.
func (t table) allows(g grant, v kernelinfo.Version) Fact {
	answers := t.answers[g]
	if answers == "" {
		return Fact{Yes, "no booted kernel refuses it where another allows it"}
	}
	above, exact := slices.BinarySearchFunc(t.versions, v, kernelinfo.Version.Compare)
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
	switch next := strings.IndexByte(answers[above:], 'y'); {
	case answers[below] != answers[above]:
		return Fact{Evidence: fmt.Sprintf("that changed between Linux %s and %s", t.versions[below].Full(), t.versions[above].Full())}
	case next == 0:
		return Fact{Yes, "the nearest booted kernels do"}
	case next > 0:
		return Fact{No, fmt.Sprintf("Linux %s does", t.versions[above+next])}
	}
	return Fact{No, "older kernels did"}
}

func (k *Kernel) allows(g grant) Fact {
	f := booted().allows(g, k.level)
	if f.No() && k.level != k.Version { // with backports, or without a version, the level is only a lower bound
		f.Answer = Unknown
	}
	return f
}

// AllowsHelper says whether a type of program, named without BPF_PROG_TYPE_, may call a helper that the kernel lists.
func (k *Kernel) AllowsHelper(programType string, id int64) Fact {
	return k.allows(grant{bpfobj.HelperName(id), programType})
}

// OpensHook says whether an LSM hook that the kernel has takes programs.
func (k *Kernel) OpensHook(hook string) Fact {
	if k.Knows.Has(kernelinfo.KnowsData) && !k.hasSymbol("bpf_lsm_disabled_hooks") {
		return Fact{Yes, bySymbols}
	}
	return k.allows(grant{"lsm", hook})
}

// SleepsInHook says whether an LSM hook that the kernel has takes sleepable programs.
func (k *Kernel) SleepsInHook(hook string) Fact { return k.allows(grant{"lsm.s", hook}) }
