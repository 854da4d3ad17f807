package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/report"
)

// gateOutput is one format and where it goes; "-" is standard output.
type gateOutput struct {
	format report.Format
	path   string
}

func formatNames() []string {
	var names []string
	for _, f := range report.GateFormats() {
		names = append(names, string(f))
	}
	return names
}

func formatList() string { return strings.Join(formatNames(), ", ") }

// parseOutputs reads the values of --format. One without a file goes where -o
// says. If each has its own file, text goes there, so that the reason for a
// failure is never only in a file that nobody opens.
func parseOutputs(formats []string, fallback, baseline string) ([]gateOutput, error) {
	fallback = filepath.Clean(cmp.Or(fallback, "-"))
	var outputs []gateOutput
	taken := map[string]string{}
	if baseline != "" {
		taken[filepath.Clean(baseline)] = "the baseline"
	}
	for i := 0; i < len(formats) || taken[fallback] == ""; i++ {
		text := string(report.Text)
		if i < len(formats) {
			text = formats[i]
		}
		name, path, hasPath := strings.Cut(text, "=")
		format, err := report.ParseFormat(name, report.GateFormats()...)
		if err != nil || hasPath && path == "" {
			return nil, cmp.Or(err, fmt.Errorf("--format %s: a file must follow \"=\"", text))
		}
		path = filepath.Clean(cmp.Or(path, fallback))
		// Annotations are lines of a job's log, and sit well beside text.
		beside := path == "-" && (format == report.GitHub && taken[path] == "text" || format == report.Text && taken[path] == "github")
		if taken[path] != "" && !beside {
			where := map[bool]string{true: "standard output", false: path}[path == "-"]
			return nil, fmt.Errorf("%s and %s would both go to %s; give one a file, as in --format %[2]s=FILE", taken[path], format, where)
		}
		outputs, taken[path] = append(outputs, gateOutput{format, path}), taken[path]+string(format)
	}
	return outputs, nil
}

// writeGate writes every output, even after one has failed.
func (a *app) writeGate(gate *report.Gate, outputs []gateOutput) error {
	var errs []error
	for _, o := range outputs {
		opts := report.Options{Format: o.format}
		opts.Width, opts.Color = a.screen(o.path)
		render := func(w io.Writer) error { return gate.Write(w, opts) }
		if o == (gateOutput{report.Text, "-"}) && slices.Contains(outputs, gateOutput{report.GitHub, "-"}) {
			render = withoutWorkflowCommands(render)
		}
		errs = append(errs, a.write(o.path, render))
	}
	return errors.Join(errs...)
}

// withoutWorkflowCommands keeps GitHub Actions from obeying a name in the text
// that reads like one of its commands. The text cannot hold its own hash.
func withoutWorkflowCommands(render func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		var b strings.Builder
		if err := render(&b); err != nil {
			return err
		}
		text := b.String()
		if strings.Contains(text, "::") || strings.Contains(text, "##[") {
			text = fmt.Sprintf("::stop-commands::%x\n%s::%[1]x::\n", sha256.Sum256([]byte(text)), text)
		}
		_, err := io.WriteString(w, text)
		return err
	}
}

// locator spells source files from the top of the checkout, as CI services want them.
type locator struct {
	root  string
	found map[[2]string]string
}

func newLocator() *locator {
	start, _ := os.Getwd()
	l := &locator{root: start, found: map[[2]string]string{}}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			l.root = dir
			break
		}
	}
	return l
}

func (l *locator) locate(object, file string) string {
	key := [2]string{object, file}
	if _, ok := l.found[key]; !ok {
		l.found[key] = filepath.ToSlash(l.search(object, file))
	}
	return l.found[key]
}

// search looks for a file that may have been compiled in another directory, or
// on another machine: it tries ever shorter ends of its path, from the working
// directory, from the object's and from the top of the checkout.
func (l *locator) search(object, file string) string {
	if file == "" {
		file = object
		if i := strings.LastIndexByte(object, '#'); i > 0 && !exists(object) {
			file = object[:i]
		}
	}
	if path, ok := l.inside(file); ok || file == "" {
		return path
	}
	if filepath.IsAbs(file) && exists(file) {
		return file // such as a system header
	}
	for rest := filepath.ToSlash(file); rest != ""; _, rest, _ = strings.Cut(rest, "/") {
		for _, dir := range []string{".", filepath.Dir(object), l.root} {
			if path, ok := l.inside(filepath.Join(dir, rest)); ok {
				return path
			}
		}
	}
	return file
}

// inside spells a path from the top of the checkout, if a file is there.
func (l *locator) inside(path string) (string, bool) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return "", false
	}
	absolute, _ := filepath.Abs(path)
	rel, err := filepath.Rel(l.root, absolute)
	return rel, err == nil && filepath.IsLocal(rel)
}
