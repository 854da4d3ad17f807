package btfscan

import (
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// MaxDWARFSize is the most bytes that the debug sections which hold a file's
// types may have in all, once decompressed.
const MaxDWARFSize = 2 << 30

// ErrNoTypes means that an ELF file has nothing to read types from.
var ErrNoTypes = errors.New("no type information")

// ReadELF reads the types of a vmlinux or a program: from its .BTF section if
// that is self-contained, else from its DWARF. With neither, the error wraps
// [ErrNoTypes], and also [ErrSplit] if the file has a module's BTF.
func ReadELF(f *elf.File) (*Table, error) {
	section := f.Section(".BTF")
	if !hasContent(section) {
		return ReadDWARF(f)
	}
	if section.Size > MaxBTFSize {
		return nil, fmt.Errorf("BTF of %d bytes is over the limit of %d MiB", section.Size, MaxBTFSize>>20)
	}
	data, err := section.Data()
	if err != nil {
		return nil, fmt.Errorf("section .BTF is damaged or cut short: %w", err)
	}
	b, err := parseBTF(data, nil)
	if errors.Is(err, ErrSplit) {
		table, err := ReadDWARF(f)
		if errors.Is(err, ErrNoTypes) {
			err = fmt.Errorf("%w of its own: %w", ErrNoTypes, ErrSplit)
		}
		return table, err
	} else if err != nil {
		return nil, err
	}
	b.pointer = pointerSizeOf(f)
	return b.table(), nil
}

// hasContent is false also for a section that objcopy left as a placeholder.
func hasContent(s *elf.Section) bool { return s != nil && s.Type != elf.SHT_NOBITS && s.Size > 0 }

func pointerSizeOf(f *elf.File) Bytes {
	if f.Class == elf.ELFCLASS32 {
		return 4
	}
	return 8
}

// openDWARF loads the sections that entries are decoded from, and returns the
// size of .debug_info. debug/elf would load and relocate every debug section,
// so it is shown a copy of the file's headers in which the rest have no name.
func openDWARF(f *elf.File) (data *dwarf.Data, infoSize uint64, err error) {
	view := *f
	view.Sections = make([]*elf.Section, len(f.Sections))
	var total uint64
	for i, s := range f.Sections {
		view.Sections[i] = s
		name := strings.Replace(s.Name, ".zdebug_", ".debug_", 1)
		switch name {
		case ".debug_types":
			return nil, 0, errTypeUnits
		case ".debug_info", ".debug_abbrev", ".debug_str", ".debug_str_offsets", ".debug_line_str", ".debug_addr", ".debug_rnglists":
			if !hasContent(s) {
				view.Sections[i] = &elf.Section{}
				continue
			}
			s.Open() // learns the size of a .zdebug section
			if total += min(s.Size, MaxDWARFSize+1); total > MaxDWARFSize {
				return nil, 0, fmt.Errorf("DWARF is over the limit of %d GiB", MaxDWARFSize>>30)
			}
			if name == ".debug_info" {
				infoSize = s.Size
			}
		default:
			// A linker that keeps relocations has applied them already.
			applied := f.Type != elf.ET_REL && (s.Type == elf.SHT_REL || s.Type == elf.SHT_RELA)
			if applied || strings.HasPrefix(name, ".debug_") {
				view.Sections[i] = &elf.Section{}
			}
		}
	}
	if infoSize == 0 {
		return nil, 0, fmt.Errorf("%w: neither BTF nor DWARF", ErrNoTypes)
	}
	if data, err = view.DWARF(); err != nil {
		return nil, 0, fmt.Errorf("cannot read the DWARF of this %s file: %w", f.Machine, err)
	}
	return data, infoSize, nil
}

// linked is what the symbol table says ended up in a file.
type linked struct {
	// functions has the addresses by name, without compiler suffixes. It is nil
	// if there is no symbol table.
	functions map[string][]uint64
	perCPU    map[string]uint64 // addresses of per-CPU variables
}

func readLinked(f *elf.File) (linked, error) {
	symbols, err := f.Symbols()
	if errors.Is(err, elf.ErrNoSymbols) {
		return linked{}, nil
	} else if err != nil {
		return linked{}, fmt.Errorf("the symbol table is damaged: %w", err)
	}
	l := linked{map[string][]uint64{}, map[string]uint64{}}
	for _, s := range symbols {
		if s.Section == elf.SHN_UNDEF {
			continue
		}
		switch elf.ST_TYPE(s.Info) {
		case elf.STT_FUNC:
			// The 64-bit PowerPC ELFv1 ABI puts a dot first.
			name, _, _ := strings.Cut(strings.TrimPrefix(s.Name, "."), ".")
			l.functions[name] = append(l.functions[name], s.Value&^1) // the low bit marks Thumb code
		case elf.STT_OBJECT:
			if s.Size > 0 && int(s.Section) < len(f.Sections) && f.Sections[s.Section].Name == ".data..percpu" {
				l.perCPU[s.Name] = s.Value
			}
		default:
		}
	}
	for _, addresses := range l.functions {
		slices.Sort(addresses)
	}
	return l, nil
}
