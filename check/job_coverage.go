package check

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/support/lists"
)

var ruleNotChecked = Rule{"not-checked", Unknown, "an object suits none of the kernels, or not one that was named"}

// kernelSet tells which kernels something holds for.
type kernelSet map[*corpus.Kernel]bool

// coverage says on which kernels each thing was checked. Its builds for several architectures have one name here.
type coverage map[placed]bool

type placed struct {
	name   string
	kernel *corpus.Kernel
}

// owed returns the kernels that must not be left out in silence by what has one of these names: each one
// that was named, alone or by its architecture, and all those of a term of which none was checked.
func (c coverage) owed(set *corpus.Set, names ...string) kernelSet {
	checked := func(k *corpus.Kernel) bool {
		return slices.ContainsFunc(names, func(name string) bool { return c[placed{name, k}] })
	}
	kernels := kernelSet{}
	for _, term := range append(slices.Clip(set.Terms), corpus.Term{Kernels: set.Kernels}) {
		if term.Outright || !slices.ContainsFunc(term.Kernels, checked) {
			for _, k := range term.Kernels {
				kernels[k] = !checked(k)
			}
		}
	}
	return kernels
}

// leaveOut adds a kernel to those that the last object was left out on for a reason, or starts such a list.
func (r *Report) leaveOut(object, reason string, k *corpus.Kernel) {
	for i := len(r.LeftOut) - 1; i >= 0 && r.LeftOut[i].Object == object; i-- {
		if l := &r.LeftOut[i]; l.Reason == reason && !slices.Contains(l.Kernels, k) {
			l.Kernels = append(l.Kernels, k)
			return
		}
	}
	r.LeftOut = append(r.LeftOut, LeftOut{object, []*corpus.Kernel{k}, reason})
}

const nextOtherBuild = "give its build for these kernels too, or select only kernels that it is for"

func unchecked(what, reason, next string) []Finding {
	return []Finding{ruleNotChecked.finding("", "the "+what+" was not checked, as "+reason, next)}
}

// addUnchecked makes an object unknown on the kernels that it is owed and was not
// checked on. Its builds for other architectures count as the object itself.
func addUnchecked(report *Report, objects []*Object, set *corpus.Set) {
	leftOut, results, checked := map[string][]LeftOut{}, map[string][]Result{}, coverage{}
	for _, l := range report.LeftOut {
		leftOut[l.Object] = append(leftOut[l.Object], l)
	}
	for _, own := range lists.GroupBy(report.Results, func(r Result) string { return r.Object }) {
		results[own[0].Object] = own
	}
	for _, o := range objects {
		for _, key := range o.identities() {
			for _, r := range results[o.String()] {
				checked[placed{key, r.Kernel}] = true
			}
		}
	}
	report.Results, report.LeftOut = make([]Result, 0, len(report.Results)), nil
	for _, o := range objects {
		name := o.String()
		add := func(programs []Program, kernels []*corpus.Kernel, findings []Finding) {
			for _, p := range programs {
				for _, k := range kernels {
					report.Results = append(report.Results, Result{Object: name, Program: p.Name, Section: p.Section, Kernel: k, Verdict: Unknown, Findings: findings})
				}
			}
		}
		if report.Results = append(report.Results, results[name]...); len(o.Programs) == 0 {
			add([]Program{{Name: wholeObject}}, set.Kernels, unchecked("object", "it has no programs", "check the object that it is linked into, and leave this one out"))
			continue
		}
		for _, l := range leftOut[name] {
			due := checked.owed(set, o.identities()...)
			add(o.Programs, lists.Filter(l.Kernels, func(k *corpus.Kernel) bool { return due[k] }), unchecked("object", l.Reason, nextOtherBuild))
			if l.Kernels = slices.DeleteFunc(l.Kernels, func(k *corpus.Kernel) bool { return due[k] }); len(l.Kernels) > 0 {
				report.LeftOut = append(report.LeftOut, l)
			}
		}
	}
}

var bpf2goSuffix = regexp.MustCompile(`(_(x86|amd64|386|arm|arm64|loongarch|loong64|mips\w*|powerpc|ppc64|ppc64le|riscv|riscv64|s390|s390x))?_bpfe[lb](\.bpf)?\.o$`)

// identities are keys that the builds of one object for several architectures
// share: its programs with their source files, and the name that bpf2go gave it.
func (o *Object) identities() []string {
	var programs []string
	for _, f := range o.file.Funcs {
		if f.Program {
			programs = append(programs, f.Name+" "+path.Base(cmp.Or(o.file.LineAt(f.Start).File, f.Section)))
		}
	}
	slices.Sort(programs)
	keys := []string{strings.Join(programs, "\x00")}
	if at := bpf2goSuffix.FindStringIndex(o.Path); at != nil {
		keys = append(keys, filepath.Clean(o.Path[:at[0]]))
	}
	return keys
}
