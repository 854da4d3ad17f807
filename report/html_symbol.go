package report

import (
	"cmp"
	"fmt"
	"html/template"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/diff"
	"github.com/depcheck/depcheck/internal/support/termtext"
)

// htmlWidth is how many columns of C a page has room for.
const htmlWidth = 120

// htmlSymbol is one symbol's part of a page.
type htmlSymbol struct {
	ID, Kind, Name string
	// Alone says that the page has no other symbol.
	Alone   bool
	Summary string
	// Impact is the worst of its own changes, or "" if it has none.
	Impact  string
	Strips  []htmlStrip
	Notes   []htmlFact
	Fields  *htmlFields
	Steps   []htmlStep
	Shapes  []*htmlShape
	Holders []htmlFact
	// Symbols are a function's, in kallsyms.
	Symbols []htmlFact
}

// htmlShape is one layout.
type htmlShape struct {
	ID, Label string
	Hue       int
	Brief     string
	Kernels   htmlKernels
	Code      template.HTML
	Open      bool
	// Against is the layout that it first came from.
	Against *htmlShape

	index int
}

// htmlFact is something that holds on some kernels.
type htmlFact struct {
	Status, Text string
	Kernels      htmlKernels
}

// htmlStep is one list of changes, and the pairs of kernels that it is between.
type htmlStep struct {
	From, To htmlKernels
	Shapes   []*htmlShape // the two, if they differ
	// Impact is the worst of the symbol's own changes, and Inside of those in the types that it holds.
	Impact, Inside string
	Count          int
	Open           bool
	Changes        []diff.Summary
	Map            *htmlByteMap
}

// symbolViews makes the views of symbols in one set of kernels. It is safe for concurrent use.
type symbolViews struct {
	labels *termtext.Labels
	strips []stripPlan
	link   htmlLinks
}

func newSymbolViews(kernels []*corpus.Kernel, lines []diff.Line, link htmlLinks) *symbolViews {
	return &symbolViews{termtext.NewLabels(kernels), planStrips(kernels, lines), link}
}

type symbolsPage struct {
	htmlPage
	Symbols []*htmlSymbol
}

// writeShowHTML writes the histories of some symbols in these kernels as one page.
func writeShowHTML(w io.Writer, kernels []*corpus.Kernel, stream iter.Seq2[*diff.History, error], _ Options) error {
	var histories []*diff.History
	for h, err := range stream {
		if err != nil {
			return err
		}
		histories = append(histories, h)
	}
	page := symbolsPage{htmlPage: htmlPage{Title: termtext.Count(len(histories), "symbol"), Kernels: kernels}}
	if len(histories) == 0 {
		return writeHTML(w, "symbols", page)
	}
	anchors := map[corpus.Symbol]string{}
	for i, h := range slices.Backward(histories) {
		anchors[h.Target.Symbol] = "#s" + strconv.Itoa(i)
	}
	views := newSymbolViews(kernels, histories[0].Lines, func(s corpus.Symbol) string { return anchors[s] })
	for i, h := range histories {
		page.Symbols = append(page.Symbols, views.symbol(h, "s"+strconv.Itoa(i)))
	}
	if s := page.Symbols[0]; len(histories) == 1 {
		page.Title, s.Alone = s.Kind+" "+s.Name, true
	}
	return writeHTML(w, "symbols", page)
}

func dottedName(t corpus.Target) string { return strings.TrimSuffix(t.Name+"."+t.Path, ".") }

func (v *symbolViews) symbol(h *diff.History, id string) *htmlSymbol {
	s := &htmlSymbol{ID: id, Kind: h.Target.Kind.String(), Name: dottedName(h.Target), Summary: (&historyPage{History: h}).headline()}
	for i := range h.Shapes {
		s.Shapes = append(s.Shapes, v.shape(h, i, id))
	}
	for _, plan := range v.strips {
		s.Strips = append(s.Strips, plan.strip(h, s.Shapes))
	}
	v.addSteps(s, h)
	s.Fields = newFieldsTable(h, s.Shapes, v.link)
	s.Notes = v.facts(h, func(state *diff.State) string { return state.Why() })
	if h.Target.Kind != corpus.Config {
		s.Holders = v.facts(h, holdersText)
	}
	if h.Target.Kind == corpus.Func {
		s.Symbols = v.facts(h, symbolsText)
	}
	return s
}

func (v *symbolViews) shape(h *diff.History, i int, id string) *htmlShape {
	const mostOpenLines = 90
	// Neighbours are far apart, and none is the red or the green of a verdict.
	hues := [...]int{212, 44, 275, 176, 318, 238, 72, 194, 26, 296}
	shape := h.Shapes[i]
	lines := definitionLines(h.Target, shape.Definition)
	s := &htmlShape{
		ID: id + "-" + shape.Label, Label: shape.Label, Hue: hues[i%len(hues)], index: i,
		Kernels: nameKernels(v.labels, shape.Kernels), Code: v.link.code(strings.Join(lines, "\n")),
		Open: len(h.Shapes) == 1 || len(lines)*len(h.Shapes) <= mostOpenLines,
	}
	if h.Target.Path == "" {
		s.Brief = briefOf(h.Target, shape.Definition)
	}
	return s
}

// laidOut is the type of a definition that has offsets, if any has.
func laidOut(def *corpus.Definition) *btfscan.Type { return cmp.Or(def.Record, def.Type) }

// definitionLines spells a definition or, for a target with a path, the parts that it selects.
func definitionLines(target corpus.Target, def *corpus.Definition) []string {
	if target.Path == "" {
		return declareC(target.Symbol, def, htmlWidth)
	}
	return partTexts(def, target.Path)
}

func memberDeclaration(m btfscan.Member) string {
	if m.BitSize != 0 {
		return fmt.Sprintf("%s:%d", m.Type.Declare(m.Name), m.BitSize)
	}
	return m.Type.Declare(m.Name)
}

// addSteps lists the changes, and notes which layout each layout came from.
func (v *symbolViews) addSteps(s *htmlSymbol, h *diff.History) {
	const mostOpenLines = 40
	states := make(map[*corpus.Kernel]*diff.State, len(h.States))
	for i := range h.States {
		states[h.States[i].Kernel] = &h.States[i]
	}
	lines, mapShown := 0, false
	for _, same := range h.Transitions() {
		step := v.step(same)
		old, now := states[same[0].From].Variants, states[same[0].To].Variants
		if len(old) == 1 && len(now) == 1 && old[0].Shape != now[0].Shape {
			from, to := s.Shapes[old[0].Shape], s.Shapes[now[0].Shape]
			step.Shapes = []*htmlShape{from, to}
			if to.Against == nil && to.index > from.index {
				to.Against = from
			}
			if h.Target.Path == "" {
				step.Map = newByteMap(laidOut(old[0].Definition), laidOut(now[0].Definition), same[0].Changes)
			}
		}
		if step.Map != nil {
			step.Map.Old, step.Map.New = step.From.Label+", "+step.Map.Old, step.To.Label+", "+step.Map.New
			step.Map.Open, mapShown = !mapShown, true
		}
		s.Steps, lines = append(s.Steps, step), lines+len(step.Changes)
	}
	s.Impact = worstAmong(h.Steps, false)
	for i := range s.Steps {
		s.Steps[i].Open = lines <= mostOpenLines && s.Steps[i].Impact != "" || len(s.Steps) == 1
	}
	for i := 1; i < len(s.Shapes); i++ {
		s.Shapes[i].Against = cmp.Or(s.Shapes[i].Against, s.Shapes[i-1])
	}
}

func (v *symbolViews) step(same []diff.Step) htmlStep {
	var from, to []*corpus.Kernel
	for _, step := range same {
		if !slices.Contains(from, step.From) {
			from = append(from, step.From)
		}
		to = append(to, step.To)
	}
	changes := same[0].Changes
	return htmlStep{
		From: nameKernels(v.labels, from), To: nameKernels(v.labels, to),
		Impact: worstAmong(same[:1], false), Inside: worstAmong(same[:1], true),
		Count: len(changes), Changes: diff.Fold(changes),
	}
}

// worstAmong names the worst impact of the changes that are nested, or of those that are not. It is "" for none.
func worstAmong(steps []diff.Step, nested bool) string {
	name, worst := "", diff.Benign
	for _, step := range steps {
		for i := range step.Changes {
			if c := &step.Changes[i]; c.Nested() == nested && c.Impact >= worst {
				name, worst = c.Impact.String(), c.Impact
			}
		}
	}
	return name
}

// facts groups the kernels by what text says of them, leaving out those of which it says nothing.
func (v *symbolViews) facts(h *diff.History, text func(*diff.State) string) (facts []htmlFact) {
	var kernels [][]*corpus.Kernel
	at := map[htmlFact]int{}
	for i := range h.States {
		state := &h.States[i]
		fact := htmlFact{Status: state.Status.String(), Text: text(state)}
		if fact.Text == "" {
			continue
		}
		if _, ok := at[fact]; !ok {
			at[fact] = len(facts)
			facts, kernels = append(facts, fact), append(kernels, nil)
		}
		kernels[at[fact]] = append(kernels[at[fact]], state.Kernel)
	}
	for i := range facts {
		facts[i].Kernels = nameKernels(v.labels, kernels[i])
	}
	return facts
}

func holdersText(s *diff.State) string {
	var modules []string
	for _, v := range s.Variants {
		modules = append(modules, v.Modules...)
	}
	slices.Sort(modules)
	return someOf(slices.Compact(modules), 60)
}

// someOf lists names, and counts those beyond the most.
func someOf(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %s more", strings.Join(names[:most], ", "), termtext.Number(len(names)-most))
	}
	return strings.Join(names, ", ")
}

func symbolsText(s *diff.State) string {
	if s.Status != corpus.Present {
		return ""
	}
	return attachmentText(s)
}
