package check

import "github.com/depcheck/depcheck/corpus"

// Options say how objects will be loaded.
type Options struct {
	// Arch, if set, is the architecture of every object, whatever it tells itself.
	Arch string
	// Loader is "libbpf", "cilium" or "aya". If it is empty, an object in a Go
	// executable is cilium's, and any other libbpf's.
	Loader string
	// Set gives .rodata variables the values that user space will: a number,
	// true or false, an enumerator, or text for a char array. A name may select
	// a part, as in "config.debug" or "ports[0]", or be a glob.
	Set map[string]string
	// Attach gives programs, by name, the targets that user space will, in
	// place of the one in the section. Each is written as in a section:
	// "vfs_read", or "sched/sched_switch" for a tracepoint. All must attach.
	// An empty list says that the program is loaded but not attached.
	Attach map[string][]string
}

// Report is what the gate found of some objects.
type Report struct {
	// Results are ordered by object, then program, then kernel.
	Results []Result
	// LeftOut are the kernels that an object was not checked on.
	LeftOut []LeftOut
	// Notes say what else a reader of the results must know.
	Notes []Note
}

// LeftOut names kernels that an object is not meant for.
type LeftOut struct {
	// Object is as in [Result].
	Object  string
	Kernels []*corpus.Kernel
	// Reason is a clause such as "it is built for x86_64".
	Reason string
}

// Note is a remark that changes no verdict.
type Note struct {
	// Object is as in [Result], or empty if the note is about every object.
	Object string
	// Kernels are those that it holds on, or nil for all.
	Kernels []*corpus.Kernel
	Message string
}
