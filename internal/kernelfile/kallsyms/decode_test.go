package kallsyms

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/depcheck/depcheck/internal/kernelfile/vmlinux"
)

// writer lays tables out as the versions of scripts/kallsyms.c have. The tiny
// kernels and the acceptance tests hold the output of the real thing.
type writer struct {
	order   binary.AppendByteOrder
	pointer int
	align   int
	base    uint64
	symbols Table
	out     []byte
	markers []int
}

func (w *writer) put(size int, n uint64) {
	if size == 4 {
		w.out = w.order.AppendUint32(w.out, uint32(n))
	} else {
		w.out = w.order.AppendUint64(w.out, n)
	}
}

func (w *writer) each(size int, value func(Symbol) uint64) {
	for _, s := range w.symbols {
		w.put(size, value(s))
	}
}

func (w *writer) names(longLengths bool) {
	start := len(w.out)
	for i, s := range w.symbols {
		if i%markerEvery == 0 {
			w.markers = append(w.markers, len(w.out)-start)
		}
		name := strings.ReplaceAll(string(s.Type)+s.Name, "symbol_", "\x01")
		if longLengths {
			w.out = binary.AppendUvarint(w.out, uint64(len(name)))
		} else {
			w.out = append(w.out, byte(len(name)))
		}
		w.out = append(w.out, name...)
	}
}

func testToken(i int) string {
	if i == 1 {
		return "symbol_"
	} else if i > ' ' && i <= '~' {
		return string(rune(i))
	}
	return "zz"
}

func (w *writer) table(name string) {
	w.out = append(w.out, make([]byte, -len(w.out)&(w.align-1))...)
	size, first := 4, w.symbols[0].Addr
	if strings.HasPrefix(name, "wide-") {
		size = w.pointer
	}
	switch strings.TrimPrefix(name, "wide-") {
	case "addresses":
		w.each(w.pointer, func(s Symbol) uint64 { return s.Addr })
	case "offsets":
		w.each(4, func(s Symbol) uint64 { return s.Addr - first })
	case "negative":
		w.each(4, func(s Symbol) uint64 { return first - 1 - s.Addr })
	case "relative":
		w.each(4, func(s Symbol) uint64 { return s.Addr - w.base - uint64(len(w.out)) })
	case "base":
		w.put(w.pointer, first)
	case "count":
		w.put(size, uint64(len(w.symbols)))
	case "names", "short-names":
		w.names(name == "names")
	case "markers":
		for _, m := range w.markers {
			w.put(size, uint64(m))
		}
	case "sorted":
		for i := range w.symbols {
			w.out = append(w.out, 0, byte(i>>8), byte(i))
		}
	case "tokens":
		for i := range 256 {
			w.out = append(append(w.out, testToken(i)...), 0)
		}
	case "index":
		for i, at := 0, 0; i < 256; i, at = i+1, at+len(testToken(i))+1 {
			w.out = w.order.AppendUint16(w.out, uint16(at))
		}
	}
}

func TestEveryLayout(t *testing.T) {
	layouts := map[string]string{
		"4.4":         "addresses wide-count short-names wide-markers tokens index",
		"4.15":        "offsets base wide-count short-names wide-markers tokens index",
		"4.15 x86-64": "negative base wide-count short-names wide-markers tokens index",
		"5.10":        "offsets base count short-names markers tokens index",
		"6.2":         "offsets base count names markers sorted tokens index",
		"6.4":         "count names markers tokens index offsets base sorted",
		"6.4 x86-64":  "count names markers tokens index negative base sorted",
		"7.0":         "count names markers tokens index relative sorted",
		"7.0 fixed":   "count names markers tokens index addresses sorted",
	}
	for version, layout := range layouts {
		for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			for pointer, base := range map[int]uint64{4: 0xc0008000, 8: 0xffffffff81000000} {
				if strings.Contains(layout, "negative") && pointer == 4 {
					continue
				}
				for _, count := range []int{20, 256, 601} {
					w := &writer{order: order.(binary.AppendByteOrder), pointer: pointer, align: pointer, base: base, out: make([]byte, 16*count)}
					if version == "7.0" {
						w.align = 4
					}
					t.Run(fmt.Sprint(version, order, pointer, count), func(t *testing.T) { checkLayout(t, w, order, layout, count) })
				}
			}
		}
	}
}

func checkLayout(t *testing.T, w *writer, order binary.ByteOrder, layout string, count int) {
	for i := range count {
		w.symbols = append(w.symbols, Symbol{Addr: w.base + 16*uint64(i-i/7), Type: "tTWd"[i%4], Name: fmt.Sprint("symbol_", i)})
	}
	w.symbols[3].Name = strings.Repeat("long", 40)
	for table := range strings.FieldsSeq(layout) {
		w.table(table)
	}
	mem := &vmlinux.Memory{Segments: []vmlinux.Segment{{Addr: w.base, Data: w.out}}, Order: order, PointerSize: w.pointer}
	if got, err := Decode(mem); err != nil || !slices.Equal(got, w.symbols) {
		t.Errorf("got %d symbols and %v, starting with %v", len(got), err, got[:min(len(got), 2)])
	}
}
