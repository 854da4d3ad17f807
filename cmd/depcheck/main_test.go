package main

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/depcheck/depcheck/internal/dev/testenv"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata/*.txtar")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"depcheck": main}) }

// TestTranscripts runs the command transcripts. They see the repository as
// $REPO, its BTF as $BTF and, under the condition [reference], the reference
// data as $REFERENCE. "status N ARGS..." runs depcheck and wants that exit status.
func TestTranscripts(t *testing.T) {
	reference := os.Getenv(testenv.ReferenceVariable)
	testscript.Run(t, testscript.Params{
		Dir:           "testdata",
		UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("REPO", testenv.Root())
			env.Setenv("BTF", testenv.BTF())
			env.Setenv("REFERENCE", reference)
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "reference" {
				return false, os.ErrInvalid
			}
			return reference != "", nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus},
	})
}

func wantStatus(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if err := ts.Exec("depcheck", args[1:]...); err != nil {
		exit, ok := err.(interface{ ExitCode() int })
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}
