package termtext

import (
	"fmt"
	"io"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

// Table is rows of text that is printed as it stands. The caller makes each
// cell safe first, and may colour it; a cell may have several lines.
type Table struct {
	Header []string
	Rows   [][]string
	// Right lists the columns that are aligned to the right.
	Right []int
	// Indent goes before each line of text.
	Indent string
}

func (t Table) alignments() []tw.Align {
	columns := len(t.Header)
	if len(t.Rows) > 0 {
		columns = max(columns, len(t.Rows[0]))
	}
	aligns := make([]tw.Align, columns)
	for i := range aligns {
		aligns[i] = tw.AlignLeft
	}
	for _, i := range t.Right {
		aligns[i] = tw.AlignRight
	}
	return aligns
}

// WriteText prints the table without borders, two spaces between its columns.
func (t Table) WriteText(w io.Writer) error {
	var out strings.Builder
	cells := tw.CellConfig{
		Formatting: tw.CellFormatting{AutoFormat: tw.Off, AutoWrap: tw.WrapNone},
		Padding:    tw.CellPadding{Global: tw.Padding{Right: "  ", Overwrite: true}},
		Alignment:  tw.CellAlignment{PerColumn: t.alignments()},
	}
	table := tablewriter.NewTable(&out,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Symbols:  tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Lines: tw.LinesNone, Separators: tw.SeparatorsNone},
		})),
		tablewriter.WithHeaderConfig(cells), tablewriter.WithRowConfig(cells),
		tablewriter.WithTrimSpace(tw.Off), tablewriter.WithEastAsian(tw.Off))
	if len(t.Header) > 0 {
		table.Header(t.Header)
	}
	if err := table.Bulk(t.Rows); err != nil {
		return fmt.Errorf("lay out a table: %w", err)
	}
	if err := table.Render(); err != nil {
		return fmt.Errorf("lay out a table: %w", err)
	}
	for line := range strings.Lines(out.String()) {
		if _, err := io.WriteString(w, strings.TrimRight(t.Indent+line, " \n")+"\n"); err != nil {
			return err
		}
	}
	return nil
}

// WriteMarkdown prints the table as GitHub-flavoured Markdown. It needs a header.
func (t Table) WriteMarkdown(w io.Writer) error {
	rule := make([]string, len(t.Header))
	for i, align := range t.alignments()[:len(rule)] {
		if rule[i] = "---"; align == tw.AlignRight {
			rule[i] = "--:"
		}
	}
	for _, row := range append([][]string{t.Header, rule}, t.Rows...) {
		line := strings.ReplaceAll(strings.Join(row, " | "), "\n", "<br>")
		if _, err := io.WriteString(w, "| "+line+" |\n"); err != nil {
			return err
		}
	}
	return nil
}
