// Package report writes a comparison of two kernels as the command does.
package report

import (
	"errors"
	"io"

	"github.com/depcheck/depcheck/diff"
	"github.com/depcheck/depcheck/internal/render"
)

// Format is a way to write a result.
type Format string

// The formats.
const (
	Text     = Format(render.Text)
	JSON     = Format(render.JSON)
	Markdown = Format(render.Markdown)
	HTML     = Format(render.HTML)
)

// Options says how to write a result.
type Options struct {
	Format Format
	// Width is how many columns text may take; less than 80 means 80.
	Width int
	// Color lets text use a terminal's colours.
	Color bool
	// Brief has text and Markdown leave out the symbols of a whole comparison.
	Brief bool
}

// Diff writes what [diff.Kernels] or [diff.Symbols] returned.
func Diff(w io.Writer, c *diff.Comparison, opts Options) error {
	if c == nil || c.Detail == nil {
		return errors.New("nothing was compared; take a comparison from diff.Kernels or diff.Symbols")
	}
	return render.Diff(w, c.Detail, render.Options{Format: render.Format(opts.Format), Width: opts.Width, Color: opts.Color, Brief: opts.Brief})
}
