package render

import (
	"io"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/internal/compare"
)

type findPage struct {
	htmlPage
	Name, Summary string
	Filter        htmlFilter
	Rows          []htmlFindRow
	Files         []htmlUses
	Notes         []string
}

type htmlFindRow struct {
	findRow
	// Mask is of the kernels that have it.
	Mask string
}

// htmlUses is some lines of source.
type htmlUses struct {
	Lines []htmlUse
	// More counts the lines left out.
	More int
}

// htmlUse is a line, cut around the name.
type htmlUse struct {
	compare.Use
	Before, Match, After string
}

func newHTMLUses(uses []compare.Use, total int) htmlUses {
	list := htmlUses{More: total - len(uses)}
	for _, u := range uses {
		line := htmlUse{Use: u, Before: u.Text}
		if at := indexWord(u.Text, u.Name); at >= 0 {
			line.Before, line.Match, line.After = u.Text[:at], u.Name, u.Text[at+len(u.Name):]
		}
		list.Lines = append(list.Lines, line)
	}
	return list
}

// indexWord finds name in text as a whole identifier, or returns -1.
func indexWord(text, name string) int {
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && (text[i] == '_' || '0' <= text[i] && text[i] <= '9' || 'a' <= text[i]|0x20 && text[i]|0x20 <= 'z')
	}
	for i := range len(text) {
		if strings.HasPrefix(text[i:], name) && !inWord(i-1) && !inWord(i+len(name)) {
			return i
		}
	}
	return -1
}

func (f *Found) writeHTML(w io.Writer) error {
	page := findPage{
		htmlPage: htmlPage{Title: "find " + f.Name, Kernels: f.Kernels}, Name: f.Name, Summary: f.declared() + ".",
		Filter: htmlFilter{Hint: "symbol, kernel or text", Noun: "line"}, Notes: f.notes(),
	}
	masks, rows := page.Filter.offerKernels(f.Kernels), f.rows(NewLabels(f.Kernels))
	for _, d := range f.Declarations {
		for _, form := range d.Forms {
			page.Rows = append(page.Rows, htmlFindRow{rows[len(page.Rows)], masks.of(form.Kernels)})
		}
	}
	if f.Searched {
		page.Summary += " " + f.used() + "."
	}
	var accesses []string
	for _, uses := range f.byFile() {
		page.Files = append(page.Files, newHTMLUses(uses, len(uses)))
	}
	for _, access := range findAccesses {
		if slices.ContainsFunc(f.Uses, func(u compare.Use) bool { return u.Access == access }) {
			accesses = append(accesses, string(access))
		}
	}
	page.Filter.offer("access", accesses)
	return writeHTML(w, "find", page)
}
