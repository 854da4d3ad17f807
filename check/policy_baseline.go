package check

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	baselineVersion = 1
	maxBaselineSize = 256 << 20
)

// Baseline is the findings of an earlier run, which a [Policy] then takes as known.
//
// A finding is known by its object, program, rule and symbol, so that neither a
// moved line nor a reworded message makes it new. It is new if its verdict is
// worse, if it occurs more often in its program, or if it is on a kernel where
// it was not. A kernel that the baseline never saw is held to its neighbours.
type Baseline struct {
	dir  string // where the paths of objects start
	file baselineFile
}

type baselineFile struct {
	Version  int              `json:"baseline"`
	Kernels  []baselineKernel `json:"kernels"`
	Findings []baselineEntry  `json:"findings"`
}

type baselineKernel struct {
	ID string `json:"id"`
	// Version has all three numbers.
	Version string `json:"version"`
	Arch    string `json:"arch"`
	Flavour string `json:"flavour"`
}

// findingKey is what a finding is known by.
type findingKey struct {
	Object  string `json:"object"`
	Program string `json:"program"`
	Rule    RuleID `json:"rule"`
	Symbol  string `json:"symbol"`
}

// baselineEntry excuses one finding on each of its kernels.
type baselineEntry struct {
	findingKey
	Verdict Verdict `json:"verdict"`
	// Source tells which of several like findings is the new one.
	Source  string   `json:"source,omitempty"`
	Kernels []string `json:"kernels"`
}

// NewBaseline records the findings of a run that neither an ignore nor a group
// excuses, for a file that is to be written to path.
func NewBaseline(o *Outcome, path string) *Baseline {
	b := &Baseline{dir: filepath.Dir(path)}
	b.file = baselineFile{Version: baselineVersion, Kernels: []baselineKernel{}, Findings: []baselineEntry{}}
	for _, k := range o.Kernels {
		version := fmt.Sprintf("%d.%d.%d", k.Version.Major, k.Version.Minor, k.Version.Patch)
		b.file.Kernels = append(b.file.Kernels, baselineKernel{k.ID, version, k.Arch, k.Flavour})
	}
	type occurrence struct {
		findingKey
		verdict Verdict
		source  string
		nth     int
	}
	at, keys := map[occurrence]int{}, b.keyer()
	for i := range o.Rulings {
		r, seen := &o.Rulings[i], map[occurrence]bool{}
		for _, f := range r.Findings {
			if f.Excuse == Ignored || f.Excuse == Replaced {
				continue
			}
			this := occurrence{keys(r, f.Finding), f.Verdict, sourceKey(f.Source), 0}
			for seen[this] {
				this.nth++
			}
			seen[this] = true
			if _, ok := at[this]; !ok {
				at[this] = len(b.file.Findings)
				b.file.Findings = append(b.file.Findings, baselineEntry{this.findingKey, this.verdict, this.source, nil})
			}
			entry := &b.file.Findings[at[this]]
			entry.Kernels = append(entry.Kernels, r.Kernel.ID)
		}
	}
	slices.SortStableFunc(b.file.Findings, func(x, y baselineEntry) int {
		return cmp.Or(cmp.Compare(x.Object, y.Object), cmp.Compare(x.Program, y.Program),
			cmp.Compare(x.Rule, y.Rule), cmp.Compare(x.Symbol, y.Symbol), cmp.Compare(x.Source, y.Source))
	})
	return b
}

// keyer returns a function that gives a finding's key, which does not depend on the working directory.
func (b *Baseline) keyer() func(*Ruling, Finding) findingKey {
	subjects := map[subject]subject{}
	return func(r *Ruling, f Finding) findingKey {
		s, ok := subjects[r.subject()]
		if !ok {
			s = r.subject()
			if s.object != "" {
				s.object = relativePath(b.dir, s.object)
				if m, err := ParseMirror(s.program); err == nil {
					s.program = m.Ours + "=" + m.Theirs
				}
			}
			subjects[r.subject()] = s
		}
		return findingKey{validText(s.object), validText(s.program), f.Rule, validText(f.Symbol)}
	}
}

// validText is text as it comes back from JSON.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func sourceKey(source string) string { return validText(strings.Join(strings.Fields(source), " ")) }

// Len is the number of findings in the baseline.
func (b *Baseline) Len() int { return len(b.file.Findings) }

// Write writes the baseline as JSON.
func (b *Baseline) Write(w io.Writer) error {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	return e.Encode(b.file)
}

// ReadBaseline reads a file that [Baseline.Write] wrote.
func ReadBaseline(path string) (*Baseline, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the baseline: %w", err)
	}
	defer f.Close()
	b := &Baseline{dir: filepath.Dir(path)}
	if err := b.file.read(f); err != nil {
		return nil, fmt.Errorf("baseline %s: %w", path, err)
	}
	return b, nil
}

func (f *baselineFile) read(r io.Reader) error {
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxBaselineSize+1), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	if len(data) > maxBaselineSize {
		return fmt.Errorf("larger than the limit of %d MiB", maxBaselineSize>>20)
	}
	err = json.Unmarshal(data, f)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	switch {
	case f.Version > baselineVersion:
		return fmt.Errorf("its format is version %d, and this depcheck reads up to %d", f.Version, baselineVersion)
	case f.Version < 1:
		return errors.New(`not a baseline, which has the key "baseline" with a whole number, its version`)
	case err != nil:
		return err
	}
	return f.validate()
}

func (f *baselineFile) validate() error {
	listed := map[string]bool{}
	for _, k := range f.Kernels {
		if _, err := k.version(); err != nil {
			return fmt.Errorf("kernel %q has version %q, which is not three numbers such as 6.12.0", k.ID, k.Version)
		}
		listed[k.ID] = true
	}
	for i, e := range f.Findings {
		if e.Rule == "" || e.Program == "" || e.Verdict == OK {
			return fmt.Errorf("finding %d lacks its program, rule or verdict", i+1)
		}
		for _, id := range e.Kernels {
			if !listed[id] {
				return fmt.Errorf("finding %d is on kernel %q, which is not among the baseline's kernels", i+1, id)
			}
		}
	}
	return nil
}
