// Command depcheck says which kernel types changed between kernels, and whom that hurts.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// ballast puts the first garbage collection off until as much again has been
// allocated, which most runs never reach. It is never touched, so it takes no memory.
const ballast = 144 << 20

// tidyingTime is how long a command gets after a signal. Files are only ever
// replaced in one step, so ending it at any point loses nothing.
const tidyingTime = 500 * time.Millisecond

func main() {
	held := make([]byte, ballast)
	useHugePages(ballast)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() {
		stop() // a second Ctrl-C does not wait
		time.Sleep(tidyingTime)
		os.Exit(exitInterrupted)
	})
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	runtime.KeepAlive(held)
	os.Exit(status)
}
