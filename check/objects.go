package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/support/parallel"
	"github.com/depcheck/depcheck/internal/support/spell"
)

// Objects judges every program of the objects on every kernel of the set that
// its object is built for. It is an error if that leaves nothing to judge, or
// if the options name a variable or a program that no object has.
func Objects(ctx context.Context, objects []*Object, kernels *corpus.Set, opts Options) (*Report, error) {
	if opts.Arch != "" {
		given := opts.Arch
		if opts.Arch = corpus.CanonicalArch(given); opts.Arch == "" {
			return nil, fmt.Errorf("no architecture %q: use a name such as x86_64, arm64 or s390x", given)
		}
	}
	plans, err := planAll(ctx, objects, opts)
	if err != nil {
		return nil, err
	}
	inquiries, err := bindAll(ctx, plans, kernels)
	if err != nil {
		return nil, err
	}
	report := &Report{}
	if report.Results, err = judgeAll(ctx, inquiries); err != nil {
		return nil, err
	}
	for _, q := range inquiries {
		report.LeftOut = append(report.LeftOut, q.leftOut(kernels.Kernels)...)
		report.Notes = append(report.Notes, q.notes()...)
	}
	if len(report.Results) == 0 {
		return nil, nothingToCheck(report)
	}
	report.Notes = append(report.Notes, externalBTFNote(inquiries, kernels.Kernels)...)
	report.Notes = append(report.Notes, unsearchedNote(report.Results, kernels.Kernels)...)
	return report, nil
}

func planAll(ctx context.Context, objects []*Object, opts Options) ([]*plan, error) {
	var names []string
	for _, o := range objects {
		if o.file == nil {
			return nil, fmt.Errorf("%s: the object does not come from ReadObjects", o)
		}
		for _, p := range o.Programs {
			names = append(names, p.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(opts.Attach)) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("attach %s: no object has such a program%s", name, offer(name, names))
		}
	}
	plans := make([]*plan, len(objects))
	err := parallel.Each(ctx, len(objects), func(i int) error {
		plans[i] = newPlan(objects[i], opts)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return plans, applySettings(plans, opts.Set)
}

// offer suggests the name that was probably meant, as the end of a sentence.
func offer(name string, known []string) string {
	if near := spell.Nearest(name, known); len(near) > 0 {
		return "; did you mean " + near[0] + "?"
	}
	return ""
}

// inquiry is an object with the kernels that it is judged on, in their order.
type inquiry struct {
	*plan
	bindings []*binding
}

// bindAll asks each kernel, once, all that the objects need to know of it.
func bindAll(ctx context.Context, plans []*plan, kernels *corpus.Set) ([]*inquiry, error) {
	inquiries := make([]*inquiry, len(plans))
	for i, p := range plans {
		inquiries[i] = &inquiry{p, make([]*binding, len(kernels.Kernels))}
	}
	expanded := &patterns{}
	err := parallel.Each(ctx, len(kernels.Kernels), func(i int) error {
		k := kernels.Kernels[i]
		newOnce := sync.OnceValue(func() *host { return newHost(kernels, k, expanded) })
		for _, q := range inquiries {
			if q.unsuited(k) != "" {
				continue
			}
			if q.bindings[i] = q.bind(newOnce()); newOnce().err != nil {
				return newOnce().err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return inquiries, parallel.Each(ctx, len(inquiries), func(i int) error {
		q := inquiries[i]
		q.bindings = slices.DeleteFunc(q.bindings, func(b *binding) bool { return b == nil })
		q.relocate()
		return nil
	})
}

func judgeAll(ctx context.Context, inquiries []*inquiry) ([]Result, error) {
	var series []*series
	var results int
	for _, q := range inquiries {
		for i := range q.programs {
			series = append(series, newSeries(q, i, results))
			results += len(q.bindings)
		}
	}
	all := make([]Result, results)
	return all, parallel.Each(ctx, len(series), func(i int) error {
		s := series[i]
		series[i] = nil // its runs can go once it is judged
		return s.judge(ctx, all[s.first:])
	})
}

// unsuited says why an object is not judged on a kernel, or "".
func (p *plan) unsuited(k *corpus.Kernel) string {
	switch {
	case k.Origin == corpus.Program:
		return "it needs a kernel, and these are programs"
	case p.arch != "" && k.Arch != "unknown" && k.Arch != p.arch:
		return "it is built for " + p.arch
	case k.ByteOrder() == p.Order:
		return ""
	case k.BigEndian:
		return "it is little-endian"
	}
	return "it is big-endian"
}

func (q *inquiry) leftOut(kernels []*corpus.Kernel) []LeftOut {
	var list []LeftOut
	for _, k := range kernels {
		reason := q.unsuited(k)
		if reason == "" {
			continue
		}
		i := slices.IndexFunc(list, func(l LeftOut) bool { return l.Reason == reason })
		if i < 0 {
			i, list = len(list), append(list, LeftOut{Object: q.name, Reason: reason})
		}
		list[i].Kernels = append(list[i].Kernels, k)
	}
	return list
}

func (q *inquiry) notes() []Note {
	var message string
	switch {
	case len(q.programs) == 0:
		message = "it has no programs, so nothing in it was checked"
	case len(q.bindings) == 0:
		message = "none of the kernels suits it, so nothing in it was checked"
	case !q.HasBTF:
		message = "it was built without BTF, so its reads of kernel structs, its kfuncs and its source lines could not be checked; compile with -g"
	case len(q.Relos) == 0 && slices.ContainsFunc(q.helpers, func(id int64) bool { return bpfobj.HelperName(id) == "bpf_probe_read_kernel" }):
		message = "it reads kernel memory but has no CO-RE relocations, so any offsets into kernel structs that it has built in were not checked"
	default:
		return nil
	}
	return []Note{{Object: q.name, Message: message}}
}

func externalBTFNote(inquiries []*inquiry, kernels []*corpus.Kernel) []Note {
	note := Note{Message: "the kernel has no BTF of its own, so the loader needs external BTF for CO-RE, as from BTFHub"}
	for _, k := range kernels {
		relocates := func(q *inquiry) bool { return len(q.Relos) > 0 && q.unsuited(k) == "" }
		if k.Origin != corpus.OwnBTF && slices.ContainsFunc(inquiries, relocates) {
			note.Kernels = append(note.Kernels, k)
		}
	}
	if note.Kernels == nil {
		return nil
	}
	return []Note{note}
}

// unsearchedNote names the kernels of which something is said to be missing
// although some of their modules could not be searched.
func unsearchedNote(results []Result, kernels []*corpus.Kernel) []Note {
	lacking := map[*corpus.Kernel]bool{}
	for i := range results {
		for _, f := range results[i].Findings {
			if f.Verdict == Fail && (f.Rule == ruleTypeMissing || f.Rule == ruleTargetMissing || f.Rule == ruleKfunc || f.Rule == ruleKsym) {
				lacking[results[i].Kernel] = true
			}
		}
	}
	note := Note{Message: "not all modules came with the kernel, so what it is said to lack could still be in one"}
	for _, k := range kernels {
		if lacking[k] && max(k.Modules().Types, k.Modules().Symbols) != corpus.Complete {
			note.Kernels = append(note.Kernels, k)
		}
	}
	if note.Kernels == nil {
		return nil
	}
	return []Note{note}
}

func nothingToCheck(report *Report) error {
	if len(report.LeftOut) > 0 {
		first := report.LeftOut[0]
		return fmt.Errorf("nothing to check: none of the kernels suits %s, as %s; select others, or set the architecture",
			first.Object, first.Reason)
	}
	if len(report.Notes) > 0 {
		return fmt.Errorf("nothing to check: %s: %s", report.Notes[0].Object, report.Notes[0].Message)
	}
	return errors.New("nothing to check: give an eBPF object")
}

// patterns remembers which functions the patterns of kprobe.multi match on any kernel.
type patterns struct {
	mutex   sync.Mutex
	matches map[string][]corpus.Symbol
}

func (p *patterns) expand(set *corpus.Set, pattern string) ([]corpus.Symbol, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	symbols, ok := p.matches[pattern]
	if ok {
		return symbols, nil
	}
	symbols, err := set.Symbols(strings.NewReplacer(`[`, `\[`, `\`, `\\`).Replace(pattern), corpus.KindsOf(corpus.Func))
	if p.matches == nil {
		p.matches = map[string][]corpus.Symbol{}
	}
	p.matches[pattern] = symbols
	return symbols, err
}
