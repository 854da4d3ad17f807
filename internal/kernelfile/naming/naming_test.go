package naming

import "testing"

func TestArchIn(t *testing.T) {
	for name, want := range map[string]string{
		"kernels/x86-64/vmlinux": "x86_64", "5.14.0-1.el9.x86_64": "x86_64", "kernels/x86/vmlinux": "i686", "5.4.0-686-generic": "",
	} {
		if got := ArchIn(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
