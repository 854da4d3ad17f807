package facts

import (
	"compress/gzip"
	"flag"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/internal/kernelinfo"
)

var update = flag.Bool("update", false, "make booted.txt from the raw answers")

// rawAnswers are what one booted kernel answered.
type rawAnswers struct {
	version kernelinfo.Version
	allowed map[grant]bool
}

// readRawAnswers reads testdata/VERSION.tsv.gz, oldest kernel first.
func readRawAnswers(t *testing.T) (kernels []rawAnswers) {
	t.Helper()
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	paths, err := filepath.Glob("testdata/*.tsv.gz")
	must(err)
	for _, path := range paths {
		packed, err := os.ReadFile(path)
		must(err)
		reader, err := gzip.NewReader(strings.NewReader(string(packed)))
		must(err)
		rows, err := io.ReadAll(reader)
		must(err)
		k := rawAnswers{parseVersion(filepath.Base(path)), map[grant]bool{}}
		for row := range strings.Lines(string(rows)) {
			// A release, a program type or section, a helper or hook, and the answer.
			cells := strings.Fields(row)
			if len(cells) != 4 || parseVersion(cells[0]).Series() != k.version.Series() || cells[3] != "yes" && cells[3] != "no" {
				t.Fatalf("%s: bad row %q", path, row)
			}
			g := grant{cells[2], cells[1]}
			if strings.HasPrefix(cells[1], "lsm") {
				g = grant{cells[1], cells[2]}
			}
			k.allowed[g] = cells[3] == "yes"
		}
		kernels = append(kernels, k)
	}
	slices.SortFunc(kernels, func(a, b rawAnswers) int { return a.version.Compare(b.version) })
	return kernels
}

// answersTo has a y or an n for each kernel. One that lacks the helper, hook or
// program type takes the answer of the nearest that has it, the older of two.
func answersTo(g grant, kernels []rawAnswers) (answers string) {
	for i := range kernels {
		for step := 0; len(answers) == i; step++ {
			if j := i + (step+1)/2*(1-step%2*2); j >= 0 && j < len(kernels) {
				if allowed, asked := kernels[j].allowed[g]; asked {
					answers += map[bool]string{true: "y", false: "n"}[allowed]
				}
			}
		}
	}
	return answers
}

func makeTable(kernels []rawAnswers) string {
	var versions []string
	grants := map[grant]bool{}
	for _, k := range kernels {
		versions = append(versions, k.version.Full())
		maps.Copy(grants, k.allowed)
	}
	rows := map[string][]string{}
	for g := range grants {
		if answers := answersTo(g, kernels); strings.Contains(answers, "y") && strings.Contains(answers, "n") {
			rows[g.what+" "+answers] = append(rows[g.what+" "+answers], g.to)
		}
	}
	text := strings.Join(versions, " ") + "\n"
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		what, answers, _ := strings.Cut(key, " ")
		slices.Sort(rows[key])
		text += answers + " " + what + " " + strings.Join(rows[key], " ") + "\n"
	}
	return text
}

func TestTableIsMadeFromTheRawAnswers(t *testing.T) {
	want := makeTable(readRawAnswers(t))
	if *update {
		if err := os.WriteFile("booted.txt", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if bootedText != want {
		t.Error("booted.txt is not what the raw answers give: run go generate here, and review the diff")
	}
}

// This goes around the generator, so a fault in it or in the table's reader shows too.
func TestEachBootedKernelGetsItsOwnAnswers(t *testing.T) {
	kernels := readRawAnswers(t)
	refusals := 0
	for _, k := range kernels {
		for g, allowed := range k.allowed {
			if !slices.ContainsFunc(kernels, func(other rawAnswers) bool { return other.allowed[g] }) {
				continue // what no kernel allows is not judged
			}
			if got := booted().allows(g, k.version); got.Answer != Known(allowed, "").Answer {
				t.Errorf("%s answered %v for %v, but the table gives %+v", k.version, allowed, g, got)
			}
			if !allowed {
				refusals++
			}
		}
	}
	if refusals < 1000 {
		t.Errorf("only %d refusals were compared", refusals)
	}
}
