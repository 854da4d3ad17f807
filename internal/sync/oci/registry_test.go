package oci

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func TestAnImageRunsOnlyOnItsOwnArchitecture(t *testing.T) {
	for _, c := range []struct {
		image, wanted string
		runs          bool
	}{
		{"amd64", "x86_64", true}, {"386", "i686", true}, {"arm64", "x86_64", false},
		{"mips64le", "mips64le", true}, {"mips64le", "amd46", false},
	} {
		if got := runsOn(v1.Platform{OS: "linux", Architecture: c.image}, c.wanted); got != c.runs {
			t.Errorf("an image for %s runs on %s: %t, want %t", c.image, c.wanted, got, c.runs)
		}
	}
}
