package check

import (
	"strings"

	"github.com/cilium/ebpf/asm"

	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/loader"
	"github.com/depcheck/depcheck/internal/symbol"
)

var ruleHelper = rule{"helper", Fail, "reachable code calls a helper that the kernel lacks, or keeps from this type of program"}

// helperCalls judges the calls of helpers that are reached.
var helperCalls = &analyzer{rules: []rule{ruleHelper, ruleKernelConfig}, reached: func(p *pass) {
	for _, at := range p.program.helpers {
		if p.run.Reached(at) {
			p.report(judgeHelper(p, p.object.Code[at].Imm), at)
		}
	}
}}

func judgeHelper(p *pass, id int64) Finding {
	k, s := p.kernel, p.program.section
	if fallback, ok := p.object.loader.Fallbacks[asm.BuiltinFunc(id)]; ok && k.ListsHelper(id).No() {
		id = int64(fallback)
	}
	name := bpfobj.HelperName(id)
	switch built, option := k.BuiltHelper(id); {
	case k.ListsHelper(id).No() && id == loader.Poison:
		return ruleHelper.finding(name, "the program comes to a call that its author made invalid, as bpf_core_unreachable is",
			"add a branch for this kernel to the tests that lead there")
	case k.ListsHelper(id).No() && !bpfobj.KnownHelper(id):
		return ruleHelper.finding(name, "the kernel has no "+name, "")
	case k.ListsHelper(id).No():
		subject := symbol.Symbol{Kind: symbol.Enumerator, Name: "BPF_FUNC_" + strings.TrimPrefix(name, "bpf_")}
		return ruleHelper.about(subject, "the kernel has no "+name,
			"guard the call with bpf_core_enum_value_exists(enum bpf_func_id, "+subject.Name+")").of(name, subject)
	case built.No():
		return missingOption(option, "it has no "+name)
	}
	if allowed := k.AllowsHelper(s.Program, id); !allowed.Yes() {
		return ruleHelper.unlessAllowed(allowed, "let "+s.Name+" programs call "+name, "guard the call with LINUX_KERNEL_VERSION").of(name, symbol.Symbol{})
	}
	return Finding{}
}
