// Package architecture has the tests that hold the shape of the module.
package architecture

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv"
)

const module = "github.com/depcheck/depcheck/"

// order is that of docs/architecture.md. An entry stands for the packages below it too, unless those have their own.
var order = []string{
	"internal/support",
	"internal/rawtypes", "btfscan", "internal/elftypes",
	"internal/symbol", "internal/kernelinfo", "internal/distro", "internal/kernelfile", "internal/store", "internal/sync",
	"corpus",
	"internal/bpf", "internal/boot", "internal/csource", "internal/settings",
	"internal/compare", "diff", "internal/shim",
	"check",
	"internal/render", "report",
	"cmd", "internal/dev",
}

// placeOf is -1 for a package that has none.
func placeOf(pkg string) int {
	for ; pkg != "."; pkg = filepath.ToSlash(filepath.Dir(pkg)) {
		if at := slices.Index(order, pkg); at >= 0 {
			return at
		}
	}
	return -1
}

// eachFile visits the Go files that are no tests, with the directory of their package.
func eachFile(t *testing.T, dir string, mode parser.Mode, visit func(pkg string, f *ast.File)) {
	err := filepath.WalkDir(testenv.Root(dir), func(path string, e fs.DirEntry, err error) error {
		if err == nil && (e.Name() == "testdata" || e.IsDir() && path != testenv.Root(dir) && strings.HasPrefix(e.Name(), ".")) {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		f, err := parser.ParseFile(token.NewFileSet(), path, nil, mode|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pkg, err := filepath.Rel(testenv.Root(), filepath.Dir(path))
		visit(filepath.ToSlash(pkg), f)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestPackagesImportOnlyWhatStandsBeforeThem(t *testing.T) {
	imports := 0
	eachFile(t, ".", parser.ImportsOnly, func(pkg string, f *ast.File) {
		if placeOf(pkg) < 0 {
			t.Errorf("%s has no place in the order", pkg)
			return
		}
		for _, spec := range f.Imports {
			path := strings.Trim(spec.Path.Value, `"`)
			if other, ours := strings.CutPrefix(path, module); ours {
				if imports++; placeOf(other) > placeOf(pkg) {
					t.Errorf("%s imports %s, which stands after it", pkg, other)
				}
			} else if path == "net/http" && placeOf(pkg) != placeOf("internal/sync") && placeOf(pkg) != placeOf("internal/dev") {
				t.Errorf("%s imports %s, but only internal/sync uses the network", pkg, path)
			}
		}
	})
	if imports == 0 {
		t.Error("found no imports")
	}
}

// exportedNames lists a declaration's types, functions, constants and variables, or its method of an exported type.
func exportedNames(decl ast.Decl) (names []string) {
	ast.Inspect(decl, func(n ast.Node) bool {
		var declared []*ast.Ident
		switch n := n.(type) {
		case *ast.GenDecl:
			return true
		case *ast.TypeSpec:
			declared = append(declared, n.Name)
		case *ast.ValueSpec:
			declared = n.Names
		case *ast.FuncDecl:
			if n.Recv == nil || startsExported(n.Recv.List[0].Type) {
				declared = append(declared, n.Name)
			}
		}
		for _, name := range declared {
			if name.IsExported() {
				names = append(names, name.Name)
			}
		}
		return false
	})
	return names
}

func startsExported(receiver ast.Expr) bool {
	for n := range ast.Preorder(receiver) {
		if name, ok := n.(*ast.Ident); ok {
			return name.IsExported()
		}
	}
	return false
}

func TestThePublicAPIStaysSmall(t *testing.T) {
	const most = 150
	var names []string
	for _, public := range []string{"btfscan", "corpus", "diff", "check", "report"} {
		eachFile(t, public, 0, func(pkg string, f *ast.File) {
			for _, decl := range f.Decls {
				for _, name := range exportedNames(decl) {
					names = append(names, pkg+"."+name)
				}
			}
		})
	}
	if len(names) > most || !slices.Contains(names, "corpus.Open") {
		t.Errorf("the public packages export %d names, and may export %d: %v", len(names), most, names)
	}
}
