package check

import (
	"testing"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/dev/testenv"
)

// A kernel whose version is not known is judged by its markers alone.
func markersTellTheVersion(t *testing.T, set *corpus.Set) {
	t.Helper()
	for _, k := range set.Kernels {
		h := newHost(set, k, nil)
		for _, f := range features {
			if want := k.Version.Compare(f.since) >= 0; h.shows(f.marker) != want {
				t.Errorf("%s: %s came in %s, but showing %s is %v", k.ID, f.name, f.since, f.marker, !want)
			}
		}
	}
}

func TestMarkersOnDebianKernels(t *testing.T) {
	markersTellTheVersion(t, openKernels(t, "arch=x86_64"))
}

func TestMarkersOnUbuntuKernels(t *testing.T) {
	markersTellTheVersion(t, openKernels(t, testenv.Reference(t, "data", "ubuntu")))
}

func TestWitnessesGoWithTheirOptions(t *testing.T) {
	set := openKernels(t)
	for _, k := range set.Kernels {
		h := newHost(set, k, nil)
		for _, w := range witnesses {
			if has := len(h.inVmlinux(corpus.Ksym, w[1])) > 0; has != h.with(w[0]) {
				t.Errorf("%s: having %s is %v, unlike CONFIG_%s", k.ID, w[1], has, w[0])
			}
		}
	}
}

func TestSectionsNameRealEnumerators(t *testing.T) {
	set := openKernels(t, "7.3")
	h := newHost(set, set.Kernels[0], nil)
	for _, kind := range sectionKinds {
		if f := h.supports(section{sectionKind: kind}); f.Rule == ruleProgramType {
			t.Errorf("%s: %s", kind.name, f.Message)
		}
	}
}
