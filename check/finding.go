package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/facts"
	"github.com/depcheck/depcheck/internal/symbol"
)

// The rules that belong to no one analyzer.
var (
	ruleKernelBTF    = rule{"kernel-btf", Fail, "the program needs a kernel that carries its own BTF"}
	ruleKernelConfig = rule{"kernel-config", Fail, "the kernel was built without something that the program needs"}
)

// rule is a rule for eBPF objects. The findings that it makes have its worst verdict.
type rule Rule

func (r rule) finding(symbol, message, next string) Finding {
	return Finding{Rule: r.ID, Verdict: r.Worst, Symbol: symbol, Message: message, Next: next}
}

// about makes a finding about one of the kernel's symbols.
func (r rule) about(subject symbol.Symbol, message, next string) Finding {
	f := r.finding(subject.Name, message, next)
	f.Subject = subject
	return f
}

// missing words a symbol that an answer does not have.
func (r rule) missing(subject symbol.Symbol, what string, a corpus.Answer) Finding {
	if a.Status == corpus.Unknown {
		return r.about(subject, fmt.Sprintf("found no %s: %s", what, a.Reason), "check against the kernel's packages").atMost(Unknown)
	}
	return r.about(subject, "the kernel has no "+what, "")
}

// unsupported words a feature that the kernel lacks.
func (r rule) unsupported(f *facts.Feature, next string) Finding {
	return r.finding(f.Name, fmt.Sprintf("the kernel has no support for %s, which came in Linux %s", f.Name, f.Since), next)
}

// mayNot starts the message of a refusal that is in doubt.
const mayNot = "the kernel may not "

// unlessAllowed words a refusal by booted kernels as "the kernel does not" and an action.
func (r rule) unlessAllowed(allowed facts.Fact, action, next string) Finding {
	switch allowed.Answer {
	case facts.Yes:
		return Finding{}
	case facts.No:
		return r.finding("", "the kernel does not "+action+"; "+allowed.Evidence, next)
	}
	return r.finding("", mayNot+action+"; "+allowed.Evidence, next).atMost(Warn)
}

func (f Finding) atMost(v Verdict) Finding {
	f.Verdict = min(f.Verdict, v)
	return f
}

// of says what the finding is about: a name as users write it, and the kernel's symbol behind that.
func (f Finding) of(name string, subject symbol.Symbol) Finding {
	f.Symbol, f.Subject = name, subject
	return f
}

// when makes the finding depend on a fact. If that is unknown, so is the verdict.
func (f Finding) when(fact facts.Fact) Finding {
	if fact.No() {
		return Finding{}
	}
	if !fact.Yes() {
		f.Verdict, f.Message = min(f.Verdict, Unknown), f.Message+"; that is not certain, as "+fact.Evidence
	}
	return f
}

// whenLikely is like when, for a refusal that later kernels dropped: in doubt, it only warns.
func (f Finding) whenLikely(fact facts.Fact) Finding {
	if f = f.when(fact); !fact.Yes() {
		return f.atMost(Warn)
	}
	return f
}

func missingOption(option, effect string) Finding {
	subject := symbol.Symbol{Kind: symbol.Config, Name: "CONFIG_" + option}
	return ruleKernelConfig.about(subject, fmt.Sprintf("the kernel is built without %s, so %s", subject.Name, effect), "do without it on this kernel")
}

func needsOwnBTF(what, next string) Finding {
	return ruleKernelBTF.finding(what, what+" needs BTF in the kernel itself, and this kernel's types come from elsewhere", next)
}

// modulesOf names the modules that hold definitions: "module a" or "the modules a, b".
func modulesOf(defs []*corpus.Definition) string {
	const shown = 3
	var names []string
	for _, d := range defs {
		names = append(names, d.Modules...)
	}
	slices.Sort(names)
	switch names = slices.Compact(names); {
	case len(names) == 1:
		return "module " + names[0]
	case len(names) > shown:
		return fmt.Sprintf("the modules %s and others", strings.Join(names[:shown], ", "))
	}
	return "the modules " + strings.Join(names, ", ")
}
