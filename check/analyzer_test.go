package check

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv"
)

func TestDocsHaveTheTableOfRules(t *testing.T) {
	table := "| rule | worst | finds |\n|---|---|---|\n"
	ids := map[RuleID]bool{}
	for _, r := range objectRules() {
		table += fmt.Sprintf("| `%s` | %s | %s |\n", r.ID, r.Worst, regexp.MustCompile(`__\w+`).ReplaceAllString(r.Purpose, "`$0`"))
		if ids[r.ID] {
			t.Errorf("two rules are named %s", r.ID)
		}
		ids[r.ID] = true
	}
	manual, err := os.ReadFile(testenv.Root("docs", "rules.md"))
	if err != nil || !strings.Contains(string(manual), "\n"+table+"\n") {
		t.Errorf("docs/rules.md (%v) must have this table:\n%s", err, table)
	}
}

func TestAnalyzersGiveOnlyTheirOwnRules(t *testing.T) {
	var watched []*analyzer
	for _, a := range analyzers {
		watch := func(stage func(*pass)) func(*pass) {
			if stage == nil {
				return nil
			}
			return func(p *pass) {
				before := len(p.out.findings)
				stage(p)
				for _, f := range p.out.findings[before:] {
					if !slices.ContainsFunc(a.rules, func(r Rule) bool { return r.ID == f.Rule }) {
						t.Errorf("the analyzer of %v gave %+v", a.rules, f)
					}
				}
			}
		}
		watched = append(watched, &analyzer{a.rules, watch(a.object), watch(a.program), a.together, watch(a.reached)})
	}
	objects, err := ReadObjects(fixturePath(""))
	if err != nil {
		t.Fatal(err)
	}
	judgeWith(t, objects, nil, watched...)
}

// inspectSources visits the syntax of the files that patterns match, but for tests.
func inspectSources(t *testing.T, visit func(file string, n ast.Node), patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		paths, err := filepath.Glob(testenv.Root(pattern))
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s: %v", pattern, err)
		}
		for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			ast.Inspect(file, func(n ast.Node) bool { visit(filepath.Base(path), n); return true })
		}
	}
}

func TestNoKernelVersionOutsideFacts(t *testing.T) {
	version := regexp.MustCompile(`\b[2-9]\.\d`)
	inspectSources(t, func(file string, n ast.Node) {
		// A baseline records the versions of its kernels, which is no judgement of them.
		if strings.HasPrefix(file, "policy_") {
			return
		}
		switch n := n.(type) {
		case *ast.BasicLit:
			if version.MatchString(n.Value) {
				t.Errorf("%s names a version in %s", file, n.Value)
			}
		case *ast.CompositeLit:
			if name, ok := n.Type.(*ast.SelectorExpr); ok && name.Sel.Name == "Version" && len(n.Elts) > 0 {
				t.Errorf("%s makes a version", file)
			}
		case *ast.SelectorExpr:
			if n.Sel.Name == "Major" || n.Sel.Name == "Minor" {
				t.Errorf("%s takes a version apart", file)
			}
		}
	}, "check/*.go", "internal/bpf/walk/*.go", "internal/bpf/loader/*.go")
}

func TestAnalyzersSeeNeitherFindingsNorVariants(t *testing.T) {
	inspectSources(t, func(file string, n ast.Node) {
		if field, ok := n.(*ast.SelectorExpr); ok && (field.Sel.Name == "out" || field.Sel.Name == "variant") {
			t.Errorf("%s reads the driver's %s", file, field.Sel.Name)
		}
	}, "check/analyze_*.go", "check/target.go", "check/evidence.go")
}
