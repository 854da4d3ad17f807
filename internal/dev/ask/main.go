// Command ask boots a kernel image of its own architecture, emulated, and prints what the kernel offers.
//
//	usage: ask IMAGE [ARCH INIT]
//
// For another architecture, INIT is this command built for it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/depcheck/depcheck/internal/boot"
	"github.com/depcheck/depcheck/internal/boot/guest"
)

func main() {
	guest.Main()
	arch, first := "x86_64", "/proc/self/exe"
	if len(os.Args) == 4 {
		arch, first = os.Args[2], os.Args[3]
	}
	read := func(path string) []byte {
		data, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		return data
	}
	m := boot.Machine{Arch: arch, Image: read(os.Args[1]), Files: map[string][]byte{"/init": read(first)}}
	table, err := m.Ask(context.Background(), func(step string) { log.Print(step) })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(table)
}
