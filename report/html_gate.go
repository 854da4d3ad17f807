package report

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/depcheck/depcheck/check"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/diff"
	"github.com/depcheck/depcheck/internal/support/termtext"
)

type gatePage struct {
	htmlPage
	Gate             *Gate
	Heading, Summary string
	Tally            []gateTally
	Filter           htmlFilter
	// Overview is of the objects, if there are several.
	Overview *htmlMatrix
	Objects  []*htmlObject
	// Rules are those that the findings name.
	Rules []check.Rule

	labels   *termtext.Labels
	excerpts excerpts
}

// gateTally counts the programs whose worst verdict is this one.
type gateTally struct {
	Verdict check.Verdict
	Count   int
}

type htmlObject struct {
	*gateObject
	ID       string
	Table    *htmlMatrix
	Findings []*htmlFinding
	Layouts  []htmlLayout
}

type htmlFinding struct {
	gateFinding
	ID          string
	On          htmlKernels
	Definitions []excerpt

	kernels map[*corpus.Kernel]bool
}

type htmlLayout struct {
	*check.Layout
	On htmlKernels
}

type htmlMatrix struct {
	Heading string
	// Dense has signs in place of words, under upright headings.
	Dense   bool
	Columns []htmlKernels
	Rows    []htmlMatrixRow
}

type htmlMatrixRow struct {
	Name, Link string
	// Needs lists the findings of the row, so that a filter can hide it with them.
	Needs string
	Cells []htmlMatrixCell
}

type htmlMatrixCell struct {
	Class, Text string
	// Word is the verdict, where Text is only its sign.
	Word string
	// First is the gravest of its findings, and Also lists the others.
	First, Also string
}

// writeHTML writes the gate's page, which needs no other file. It reads the
// kernels' definitions, so their set must still be open.
func (g *Gate) writeHTML(w io.Writer) error {
	p := &gatePage{Gate: g, labels: termtext.NewLabels(g.Kernels)}
	p.Heading, p.Summary, _ = strings.Cut(g.Summary(), ". ")
	p.htmlPage = htmlPage{Title: "check " + strings.ToLower(p.Heading), Kernels: g.Kernels}
	for i, o := range g.objects {
		object, err := p.object(o, "o"+strconv.Itoa(i))
		if err != nil {
			return err
		}
		p.Objects = append(p.Objects, object)
	}
	if len(g.objects) > 1 {
		p.Overview = p.matrix("Object", g.overview, func(row int) []*htmlFinding { return p.Objects[row].Findings })
		for i, name := range g.shortTitles() {
			p.Overview.Rows[i].Name, p.Overview.Rows[i].Link = name, p.Objects[i].ID
		}
	}
	p.count()
	p.makeFilter()
	return writeHTML(w, "gate", p)
}

func (p *gatePage) object(o *gateObject, id string) (*htmlObject, error) {
	object := &htmlObject{gateObject: o, ID: id}
	byProgram := map[string][]*htmlFinding{}
	for i, f := range o.Findings {
		finding := &htmlFinding{gateFinding: f, ID: id + "f" + strconv.Itoa(i), On: nameKernels(p.labels, f.Kernels), kernels: map[*corpus.Kernel]bool{}}
		if len(o.Layouts) == 0 { // else they show the kernel's side
			var err error
			if finding.Definitions, err = p.excerpts.of(f, p.labels); err != nil {
				return nil, err
			}
		}
		for _, k := range f.Kernels {
			finding.kernels[k] = true
		}
		for _, program := range f.Programs {
			byProgram[program] = append(byProgram[program], finding)
		}
		object.Findings = append(object.Findings, finding)
	}
	heading := "Program"
	if o.Path == "" {
		heading = "Requirement"
	} else if strings.HasPrefix(o.Matrix.Rows[0].Name, o.Path+":") {
		heading = "Mirror"
	}
	object.Table = p.matrix(heading, o.Matrix, func(row int) []*htmlFinding { return byProgram[o.Matrix.Rows[row].Name] })
	for _, l := range o.Layouts {
		object.Layouts = append(object.Layouts, htmlLayout{l, nameKernels(p.labels, l.Kernels)})
	}
	return object, nil
}

func (p *gatePage) matrix(heading string, m verdictMatrix, findingsOf func(row int) []*htmlFinding) *htmlMatrix {
	const mostWide = 8
	table := &htmlMatrix{Heading: heading, Dense: len(m.Columns) > mostWide}
	for _, column := range m.Columns {
		table.Columns = append(table.Columns, nameKernels(p.labels, column))
	}
	for r, row := range m.Rows {
		findings := findingsOf(r)
		line := htmlMatrixRow{Name: row.Name, Needs: strings.Join(findingIDs(findings, nil), " ")}
		for c, cell := range row.Cells {
			view := drawCell(cell, table.Dense)
			if ids := findingIDs(findings, m.Columns[c]); len(ids) > 0 {
				view.First, view.Also = ids[0], strings.Join(ids[1:], " ")
			}
			line.Cells = append(line.Cells, view)
		}
		table.Rows = append(table.Rows, line)
	}
	return table
}

// findingIDs lists the findings that hold on any of the kernels, or all for nil.
func findingIDs(findings []*htmlFinding, kernels []*corpus.Kernel) (ids []string) {
	for _, f := range findings {
		if kernels == nil || slices.ContainsFunc(kernels, func(k *corpus.Kernel) bool { return f.kernels[k] }) {
			ids = append(ids, f.ID)
		}
	}
	return ids
}

func drawCell(c matrixCell, dense bool) htmlMatrixCell {
	signs := [...]string{check.OK: "✓", check.Warn: "!", check.Unknown: "?", check.Misread: "≠", check.Fail: "✕"}
	view, sign := htmlMatrixCell{Class: c.Counts.String(), Text: c.String()}, signs[c.Counts]
	switch {
	case !c.Checked:
		view.Class, view.Text, sign = "unchecked", "not checked", "–"
	case view.Text != view.Class:
		view.Class, sign = "excused", "("+signs[c.Verdict]+")"
	}
	if dense {
		view.Text, view.Word = sign, view.Text
	}
	return view
}

// count sums the run up by program.
func (p *gatePage) count() {
	var worst [check.Fail + 1]int
	for _, o := range p.Objects {
		for _, row := range o.Matrix.Rows {
			verdict := check.OK
			for _, cell := range row.Cells {
				verdict = max(verdict, cell.Counts)
			}
			worst[verdict]++
		}
	}
	for verdict, n := range slices.Backward(worst[:]) {
		if n > 0 {
			p.Tally = append(p.Tally, gateTally{check.Verdict(verdict), n})
		}
	}
}

func (p *gatePage) makeFilter() {
	var seen [check.Fail + 1]bool
	var verdicts, rules []string
	for _, o := range p.Objects {
		for _, f := range o.Findings {
			seen[f.Verdict], rules = true, append(rules, string(f.Rule))
		}
	}
	for verdict, ok := range slices.Backward(seen[:]) {
		if ok {
			verdicts = append(verdicts, check.Verdict(verdict).String())
		}
	}
	slices.Sort(rules)
	rules = slices.Compact(rules)
	p.Filter = htmlFilter{"program, symbol or kernel", []htmlChoice{{"verdict", verdicts}, {"rule", rules}}}
	p.Rules = slices.DeleteFunc(slices.Clone(p.Gate.Rules), func(r check.Rule) bool { return !slices.Contains(rules, string(r.ID)) })
}

// Excused says why the finding does not count in full, or is empty.
func (f *htmlFinding) Excused() string { return excuseText(f.Judged) }

// Place gives the offset of one side of a row.
func (htmlLayout) Place(m check.LayoutMember) string {
	if m.Text == "" {
		return ""
	}
	return diff.Offset(m.Offset)
}
