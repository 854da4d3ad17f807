package boot

import "syscall"

// dieWithParent ends QEMU even if depcheck is killed.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
