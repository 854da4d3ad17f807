package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/support/safefile"
)

// colorMode is the value of --color.
type colorMode uint8

const (
	colorAuto colorMode = iota
	colorAlways
	colorNever
)

var colorModes = []string{"auto", "always", "never"}

func (m *colorMode) String() string { return colorModes[*m] }
func (m *colorMode) Type() string   { return "when" }

func (m *colorMode) Set(text string) error {
	i := slices.Index(colorModes, strings.ToLower(text))
	if i < 0 {
		return errors.New("use auto, always or never")
	}
	*m = colorMode(i)
	return nil
}

func (a *app) addOutputFlag(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&a.output, "output", "o", "", "write the result to `FILE`")
}

// terminalWidth returns the width of w, or 0 if it is no terminal.
func terminalWidth(w io.Writer) int {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) {
		return 0
	}
	width, _, _ := term.GetSize(int(f.Fd()))
	if width <= 0 {
		return 80
	}
	return width
}

// screen says how to lay out text bound for path, where "" and "-" are standard
// output: how many columns it may take, from 80 to 120, and whether in colour.
func (a *app) screen(path string) (width int, color bool) {
	if path == "" || path == "-" {
		width = terminalWidth(a.stdout)
	}
	color = a.color == colorAlways ||
		a.color == colorAuto && width > 0 && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	if columns, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && columns > 0 {
		width = columns
	}
	if width == 0 {
		width = 100
	}
	return min(max(width, 80), 120), color
}

// formatOfName is the format that the name of a file stands for, or "".
func formatOfName(path string) string {
	formats := map[string]string{".html": "html", ".htm": "html", ".json": "json", ".md": "markdown", ".sarif": "sarif", ".xml": "junit"}
	return formats[strings.ToLower(filepath.Ext(path))]
}

// write sends what render writes to path, where "" and "-" are standard
// output. A file is not touched unless all of it can be written.
func (a *app) write(path string, render func(io.Writer) error) error {
	if path == "" || path == "-" {
		w := bufio.NewWriterSize(a.stdout, 64<<10)
		if err := render(w); err != nil {
			return err
		}
		return w.Flush()
	}
	if err := a.refuseInput(path); err != nil {
		return err
	}
	return safefile.Write(a.interrupted, path, render)
}

// refuseInput keeps a result from replacing a file that was read, or that no result could be.
func (a *app) refuseInput(path string) error {
	target, err := os.Stat(path)
	if err != nil || !target.Mode().IsRegular() {
		return nil //nolint:nilerr // writing will report it
	}
	for _, input := range slices.Concat(a.inputs, a.kernels, []string{a.corpus}) {
		_, input = corpus.SplitName(input)
		info, err := os.Stat(input)
		if err == nil && (os.SameFile(info, target) || info.IsDir() && safefile.Within(input, path) && !mayBeResult(path)) {
			return fmt.Errorf("%s is an input, and the result would replace it; name another file", path)
		}
	}
	if f, err := os.Open(path); err == nil {
		defer f.Close()
		if start, _ := io.ReadAll(io.LimitReader(f, 4096)); bytes.IndexByte(start, 0) >= 0 {
			return fmt.Errorf("%s is no text file, and the result would replace it; name another file, or remove it", path)
		}
	}
	return nil
}

// mayBeResult tells an earlier result from the other files of a directory that is searched.
func mayBeResult(path string) bool {
	return formatOfName(path) != "" || slices.Contains([]string{".txt", ".out", ".log", ".diff", ".yaml", ".yml"}, filepath.Ext(path))
}
