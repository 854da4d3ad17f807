package check

import (
	"fmt"
	"slices"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/core"
	reach "github.com/depcheck/depcheck/internal/bpf/walk"
)

// fieldRead is an access to a field that the kernel has.
type fieldRead struct {
	walk
	reach.Access
	index  int // among the run's accesses
	relo   *core.Relo
	local  core.Field
	kernel core.Field
}

// fieldReads compares each reached read of a relocated field with the kernel's field.
func (w walk) fieldReads() {
	for i, a := range w.Accesses {
		if a.Site < 0 || a.Offset != 0 || a.Size == 0 || a.Text {
			continue
		}
		relo, result := w.relo(a.Site), w.resultAt(a.Site)
		if result.Miss != core.Matched || result.Refusal != "" || w.patch(a.Site) != core.Kept || bpfobj.IsRegisters(relo.Root) {
			continue
		}
		r := fieldRead{w, a, i, relo, relo.Local, result.Field}
		if f := r.judge(); f.Verdict != OK {
			w.reportAt(f, a.At, w.lineOf(relo, a.At))
		}
	}
}

func (r *fieldRead) finding(rule RuleID, next, format string, args ...any) Finding {
	f := relocationFinding(rule, r.relo, fmt.Sprintf(format, args...), next)
	f.Verdict = Misread
	return f
}

func (r *fieldRead) judge() Finding {
	switch kernel := r.kernel.Type.Underlying(); {
	case r.local.BitSize != 0 || r.kernel.BitSize != 0:
		return r.judgeBitfield()
	case kernel.Kind == btfscan.Array:
		return r.judgeArray()
	case kernel.Kind.Composite():
		return r.judgeStruct()
	case r.Size != int64(kernel.Size):
		return r.judgeSize()
	case r.Store:
		return Finding{}
	case kernel.Kind == btfscan.Enum:
		return r.judgeEnum()
	}
	return r.judgeSign()
}

// asks reports whether reached code asks something else of the same field.
func (r *fieldRead) asks(kind core.Kind) bool {
	return slices.ContainsFunc(r.trial.program.sites, func(site int) bool {
		other := r.walk.relo(site)
		return other.Kind == kind && other.RootID == r.relo.RootID && other.Access == r.relo.Access && r.Reached(site)
	})
}

func (r *fieldRead) judgeBitfield() Finding {
	if r.asks(core.FieldLShift) {
		return Finding{}
	}
	compiled, ok := r.relo.Storage(btfscan.Bytes(r.Size))
	if !ok { // a whole field, or one after padding that BTF leaves out
		compiled, _, _ = core.Unit(r.local)
	}
	start, _, _ := core.Unit(r.kernel)
	expected, actual := r.local.Offset-compiled.Bits(), r.kernel.Offset-start.Bits()
	next := "read it with BPF_CORE_READ_BITFIELD_PROBED, or BPF_CORE_READ_BITFIELD where loads are direct"
	switch {
	case expected == actual && r.local.Width() == r.kernel.Width():
		return Finding{}
	case r.local.Width() == r.kernel.Width():
		return r.finding(ruleReadBitfield, next, "%s is read with fixed shifts, but starts at bit %d of what is loaded, not at bit %d", r.relo, actual, expected)
	}
	return r.finding(ruleReadBitfield, next, "%s is read as %s, but is %s in the kernel", r.relo, spellField(r.local), spellField(r.kernel))
}

func (r *fieldRead) verb() string {
	if r.Store {
		return "writes"
	}
	return "reads"
}

func (r *fieldRead) judgeSize() Finding {
	local, kernel := int64(r.local.Type.Size), int64(r.kernel.Type.Size)
	f := r.finding(ruleReadSize, "take its size from bpf_core_field_size, or read it with BPF_CORE_READ_BITFIELD_PROBED",
		"the program %s %s of %s, which is %s of %s", r.verb(), spellWidth(btfscan.Bits(r.Size*8)), r.relo,
		spellField(r.kernel), spellWidth(r.kernel.Width()))
	switch {
	case r.kernel.Type.Underlying().Kind == btfscan.Pointer && local > kernel && r.Size == local && !r.BigEndian:
		// The address survives, since the kernel drops the upper half again.
		f.Verdict, f.Message = Warn, f.Message+"; it can be followed, but not compared or tested for null"
		return r.oncePerProgram(f)
	case local != kernel && (r.Size == local || r.Size > kernel && r.Size < local):
		return f // it meant the whole field, as it knew it
	case r.Size < kernel && r.BigEndian:
		return f // these are the high bytes
	case r.fitsElsewhere():
		return f
	}
	return Finding{} // it takes the low bytes, or several fields at once, on every kernel
}

func (r *fieldRead) oncePerProgram(f Finding) Finding {
	if slices.ContainsFunc(r.trial.findings, func(g Finding) bool { return g.Rule == f.Rule && g.Verdict == f.Verdict }) {
		return Finding{}
	}
	return f
}

// fitsElsewhere reports whether the field has the size of the access on another kernel that reaches it.
func (r *fieldRead) fitsElsewhere() bool {
	answer, ok := r.trial.fits[r.Access]
	if ok {
		return answer
	}
	for i := range r.trial.trials {
		peer := r.trial.trials[i].walk(plain)
		if result := peer.resultAt(r.Site); result.Miss == core.Matched && result.Refusal == "" &&
			peer.PointerSize == 8 && int64(result.Field.Width()) == r.Size*8 && slices.Contains(peer.Accesses, r.Access) {
			answer = true
			break
		}
	}
	r.trial.fits[r.Access] = answer
	return answer
}

func (r *fieldRead) judgeArray() Finding {
	local, kernel := core.AccessSize(r.local), core.AccessSize(r.kernel)
	switch {
	case local != kernel:
		return r.finding(ruleReadSize, "read one element at a time, with bpf_core_field_size",
			"%s is read as %s, but is %s in the kernel", r.relo, r.local.Type, r.kernel.Type)
	case r.Size > int64(r.kernel.Type.Size) && r.Size <= int64(r.local.Type.Size) && r.kernel.Type.Size > 0 && !isText(r.kernel.Type):
		return r.finding(ruleReadSize, "take its size from bpf_core_field_size",
			"the program %s %d bytes of %s, which is only %s", r.verb(), r.Size, r.relo, r.kernel.Type)
	}
	return Finding{}
}

// judgeStruct judges the copy of a whole struct, which the program then reads by its own layout.
func (r *fieldRead) judgeStruct() Finding {
	local := r.local.Type.Underlying()
	relocated := func(root root) bool { return root.t.Underlying().ID() == local.ID() }
	if r.Size != int64(local.Size) || local.ID() == r.kernel.Type.Underlying().ID() || slices.ContainsFunc(r.plan.roots, relocated) {
		return Finding{}
	}
	for _, m := range local.Fields() {
		if now, ok := r.kernel.Type.Field(m.Name); ok && (now.Offset != m.Offset || now.Width() != m.Width() && isScalar(m.Type)) {
			return r.finding(ruleReadSize, "read its members one by one",
				"%s is copied whole, but its member %s has another place or size in the kernel", r.relo, m.Name)
		}
	}
	return Finding{}
}

func (r *fieldRead) uses(manner reach.Manner) bool {
	return slices.ContainsFunc(r.Uses, func(u reach.Use) bool { return u.Access == r.index && u.Manner == manner })
}

func (r *fieldRead) judgeSign() Finding {
	local, kernel := r.local.Type.Underlying(), r.kernel.Type.Underlying()
	// Whether plain char is signed depends on the architecture and, since 6.2, on the kernel.
	if local.Kind != btfscan.Int || local.Signed == kernel.Signed || local.Name == "char" || kernel.Name == "char" ||
		local.Bool || kernel.Bool || !r.uses(reach.Consumed) || r.asks(core.FieldSigned) {
		return Finding{}
	}
	sign := map[bool]string{true: "signed", false: "unsigned"}
	return r.finding(ruleReadSign, "declare it as the kernel does, or read it with BPF_CORE_READ_BITFIELD_PROBED, which follows its sign",
		"%s is %s in the program (%s) but %s in the kernel (%s)", r.relo, sign[local.Signed], r.local.Type, sign[kernel.Signed], r.kernel.Type)
}

func (r *fieldRead) judgeEnum() Finding {
	local, kernel := r.local.Type.Underlying(), r.kernel.Type.Underlying()
	for _, u := range r.Uses {
		if u.Access != r.index || u.Manner != reach.Equated {
			continue
		}
		same := func(v btfscan.Value) bool { return int32(v.Value) == int32(u.Constant) }
		i := slices.IndexFunc(local.Values, same)
		if i < 0 {
			continue
		}
		name := core.Essential(local.Values[i].Name)
		j := slices.IndexFunc(kernel.Values, func(v btfscan.Value) bool { return v.Name == name })
		if j >= 0 && !same(kernel.Values[j]) {
			return r.finding(ruleReadEnum, "take the value from bpf_core_enum_value",
				"%s is compared with %d for %s, which is %d in the kernel", r.relo, u.Constant, name, kernel.Values[j].Value)
		}
	}
	return Finding{}
}
