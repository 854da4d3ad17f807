// Command gomirror has types that only Go allows, and prints the layout of one.
package main

import (
	"fmt"
	"unsafe"
)

type (
	Pid   uint32
	Loop  *Loop
	State func() State
	Event struct {
		Kind  uint8
		Pid   Pid
		Comm  [2][8]byte
		Delta int64
		Loop  Loop
		State State
		Last  bool
	}
)

var event Event

func main() {
	fmt.Sprint(&event)
	fmt.Println(unsafe.Sizeof(event), unsafe.Offsetof(event.Pid), unsafe.Offsetof(event.Delta), unsafe.Offsetof(event.Last))
}
