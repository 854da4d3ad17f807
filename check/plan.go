package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/core"
	reach "github.com/depcheck/depcheck/internal/bpf/walk"
)

// plan is what an object needs of any kernel. It is read-only once made.
type plan struct {
	*bpfobj.Object
	name     string
	arch     string
	graph    *reach.Graph
	rodata   []rodata // by position in Data
	roots    []root
	places   []reloPlace // by position in Relos
	programs []*programPlan
	// firstUse is the first instruction that refers to each extern or map.
	firstUse map[reference]int
	helpers  []int64 // the distinct ones
	// shared are the relocation sites of subprograms. libbpf relocates them
	// all, whichever programs it loads.
	shared []int
}

// root is one of the object's types, with the relocations that start from it.
type root struct {
	t     *btfscan.Type
	relos []*core.Relo
}

// reloPlace locates a relocation among the roots.
type reloPlace struct{ root, index int }

type reference struct {
	kind   bpfobj.Ref
	target int32
}

// programPlan lists the instructions of a program and its subprograms that a kernel may object to.
type programPlan struct {
	*bpfobj.Func
	section section
	targets []string
	// firstOfKind starts the object's first program of this kind. What holds
	// for the whole kind stands there, and so is one finding.
	firstOfKind int
	// configured says that the targets come from the options, not the section.
	configured bool
	declared   []declaredParam

	sites    []int // with a relocation
	ownSites []int // those outside subprograms
	helpers  []int
	externs  []int
	indirect []int // calls through a register
	features [featureCount][]int
}

func newPlan(o *Object, opts Options) *plan {
	p := &plan{Object: o.file, name: o.String(), arch: o.Arch, graph: reach.NewGraph(o.file), firstUse: map[reference]int{}}
	if opts.Arch != "" {
		p.arch = opts.Arch
	}
	p.groupRelocations()
	firsts := map[string]int{}
	for _, f := range p.Funcs {
		if p.survey(f); !f.Program {
			continue
		}
		program := p.planProgram(f, opts)
		if _, ok := firsts[program.section.head]; !ok {
			firsts[program.section.head] = f.Start
		}
		program.firstOfKind = firsts[program.section.head]
		p.programs = append(p.programs, program)
	}
	return p
}

func (p *plan) groupRelocations() {
	byID := map[uint32]int{}
	for _, r := range p.Relos {
		i, ok := byID[r.RootID]
		if !ok {
			i, byID[r.RootID] = len(p.roots), len(p.roots)
			p.roots = append(p.roots, root{t: r.Root})
		}
		p.places = append(p.places, reloPlace{i, len(p.roots[i].relos)})
		p.roots[i].relos = append(p.roots[i].relos, r)
	}
}

func (p *plan) survey(f *bpfobj.Func) {
	for at := f.Start; at < f.End; at++ {
		in := p.Code[at]
		if in.Relo != 0 && !f.Program {
			p.shared = append(p.shared, at)
		}
		if in.Helper() && bpfobj.KnownHelper(in.Imm) && !slices.Contains(p.helpers, in.Imm) {
			p.helpers = append(p.helpers, in.Imm)
		}
		if key := (reference{in.Ref, in.Target}); in.Ref == bpfobj.RefExtern || in.Ref == bpfobj.RefMap {
			if _, ok := p.firstUse[key]; !ok {
				p.firstUse[key] = at
			}
		}
	}
}

func (p *plan) planProgram(f *bpfobj.Func, opts Options) *programPlan {
	program := &programPlan{Func: f, section: parseSection(f.Section), declared: declaredParams(p.LineAt(f.Start).Text)}
	program.targets, program.configured = opts.Attach[f.Name]
	if !program.configured && program.section.target != "" {
		program.targets = []string{program.section.target}
	}
	for _, linked := range p.Linked(f) {
		if at, ok := p.graph.Loop(linked); ok {
			program.features[featureLoops] = append(program.features[featureLoops], at)
		}
		if takesMemory(linked, f) {
			program.features[featureGlobalPointers] = append(program.features[featureGlobalPointers], linked.Start)
		}
		if returnsVoid(linked) {
			program.features[featureVoidGlobals] = append(program.features[featureVoidGlobals], linked.Start)
		}
		for at := linked.Start; at < linked.End; at++ {
			in := p.Code[at]
			if in.Relo != 0 {
				program.sites = append(program.sites, at)
			}
			switch {
			case in.CallsRegister():
				program.indirect = append(program.indirect, at)
			case in.Helper():
				program.helpers = append(program.helpers, at)
			case in.Ref == bpfobj.RefExtern:
				program.externs = append(program.externs, at)
			case in.Ref == bpfobj.RefMap && p.Maps[in.Target].Timer && interrupts(program.section.program):
				program.features[featureTracingTimers] = append(program.features[featureTracingTimers], at)
			}
			if needs, ok := featureOf(p.Object, in); ok {
				program.features[needs] = append(program.features[needs], at)
			}
		}
		if linked == f {
			program.ownSites = program.sites
		}
	}
	return program
}

// relo returns the relocation of an instruction that has one.
func (p *plan) relo(site int) *core.Relo { return p.Relos[p.Code[site].Relo-1] }

// locate puts a finding at the source line of an instruction.
func (p *plan) locate(f Finding, at int) Finding {
	line := p.LineAt(at)
	f.File, f.Line, f.Source = line.File, line.Number, line.Text
	return f
}

// naming returns the instruction nearest to one whose source line has a word,
// or else that one. Compilers give an instruction that they move a neighbour's line.
func (p *plan) naming(word string, at int) int {
	const farthest = 48
	f := p.FuncAt(at)
	for distance := range farthest {
		for _, other := range []int{at + distance, at - distance/4} {
			if other < f.Start || other >= f.End {
				continue
			}
			if text := p.LineAt(other).Text; strings.Contains(text, word) && mentions(text, word) {
				return other
			}
		}
	}
	return at
}

// lineOf returns the instruction at whose line a finding about a relocation belongs.
func (p *plan) lineOf(relo *core.Relo, at int) int {
	word := cmp.Or(relo.Enumerator.Name, relo.Root.Name)
	for _, step := range relo.Path {
		word = cmp.Or(step.Name, word)
	}
	return p.naming(word, at)
}

// locateUse puts a finding where the object first uses an extern or a map, if it does.
func (p *plan) locateUse(f Finding, kind bpfobj.Ref, target int) Finding {
	if at, ok := p.firstUse[reference{kind, int32(target)}]; ok {
		return p.locate(f, at)
	}
	return f
}

// symbolOf is the kernel's symbol that a type of the object stands for. It
// reports false for a type that kernels do not declare, such as int.
func symbolOf(t *btfscan.Type) (corpus.Symbol, bool) {
	symbol := corpus.Symbol{Name: core.Essential(t.Name)}
	switch t.Kind {
	case btfscan.Struct:
		symbol.Kind = corpus.Struct
	case btfscan.Union:
		symbol.Kind = corpus.Union
	case btfscan.Enum:
		symbol.Kind = corpus.Enum
	case btfscan.Typedef:
		symbol.Kind = corpus.Typedef
	default:
		return corpus.Symbol{}, false
	}
	return symbol, t.Name != ""
}
