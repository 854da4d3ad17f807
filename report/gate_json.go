package report

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/check"
)

// gateJSON is described by schemas/check.schema.json.
type gateJSON struct {
	Schema  int              `json:"schema"`
	Kernels []KernelJSON     `json:"kernels"`
	Passed  bool             `json:"passed"`
	Verdict check.Verdict    `json:"verdict"`
	FailOn  check.Verdict    `json:"fail_on"`
	Results []rulingJSON     `json:"results"`
	Objects []gateObjectJSON `json:"objects"`
	Layouts []layoutJSON     `json:"layouts"`
	LeftOut []leftOutJSON    `json:"left_out"`
	Notes   []string         `json:"notes"`
}

type rulingJSON struct {
	Object   string        `json:"object"`
	Program  string        `json:"program"`
	Section  string        `json:"section,omitempty"`
	Kernel   string        `json:"kernel"`
	Verdict  check.Verdict `json:"verdict"`
	Counts   check.Verdict `json:"counts"`
	Findings []findingJSON `json:"findings"`
	Ignored  []findingJSON `json:"ignored,omitempty"`
}

type findingJSON struct {
	Rule    check.RuleID  `json:"rule"`
	Verdict check.Verdict `json:"verdict"`
	Symbol  string        `json:"symbol"`
	Message string        `json:"message"`
	File    string        `json:"file"`
	Line    int           `json:"line"`
	Source  string        `json:"source,omitempty"`
	Next    string        `json:"next,omitempty"`
	Excuse  string        `json:"excuse,omitempty"`
	Reason  string        `json:"reason,omitempty"`
}

type gateObjectJSON struct {
	Object  string        `json:"object"`
	Kernel  string        `json:"kernel"`
	Verdict check.Verdict `json:"verdict"`
	Counts  check.Verdict `json:"counts"`
}

type leftOutJSON struct {
	Object  string   `json:"object"`
	Kernels []string `json:"kernels"`
	Reason  string   `json:"reason"`
}

type layoutJSON struct {
	Object     string          `json:"object"`
	Program    string          `json:"program"`
	Kernels    []string        `json:"kernels"`
	OursSize   btfscan.Bytes   `json:"ours_size"`
	TheirsSize btfscan.Bytes   `json:"theirs_size"`
	Rows       []layoutRowJSON `json:"rows"`
}

type layoutRowJSON struct {
	Ours    layoutMemberJSON `json:"ours,omitzero"`
	Theirs  layoutMemberJSON `json:"theirs,omitzero"`
	Differs bool             `json:"differs"`
	First   bool             `json:"first,omitempty"`
}

type layoutMemberJSON struct {
	Offset btfscan.Bits `json:"bit_offset"`
	Width  btfscan.Bits `json:"bit_size"`
	Text   string       `json:"text"`
}

func (g *Gate) writeJSON(w io.Writer) error {
	doc := gateJSON{
		Schema: schemaVersion, Kernels: KernelsJSON(g.Kernels), Passed: g.Passed(), Verdict: g.Verdict, FailOn: g.FailOn,
		Results: make([]rulingJSON, len(g.Rulings)), Objects: []gateObjectJSON{}, Layouts: []layoutJSON{}, LeftOut: []leftOutJSON{},
		Notes: append([]string{}, slices.Concat(g.Remarks, g.Notes)...),
	}
	objectAt := map[[2]string]int{}
	for i := range g.Rulings {
		r := &g.Rulings[i]
		doc.Results[i] = newRulingJSON(r)
		key := [2]string{r.Object, r.Kernel.ID}
		if _, ok := objectAt[key]; !ok {
			objectAt[key], doc.Objects = len(doc.Objects), append(doc.Objects, gateObjectJSON{Object: r.Object, Kernel: r.Kernel.ID})
		}
		o := &doc.Objects[objectAt[key]]
		o.Verdict, o.Counts = max(o.Verdict, r.ForObject()), max(o.Counts, r.Counts)
	}
	for _, o := range g.Objects {
		for _, l := range o.Layouts {
			doc.Layouts = append(doc.Layouts, newLayoutJSON(l))
		}
	}
	for _, l := range g.leftOut {
		doc.LeftOut = append(doc.LeftOut, leftOutJSON{l.Object, kernelIDs(l.Kernels), l.Reason})
	}
	return writeIndentedJSON(w, doc)
}

func writeIndentedJSON[T gateJSON | sarifLog](w io.Writer, doc T) error {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	return e.Encode(doc)
}

func newRulingJSON(r *check.Ruling) rulingJSON {
	out := rulingJSON{r.Object, r.Program, r.Section, r.Kernel.ID, r.Verdict, r.Counts, []findingJSON{}, nil}
	for _, f := range r.Findings {
		list := &out.Findings
		if f.Excuse == check.Ignored {
			list = &out.Ignored
		}
		*list = append(*list, findingJSON{f.Rule, f.Verdict, f.Symbol, f.Message, f.File, f.Line, f.Source, f.Next, f.Excuse.String(), f.Reason})
	}
	return out
}

func newLayoutJSON(l *check.Layout) layoutJSON {
	out := layoutJSON{l.Object, l.Program, kernelIDs(l.Kernels), l.OursSize, l.TheirsSize, make([]layoutRowJSON, len(l.Rows))}
	for i, r := range l.Rows {
		out.Rows[i] = layoutRowJSON{layoutMemberJSON(r.Ours), layoutMemberJSON(r.Theirs), r.Differs, r.First}
	}
	return out
}
