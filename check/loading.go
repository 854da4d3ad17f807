package check

import (
	"fmt"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/core"
	reach "github.com/depcheck/depcheck/internal/bpf/walk"
)

// variant is a way in which a load may differ from the plain one.
type variant uint8

const (
	// plain has the initial settings, and every module loaded.
	plain variant = iota
	// otherSettings leaves open each .rodata variable that the options do not set.
	otherSettings
	// withoutModules has no module loaded.
	withoutModules
	// lastPatch takes a kernel whose patch level is not known for the last of its series.
	lastPatch
	// blindToData has a verifier that does not know the values of .rodata and .kconfig.
	blindToData
	variantCount
)

// loading is one way of loading an object into one kernel. It answers for the loader.
type loading struct {
	*plan
	*binding
	variant variant
}

// result is the kernel's answer to the relocation at a position in Relos.
func (l loading) result(relo int32) *core.Result {
	place := l.places[relo]
	root := &l.binding.roots[place.root]
	if l.variant == withoutModules && inModule(root.Answer) {
		return &core.Result{Miss: core.NoType}
	}
	return &root.results[place.index]
}

func (l loading) resultAt(site int) *core.Result { return l.result(l.Code[site].Relo - 1) }

func (l loading) rootAt(site int) *boundRoot {
	return &l.binding.roots[l.places[l.Code[site].Relo-1].root]
}

// Answer implements [reach.Inputs].
func (l loading) Answer(in reach.Input) reach.Answer {
	switch {
	case in.Kind == reach.Relo:
		return l.relocated(in.Index)
	case in.Kind == reach.Address:
		if e := &l.externs[in.Index]; l.variant != withoutModules || e.module == "" {
			return e.address
		}
		return null
	case in.Kind == reach.EagerGlobals && l.lacks[featureLazyGlobals]:
		return known(1)
	case in.Kind == reach.EagerGlobals:
		return known(0)
	case l.variant == blindToData:
		return reach.Answer{}
	case in.Kind == reach.Kconfig:
		return l.configured(in)
	}
	if _, free := l.setting(in); free && l.variant == otherSettings {
		return reach.Answer{Certainty: reach.Open}
	}
	return l.read(l.rodata[in.Index].bytes, in)
}

func known(value uint64) reach.Answer { return reach.Answer{Certainty: reach.Known, Value: value} }

func (l loading) read(data []byte, in reach.Input) reach.Answer {
	if value, ok := readNumber(data, in.Offset, in.Size, l.Order); ok {
		return known(value)
	}
	return reach.Answer{}
}

func (l loading) relocated(index int32) reach.Answer {
	relo, result := l.Relos[index], l.result(index)
	switch root := &l.binding.roots[l.places[index].root]; {
	case result.Refusal != "" || relo.Poisoned(result):
		return reach.Answer{}
	case root.Status == corpus.Unknown && l.seesModules():
		return reach.Answer{Certainty: reach.Open}
	case relo.Kind == core.TargetID && result.Value != 0:
		return reach.Answer{Certainty: reach.NonZero}
	}
	return known(result.Value)
}

// seesModules reports whether a loader can find types in the kernel's modules.
func (h *host) seesModules() bool { return h.Origin == corpus.OwnBTF && !h.lacks[featureModuleBTF] }

func (l loading) configured(in reach.Input) reach.Answer {
	value := l.externs[in.Index].value
	if value == nil {
		return reach.Answer{Certainty: reach.Open}
	}
	answer := l.read(value, in)
	if l.variant == lastPatch && l.readsVersion(in) && in.Size >= 4 {
		answer.Value |= 0xff
	}
	return answer
}

func (p *plan) readsVersion(in reach.Input) bool {
	return in.Kind == reach.Kconfig && p.Externs[in.Index].Name == kernelVersion
}

// setting returns the variable that an input reads, and whether user space may yet change it.
func (p *plan) setting(in reach.Input) (v bpfobj.Var, free bool) {
	if in.Kind != reach.Data {
		return bpfobj.Var{}, false
	}
	d := p.Data[in.Index]
	i := d.VarAt(in.Offset)
	if i < 0 {
		return bpfobj.Var{}, false
	}
	return d.Vars[i], d.Vars[i].Setting && !p.rodata[in.Index].isPinned(in.Offset)
}

// matters reports whether the variant can change what the plain load reached.
func (l loading) matters(run *reach.Run) bool {
	switch l.variant {
	case otherSettings:
		return run.Asked(func(in reach.Input) bool { _, free := l.setting(in); return free })
	case withoutModules:
		return l.modular
	case lastPatch:
		return l.Version.Patch == 0 && run.Asked(l.readsVersion)
	case blindToData:
		return l.lacks[featureConstantData] && !l.lacks[featureData] &&
			run.Asked(func(in reach.Input) bool { return in.Kind == reach.Data || in.Kind == reach.Kconfig })
	default:
		return true
	}
}

// doubtAbout says why an open input is not known.
func (l loading) doubtAbout(in reach.Input) string {
	switch in.Kind {
	case reach.Relo:
		return fmt.Sprintf("%s, which may be in a module", l.Relos[in.Index].Name())
	case reach.Address:
		return fmt.Sprintf("whether the kernel has %s", l.Externs[in.Index].Name)
	case reach.Kconfig:
		return fmt.Sprintf("%s, which the kernel's files do not tell", l.Externs[in.Index].Name)
	default:
		return "a setting"
	}
}
