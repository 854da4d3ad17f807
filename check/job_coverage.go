package check

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/corpus"
)

var notCheckedRule = Rule{"not-checked", Unknown, "an object suits none of the kernels, or not one that was named"}

// kernelSet tells which kernels something holds for.
type kernelSet map[*corpus.Kernel]bool

// owed returns the kernels that must not be left out in silence, if only those
// in checked were: each one that was named, alone or by its architecture, and
// all those of a term of which none was checked.
func owed(set *corpus.Set, checked kernelSet) kernelSet {
	kernels := kernelSet{}
	for _, term := range append(slices.Clip(set.Terms), corpus.Term{Kernels: set.Kernels}) {
		if term.Outright || !slices.ContainsFunc(term.Kernels, func(k *corpus.Kernel) bool { return checked[k] }) {
			for _, k := range term.Kernels {
				kernels[k] = !checked[k]
			}
		}
	}
	return kernels
}

// addUnchecked makes an object unknown on the kernels that it is owed and was not
// checked on. Its builds for other architectures count as the object itself.
func addUnchecked(report *Report, objects []*Object, set *corpus.Set) {
	leftOut := map[string][]LeftOut{}
	for _, l := range report.LeftOut {
		leftOut[l.Object] = append(leftOut[l.Object], l)
	}
	results := map[string][]Result{}
	for _, r := range report.Results {
		results[r.Object] = append(results[r.Object], r)
	}
	checked := map[string]kernelSet{}
	for _, o := range objects {
		for _, key := range o.identities() {
			if checked[key] == nil {
				checked[key] = kernelSet{}
			}
			for _, r := range results[o.String()] {
				checked[key][r.Kernel] = true
			}
		}
	}
	report.Results, report.LeftOut = report.Results[:0], nil
	for _, o := range objects {
		name := o.String()
		report.Results = append(report.Results, results[name]...)
		if len(o.Programs) == 0 {
			report.Results = append(report.Results, o.unchecked(set.Kernels, "it has no programs", "check the object that it is linked into, and leave this one out")...)
			continue
		}
		var due kernelSet
		for _, l := range leftOut[name] {
			if due == nil {
				either := kernelSet{}
				for _, key := range o.identities() {
					maps.Copy(either, checked[key])
				}
				due = owed(set, either)
			}
			named := slices.DeleteFunc(slices.Clone(l.Kernels), func(k *corpus.Kernel) bool { return !due[k] })
			report.Results = append(report.Results, o.unchecked(named, l.Reason, "give its build for these kernels too, or select only kernels that it is for")...)
			if l.Kernels = slices.DeleteFunc(l.Kernels, func(k *corpus.Kernel) bool { return due[k] }); len(l.Kernels) > 0 {
				report.LeftOut = append(report.LeftOut, l)
			}
		}
	}
}

func (o *Object) unchecked(kernels []*corpus.Kernel, reason, next string) []Result {
	findings := []Finding{{Rule: notCheckedRule.ID, Verdict: Unknown, Message: "the object was not checked, as " + reason, Next: next}}
	programs := o.Programs
	if len(programs) == 0 {
		programs = []Program{{Name: "*"}}
	}
	var results []Result
	for _, p := range programs {
		for _, k := range kernels {
			results = append(results, Result{Object: o.String(), Program: p.Name, Section: p.Section, Kernel: k, Verdict: Unknown, Findings: findings})
		}
	}
	return results
}

var bpf2goSuffix = regexp.MustCompile(`(_(x86|amd64|386|arm|arm64|loongarch|loong64|mips\w*|powerpc|ppc64|ppc64le|riscv|riscv64|s390|s390x))?_bpfe[lb]\.o$`)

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
