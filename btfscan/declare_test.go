package btfscan

import "testing"

// The expected text is that of the kernel's headers.
func TestDeclareSpellsAsTheSourceDoes(t *testing.T) {
	table := mustRead(t, realBTF(t, "6.12.107+deb13-amd64", "vmlinux"))
	for _, c := range [][3]string{
		{"task_struct", "comm", "char comm[16]"},
		{"task_struct", "cred", "const struct cred *cred"},
		{"fdtable", "fd", "struct file **fd"},
		{"callback_head", "func", "void (*func)(struct callback_head *)"},
		{"file_operations", "iopoll", "int (*iopoll)(struct kiocb *, struct io_comp_batch *, unsigned int)"},
		{"seq_operations", "start", "void *(*start)(struct seq_file *, loff_t *)"},
		{"dentry", "d_u", "union {...} d_u"},
		{"pnp_device_id", "id", "__u8 id[8]"},
		{"kparam_array", "elem", "void *elem"},
		{"cgroup_subsys", "name", "const char *name"},
	} {
		if f, ok := table.First(Struct, c[0]).Field(c[1]); !ok || f.Type.Declare(f.Name) != c[2] {
			t.Errorf("%s.%s: got %v, want %s", c[0], c[1], f.Type, c[2])
		}
	}
	if got, want := table.First(Func, "_printk").Declare("_printk"), "int _printk(const char *fmt, ...)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	char := New(Type{Kind: Int, Name: "char", Size: 1})
	constPointer := New(Type{Kind: Const, Elem: New(Type{Kind: Pointer, Size: 8, Elem: char})})
	toArray := New(Type{Kind: Pointer, Size: 8, Elem: New(Type{Kind: Array, Len: 2, Elem: constPointer})})
	if got, want := toArray.Declare("p"), "char *const (*p)[2]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
