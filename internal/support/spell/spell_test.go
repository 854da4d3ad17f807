package spell

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	names := []string{"port", "sport", "task_struct", "task_struct_ext", "id"}
	for typed, want := range map[string]string{
		"prot": "port", "Port": "port sport", "task_strcut": "task_struct", "task_struct": "task_struct_ext", "inode": "",
	} {
		if got := strings.Join(Nearest(typed, names), " "); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}
