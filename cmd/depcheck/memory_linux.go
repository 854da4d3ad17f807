package main

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// useHugePages has the first size bytes of the heap come in huge pages, where the system gives
// those only on request. A run is short, and would else spend a fifth of its time on page faults.
// The block is never touched here; once it is collected, the runtime allocates from it.
func useHugePages(size int) {
	_ = unix.Madvise(make([]byte, size), unix.MADV_HUGEPAGE) // a system without them is only slower
	runtime.GC()
}
