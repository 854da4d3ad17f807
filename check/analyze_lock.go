package check

import (
	"cmp"

	"github.com/cilium/ebpf/asm"

	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/facts"
)

var ruleSpinLock = rule{"spin-lock", Fail, "the program calls or returns while it holds a bpf_spin_lock"}

// spinLocks judges what follows each bpf_spin_lock.
var spinLocks = &analyzer{rules: []rule{ruleSpinLock}, reached: func(p *pass) {
	for _, lock := range p.program.helpers {
		if p.object.Code[lock].Imm == int64(asm.FnSpinLock) && p.run.Reached(lock) && !p.run.Limited {
			f, at := judgeLock(p, lock)
			p.claim(claim{Finding: f, at: lock, line: at})
		}
	}
}}

// judgeLock gives a finding only if every path from a lock breaks a rule, since the verifier may know that some are never taken.
func judgeLock(p *pass, lock int) (first Finding, line int) {
	f := p.object.FuncAt(lock)
	seen := map[int]bool{}
	for queue := []int{lock + 1}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if seen[at] || at < f.Start || at >= f.End || !p.run.Reached(at) {
			continue
		}
		seen[at] = true
		in := p.object.Code[at]
		if fault, ends := underLock(p, f, in); ends && fault.Verdict == OK {
			return Finding{}, noLine
		} else if ends {
			if first.Verdict == OK || fault.Verdict < first.Verdict {
				first, line = fault, at
			}
			continue
		}
		to, branches := in.Branch(at)
		if branches {
			queue = append(queue, to)
		}
		if in.Wide() {
			queue = append(queue, at+2)
		} else if !branches || in.JumpOp() != asm.Ja {
			queue = append(queue, at+1)
		}
	}
	return first, cmp.Or(line, lock)
}

// underLock judges an instruction of a function that holds a lock, and says whether the path is followed no further.
func underLock(p *pass, f *bpfobj.Func, in bpfobj.Insn) (fault Finding, ends bool) {
	refuse := func(what, next string) Finding {
		return ruleSpinLock.finding(p.program.Name, "the program "+what+" while it holds a bpf_spin_lock, which this verifier refuses", next)
	}
	const unlockFirst = "call bpf_spin_unlock first"
	old := p.kernel.Outgrew(facts.LockedCalls).Not()
	switch exits := in.Jump() && in.JumpOp() == asm.Exit; {
	case in.Helper() && in.Imm == int64(asm.FnSpinUnlock):
		return Finding{}, true
	case in.Helper() && in.Imm != int64(asm.FnKptrXchg): // which later kernels allow
		return refuse("calls "+bpfobj.HelperName(in.Imm), unlockFirst), true
	case in.Calls() && in.Ref == bpfobj.RefFunc && p.object.Funcs[in.Target].Global:
		return refuse("calls the global function "+p.object.Funcs[in.Target].Name, unlockFirst), true
	case in.Calls() && in.Ref == bpfobj.RefFunc:
		return refuse("calls "+p.object.Funcs[in.Target].Name, "mark the function __always_inline").whenLikely(old), true
	case exits && f.Program:
		return refuse("returns", unlockFirst), true
	case exits:
		return refuse("returns from "+f.Name, "mark the function __always_inline").whenLikely(old), true
	case in.Class() == asm.LdClass && !in.Wide():
		return refuse("reads the packet with a legacy load", unlockFirst), true
	}
	return Finding{}, false
}
