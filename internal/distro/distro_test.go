package distro

import "testing"

func TestFind(t *testing.T) {
	for typed, want := range map[string]string{
		"rocky-9": "rocky-9", "Rocky9": "rocky-9", "rockylinux:10": "rocky-10", "RHEL-8": "rocky-8", "al2023": "amazon-2023",
		"noble": "ubuntu-24.04", "leap-15.6": "opensuse-15.6", "ci-kernels": "mainline", "rocky": "", "9": "", "-": "", "": "",
	} {
		if d, ok := Find(typed); d.Name != want || ok != (want != "") {
			t.Errorf("%q finds %q, want %q", typed, d.Name, want)
		}
	}
}
