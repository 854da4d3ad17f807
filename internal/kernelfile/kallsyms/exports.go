package kallsyms

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/depcheck/depcheck/internal/kernelfile/vmlinux"
)

// Export is a symbol that modules may link to: a line of Module.symvers.
type Export struct {
	Name, Namespace string
	GPLOnly         bool
	// CRC is zero where the kernel was built without CONFIG_MODVERSIONS.
	CRC uint32
}

// GPLOnlyFlag is the bit of __kflagstab that took the place of the table __ksymtab_gpl.
const GPLOnlyFlag = 1

// exportLayout is a form that struct kernel_symbol has had: a value, a name and, from 5.4, a namespace.
type exportLayout struct {
	mem *vmlinux.Memory
	// relative says that each field is a 32-bit offset from itself, not a pointer.
	relative bool
	fields   uint64
}

func (l exportLayout) width() uint64 {
	if l.relative {
		return 4
	}
	return uint64(l.mem.PointerSize)
}

// field reads the address in the n-th field of the entry at an address, or zero.
func (l exportLayout) field(entry, n uint64) uint64 {
	at := entry + n*l.width()
	if !l.relative {
		return l.mem.Pointer(at)
	}
	if b := l.mem.From(at); len(b) >= 4 && l.mem.Order.Uint32(b) != 0 {
		return at + uint64(int32(l.mem.Order.Uint32(b)))
	}
	return 0
}

// entry reads one, with the lowest address of its strings. That is zero if no entry lies there.
func (l exportLayout) entry(at uint64) (e Export, texts uint64) {
	const farthest = 8 << 20 // the strings follow the tables
	if texts = l.field(at, 1); texts-at > farthest {
		return e, 0
	}
	if e.Name = identifier(l.mem, texts); e.Name == "" {
		return e, 0
	}
	if space := l.field(at, 2); l.fields > 2 && space != 0 {
		if space-at > farthest {
			return e, 0
		}
		e.Namespace, texts = text(l.mem, space), min(texts, space)
	}
	return e, texts
}

// sorted reports whether a row of entries with ascending names starts at an address.
func (l exportLayout) sorted(at uint64) bool {
	last := ""
	for i := range uint64(32) {
		e, texts := l.entry(at + i*l.fields*l.width())
		if texts == 0 || e.Name <= last {
			return false
		}
		last = e.Name
	}
	return true
}

// readExports finds the tables by what they hold, since only some kernels have symbols for them.
// It returns nil unless it has made sense of every byte from the first entry to the first string.
func readExports(mem *vmlinux.Memory) []Export {
	const stride = 2048 // far less than any table
	for _, s := range mem.Segments {
		for probe := s.Addr; probe-s.Addr < uint64(len(s.Data)); probe += stride {
			for _, l := range []exportLayout{{mem, true, 3}, {mem, false, 3}, {mem, true, 2}, {mem, false, 2}} {
				for n := range l.fields {
					if at := probe + n*l.width(); l.sorted(at) {
						exports, end := l.tablesAround(at)
						if slices.ContainsFunc(exports, func(e Export) bool { return e.Name == "kfree" }) { // drivers have sorted tables too
							return exports
						}
						probe = max(probe, end&^7)
					}
				}
			}
		}
	}
	return nil
}

// tablesAround reads what the linker script lays end to end: the entries for all modules, those
// for GPL modules, their CRCs in the same order, and their strings. Later kernels have one
// table of entries, and a byte of flags for each after the CRCs.
func (l exportLayout) tablesAround(at uint64) (exports []Export, end uint64) {
	size := l.fields * l.width()
	first, _ := l.entry(at)
	for tables := 1; ; at -= size {
		before, texts := l.entry(at - size)
		if before.Name >= first.Name {
			tables++
		}
		if first = before; texts == 0 || tables > 2 {
			break
		}
	}
	firstText, gplFrom := ^uint64(0), 0
	for end = at; end < firstText; end += size {
		e, texts := l.entry(end)
		if n := len(exports); texts == 0 || n > 0 && e.Name <= exports[n-1].Name && gplFrom > 0 {
			break
		} else if n > 0 && e.Name <= exports[n-1].Name {
			gplFrom = n
		}
		e.GPLOnly = gplFrom > 0
		exports, firstText = append(exports, e), min(firstText, texts)
	}
	n, between := uint64(len(exports)), l.mem.From(end)
	if firstText < end || firstText-end > uint64(len(between)) {
		return nil, end
	}
	const padding = 16
	crcWidth := (firstText - end) / n
	if gplFrom == 0 {
		crcWidth-- // the flags
	}
	if (firstText-end)%n > padding || crcWidth != 0 && crcWidth != 4 && crcWidth != uint64(l.mem.PointerSize) {
		return nil, end
	}
	for i := range exports {
		if gplFrom == 0 {
			exports[i].GPLOnly = between[n*crcWidth+uint64(i)]&GPLOnlyFlag != 0
		}
	}
	l.readCRCs(exports, end, crcWidth)
	return exports, end
}

// readCRCs takes words before 4.10, and under CONFIG_MODULE_REL_CRCS the offsets at which the CRCs lie.
func (l exportLayout) readCRCs(exports []Export, table, width uint64) {
	offsets := exportLayout{mem: l.mem, relative: true}
	indirect := width == 4
	for i := uint64(0); i < uint64(len(exports)) && indirect; i++ {
		indirect = len(l.mem.From(offsets.field(table, i))) >= 4
	}
	for i := uint64(0); i < uint64(len(exports)) && width > 0; i++ {
		switch at := table + i*width; {
		case indirect:
			exports[i].CRC = l.mem.Order.Uint32(l.mem.From(offsets.field(table, i)))
		case width == 4:
			exports[i].CRC = l.mem.Order.Uint32(l.mem.From(at))
		default:
			exports[i].CRC = uint32(l.mem.Pointer(at))
		}
	}
}

// ParseSymvers reads a Module.symvers. Its exports come by the names of their modules, or under "vmlinux".
func ParseSymvers(text []byte) (map[string][]Export, error) {
	byModule := map[string][]Export{}
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		words := strings.Fields(line)
		if number++; len(words) == 0 {
			continue
		}
		crc, err := strconv.ParseUint(words[0], 0, 32)
		kind := slices.IndexFunc(words, func(w string) bool { return strings.HasPrefix(w, "EXPORT_") })
		if err != nil || kind < 3 {
			return nil, fmt.Errorf("line %d is not a CRC, a symbol, a module and a kind of export", number)
		}
		e := Export{Name: words[1], GPLOnly: strings.HasSuffix(words[kind], "_GPL"), CRC: uint32(crc)}
		if kind > 3 { // as in 5.4 and 5.5
			e.Namespace = words[2]
		} else if len(words) > 4 {
			e.Namespace = words[4]
		}
		module := strings.ReplaceAll(path.Base(words[kind-1]), "-", "_")
		byModule[module] = append(byModule[module], e)
	}
	return byModule, nil
}
