package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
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

// write sends what render writes to path, where "" and "-" are standard
// output. A file is not touched unless render succeeds.
func (a *app) write(path string, render func(io.Writer) error) error {
	if path == "" || path == "-" {
		w := bufio.NewWriterSize(a.stdout, 64<<10)
		if err := render(w); err != nil {
			return err
		}
		return w.Flush()
	}
	var whole bytes.Buffer
	if err := render(&whole); err != nil {
		return err
	}
	if err := os.WriteFile(path, whole.Bytes(), 0o666); err != nil {
		return fmt.Errorf("write the result: %w", err)
	}
	return nil
}
