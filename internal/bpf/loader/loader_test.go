package loader

import "testing"

func TestSection(t *testing.T) {
	for name, want := range map[string][2]string{
		"kprobe/vfs_read": {"kprobe", "vfs_read"}, "?fentry.s/f": {"fentry", "f"}, "tp/a/b": {"tp", "a/b"},
		"tp_btf/a": {"tp_btf", "a"}, "kprobe.multi/a*": {"kprobe.multi", "a*"}, "raw_tp.w/a": {"raw_tp.w", "a"},
		"uprobe.s//bin/sh:f": {"uprobe", "/bin/sh:f"}, "xdp.frags/cpumap": {"xdp/cpumap", "cpumap"},
		"tcx/ingress": {"tcx/ingress", "ingress"}, "lsm_cgroup/a": {"lsm_cgroup", "a"},
		"cgroup/sock_release": {"cgroup/sock_release", "sock_release"}, "cgroup/connect6": {"cgroup/connect6", "connect6"},
		"tcp_events": {"", ""}, "xdp_drop": {"", ""}, "xdp/drop": {"", "drop"}, "kprobe.s/f": {"", "f"}, "tc.frags": {"", ""},
	} {
		if s := Libbpf.Section(name); [2]string{s.Name, s.Target} != want {
			t.Errorf("%s: got %q and %q, want %q", name, s.Name, s.Target, want)
		}
	}
}
