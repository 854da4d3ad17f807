package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/depcheck/depcheck/internal/dev/testenv"
	"github.com/depcheck/depcheck/internal/dev/testenv/fullpkg"
)

// formsOf gives one kernel as bare BTF, with a random few of its modules, in a corpus of those, and built in.
func formsOf(t *testing.T, random *rand.Rand, release string) []string {
	t.Helper()
	files, err := filepath.Glob(testenv.BTF(release, "*.zst"))
	few := filepath.Join(t.TempDir(), release)
	err = errors.Join(err, os.Mkdir(few, 0o755))
	for _, file := range files {
		if filepath.Base(file) == "vmlinux.zst" || random.IntN(3) == 0 {
			data, readErr := os.ReadFile(file)
			err = errors.Join(err, readErr, os.WriteFile(filepath.Join(few, filepath.Base(file)), data, 0o644))
		}
	}
	stored := filepath.Join(t.TempDir(), "few.corpus")
	var out bytes.Buffer
	if err != nil || run(t.Context(), []string{"corpus", "add", "--corpus", stored, few}, &out, &out) != exitOK {
		t.Fatal(err, &out)
	}
	return []string{testenv.BTF(release, "vmlinux.zst"), few, stored, release}
}

// wantNoChange compares each form with the next, in a random order that ends where it began.
func wantNoChange(t *testing.T, random *rand.Rand, forms []string) {
	t.Helper()
	random.Shuffle(len(forms), func(i, j int) { forms[i], forms[j] = forms[j], forms[i] })
	for i, old := range forms {
		now := forms[(i+1)%len(forms)]
		var out, stderr bytes.Buffer
		var result struct {
			Symbols []struct {
				Kind, Name string
				Changes    []struct{ Kind, Path, Old, New string }
			}
		}
		status := run(t.Context(), []string{"diff", old, now, "--format", "json"}, &out, &stderr)
		if err := json.Unmarshal(out.Bytes(), &result); err != nil || status != exitOK {
			t.Fatalf("%s against %s: status %d, %v: %s", old, now, status, err, &stderr)
		}
		if n := len(result.Symbols); n > 0 {
			t.Errorf("%s against %s: %d symbols changed, such as %+v", old, now, n, result.Symbols[:min(n, 3)])
		}
	}
}

func TestKernelHasNoChangeAgainstItself(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	wantNoChange(t, random, formsOf(t, random, "7.3.8+deb13-amd64"))
}

func TestAcceptanceNoChangeAgainstItsPackage(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, release := range []string{"5.10.0-32-amd64", "6.12.107+deb13-s390x"} {
		image := filepath.Join(t.TempDir(), "vmlinuz")
		if err := os.WriteFile(image, fullpkg.BootImage(t, release), 0o644); err != nil {
			t.Fatal(err)
		}
		wantNoChange(t, random, append(formsOf(t, random, release), image, testenv.Packages(t, "linux-image-"+release+"_*.deb")[0]))
	}
}
