package report

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/depcheck/depcheck/check"
	"github.com/depcheck/depcheck/internal/termtext"
)

const (
	// maxQuietObjects and maxQuietRows are how many objects, or rows of one
	// matrix, there may be before those with no finding are only named or counted.
	maxQuietObjects = 3
	maxQuietRows    = 24
	// maxPrograms is how many of a finding's programs are named.
	maxPrograms = 8
)

// gateText writes a run as text or Markdown.
type gateText struct {
	*page
	*Gate
}

func (g *Gate) writePage(w io.Writer, opts Options) error {
	p := gateText{newPage(w, opts), g}
	if p.markdown { // a job summary is read from the top, and a terminal from the bottom
		p.title("depcheck")
		p.paragraph(g.Summary())
	}
	var quiet []string
	for i, o := range g.objects {
		if len(g.objects) > maxQuietObjects && !slices.ContainsFunc(o.Findings, p.listed) {
			quiet = append(quiet, o.Title())
		} else {
			p.object(o, g.overview.Rows[i].Cells)
		}
	}
	if len(quiet) > 0 {
		p.quiet(quiet)
	}
	remarks := slices.Concat(g.Remarks, g.Notes)
	for i := range remarks {
		remarks[i] = p.fit(remarks[i], len("  note: "))
	}
	p.notes(slices.Repeat([]string{"note:"}, len(remarks)), remarks)
	if g.Limits != "" {
		p.paragraph(g.Limits)
	}
	if !p.markdown {
		p.block()
		p.wrap("", 0, termtext.Bold, g.Summary())
	}
	return p.err
}

func (p gateText) quiet(objects []string) {
	heading := "No finding counts against " + termtext.Count(len(objects), "object")
	if dir, names := belowCommonDirectory(objects); dir != "" {
		heading, objects = heading+" in "+dir, names
	}
	for i := range objects {
		objects[i] = p.fit(objects[i], len(itemIndent+","))
	}
	p.heading(p.fit(heading, 0))
	p.list(objects)
}

// fit lets text be wrapped beside a margin even if one of its words is too long.
func (p gateText) fit(text string, margin int) string {
	if p.markdown {
		return text
	}
	return strings.ReplaceAll(breakLines(termtext.Safe(text), p.width-margin), "\n", " ")
}

// shortPlace drops directories from the start of a source file's path until it fits.
func (p gateText) shortPlace(f check.Finding, margin int) string {
	place, dots := findingPlace(f), ""
	for !p.markdown && len(dots)+len(place) > p.width-margin && strings.Contains(place, "/") {
		_, place, _ = strings.Cut(place, "/")
		dots = ".../"
	}
	return dots + place
}

// rowName leaves out a mirror's file, which the heading has named.
func rowName(o *gateObject, program string) string {
	if m, err := check.ParseMirror(program); err == nil && o.Path != "" {
		return m.Ours + "=" + m.Theirs
	}
	return program
}

func (p gateText) listed(f gateFinding) bool { return p.ShowExcused || !setAside(f.Judged) }

func (p gateText) object(o *gateObject, cells []matrixCell) {
	var whole matrixCell
	for _, c := range cells {
		whole = whole.worst(c)
	}
	if title := p.fit(o.Title()+": "+whole.String(), 0); p.markdown {
		p.heading(title)
	} else {
		p.title(title)
	}
	p.matrix(o)
	shown := map[string]bool{}
	for _, f := range o.Findings {
		if p.listed(f) {
			p.finding(o, f)
			for _, program := range f.Programs {
				shown[program] = true
			}
		}
	}
	for _, l := range o.Layouts {
		if shown[l.Program] {
			p.layout(l)
		}
	}
}

func verdictColor(v check.Verdict) termtext.Color {
	return [...]termtext.Color{termtext.Green, termtext.Cyan, termtext.Yellow, termtext.Magenta, termtext.Red}[v]
}

// matrix heads its columns with their kernels if those fit, and else with
// letters and a key. Columns that still do not fit go on in further tables.
func (p gateText) matrix(o *gateObject) {
	m := o.Matrix
	rows := slices.Clone(m.Rows)
	for i := range rows {
		rows[i].Name = rowName(o, rows[i].Name)
	}
	if len(rows) > maxQuietRows {
		rows = slices.DeleteFunc(rows, func(r matrixRow) bool {
			return !slices.ContainsFunc(r.Cells, func(c matrixCell) bool { return c.Verdict != check.OK })
		})
	}
	if len(rows) > 0 {
		names := 0
		for _, r := range rows {
			names = max(names, utf8.RuneCountInString(termtext.Safe(r.Name)))
		}
		names = min(names, p.width/2)
		columns := m.checkedColumns()
		heads := p.columnHeads(m, columns, p.width-names-2)
		for len(columns) > 0 {
			n := max(1, fittingColumns(rows, columns, heads, p.width-names-2))
			p.matrixTable(rows, names, columns[:n], heads[:n])
			columns, heads = columns[n:], heads[n:]
		}
	}
	if quiet := len(m.Rows) - len(rows); quiet > 0 {
		p.notes([]string{"ok:"}, []string{termtext.Count(quiet, "check") + " with no finding on any kernel"})
	}
}

func (p gateText) columnHeads(m verdictMatrix, columns []int, room int) []string {
	labels, letters := make([]string, len(columns)), make([]string, len(columns))
	for i, column := range columns {
		labels[i], letters[i] = p.labels.Of(m.Columns[column]...), columnLetter(i)
	}
	if fittingColumns(m.Rows, columns, labels, room) == len(columns) {
		return labels
	}
	marks := make([]string, len(letters))
	for i, letter := range letters {
		marks[i], labels[i] = letter+" =", p.fit(labels[i], len(letter)+len("   = "))
	}
	p.notes(marks, labels)
	return letters
}

// columnLetter counts as a spreadsheet does: A to Z, then AA.
func columnLetter(i int) string {
	if i < 26 {
		return string(rune('A' + i))
	}
	return columnLetter(i/26-1) + columnLetter(i%26)
}

func fittingColumns(rows []matrixRow, columns []int, heads []string, room int) int {
	for i, column := range columns {
		width := utf8.RuneCountInString(termtext.Safe(heads[i]))
		for _, r := range rows {
			width = max(width, len(r.Cells[column].String()))
		}
		if room -= width + 2; room < 0 {
			return i
		}
	}
	return len(columns)
}

func (p gateText) matrixTable(rows []matrixRow, nameWidth int, columns []int, heads []string) {
	t := termtext.Table{Header: []string{""}, Indent: "  "}
	for _, head := range heads {
		t.Header = append(t.Header, termtext.Dim.Paint(p.color, p.cell(head, false)))
	}
	for _, r := range rows {
		row := []string{termtext.CodeCell(r.Name)}
		if !p.markdown {
			row[0] = breakLines(termtext.Safe(r.Name), nameWidth)
		}
		for _, column := range columns {
			c := r.Cells[column]
			color := verdictColor(c.Counts)
			if !c.Checked || strings.HasPrefix(c.String(), "(") {
				color = termtext.Dim
			}
			row = append(row, color.Paint(p.color, c.String()))
		}
		t.Rows = append(t.Rows, row)
	}
	p.plainTable(t)
}

func (p gateText) plainTable(t termtext.Table) {
	p.block()
	write := t.WriteText
	if p.markdown {
		write = t.WriteMarkdown
	}
	p.err = cmp.Or(p.err, write(p.w))
}

// breakLines wraps a cell, and breaks a word that is still too long, after punctuation if it can.
func breakLines(text string, width int) string {
	var lines []string
	for _, line := range termtext.Wrap(text, width) {
		rest := []rune(line)
		for len(rest) > width {
			n := width
			for n > width/2 && !strings.ContainsRune("/:=.", rest[n-1]) {
				n--
			}
			if n == width/2 {
				n = width
			}
			lines, rest = append(lines, string(rest[:n])), rest[n:]
		}
		lines = append(lines, string(rest))
	}
	return strings.Join(lines, "\n")
}

func (p gateText) finding(o *gateObject, f gateFinding) {
	const column, detailColumn = len("  misread  "), len("  misread  next  ")
	var in []string
	for i := 0; i < len(f.Programs) && len(o.Matrix.Rows) > 1; i++ {
		in = append(in, rowName(o, f.Programs[i]))
	}
	details := []struct {
		label, text string
		code        bool
	}{
		{"on", p.labels.Of(f.Kernels...), false},
		{"in", someOf(in, maxPrograms), true},
		{"at", p.shortPlace(f.Finding, detailColumn), true},
		{"code", strings.Join(strings.Fields(f.Source), " "), true},
		{"next", f.Next, false},
		{"note", excuseText(f.Judged), false},
		{"rule", joinSet(", for ", string(f.Rule), f.Symbol), false},
	}
	word := f.Verdict.String()
	if p.block(); p.markdown {
		p.line("- **", word, "** ", termtext.Markdown(f.Message))
	} else {
		lead := "  " + verdictColor(f.Verdict).Paint(p.color, word) + strings.Repeat(" ", column-2-len(word))
		p.wrap(lead, column, termtext.Bold, p.fit(f.Message, column))
	}
	for _, d := range details {
		switch {
		case d.text == "":
		case !p.markdown:
			lead := strings.Repeat(" ", column) + termtext.Dim.Paint(p.color, d.label) + strings.Repeat(" ", detailColumn-column-len(d.label))
			p.wrap(lead, detailColumn, termtext.Plain, p.fit(d.text, detailColumn))
		case d.code:
			p.line("  - ", d.label, ": ", termtext.Code(d.text))
		default:
			p.line("  - ", d.label, ": ", termtext.Markdown(d.text))
		}
	}
}
