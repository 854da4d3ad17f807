// Command depcheck says which kernel types changed between kernels, and whom that hurts.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// ballast puts the first garbage collection off until as much again has been
// allocated, which most runs never reach. It is never touched, so it takes no memory.
const ballast = 112 << 20

func main() {
	held := make([]byte, ballast)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait for the tidying up
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	runtime.KeepAlive(held)
	os.Exit(status)
}
