package bpfobj

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"

	"github.com/depcheck/depcheck/internal/bpf/core"
)

// extTable is one of the tables of .BTF.ext. Each is a record size, then for
// every section its name, a count and the records. A record starts with the
// byte offset of its instruction.
type extTable struct {
	words int // how many 32-bit words of a record are read
	read  func(at int, words []uint32) error
}

var errExtShort = errors.New("a table is cut short")

func (r *reader) readExt() error {
	section := r.file.Section(".BTF.ext")
	if section == nil || r.types == nil {
		r.HasBTF = false // types alone say nothing of the code
		return nil
	}
	if err := r.readExtTables(r.contents(section)); err != nil {
		return fmt.Errorf("section .BTF.ext is damaged: %w", err)
	}
	slices.SortStableFunc(r.lines, func(a, b lineRecord) int { return cmp.Compare(a.at, b.at) })
	return nil
}

func (r *reader) readExtTables(data []byte) error {
	const magic, fixedHeader = 0xeb9f, 8
	if len(data) < fixedHeader || r.Order.Uint16(data) != magic {
		return errors.New("the magic number is missing")
	}
	header := uint64(r.Order.Uint32(data[4:]))
	if header < fixedHeader+16 || header > uint64(len(data)) {
		return fmt.Errorf("its header claims %d bytes", header)
	}
	byName := map[string]elf.SectionIndex{}
	for i := range r.spans {
		if name := r.file.Sections[i].Name; byName[name] == 0 || i < byName[name] {
			byName[name] = i
		}
	}
	for i, table := range []extTable{{2, r.readFuncInfo}, {4, r.lineReader()}, {4, r.reloReader()}} {
		entry := uint64(fixedHeader + 8*i)
		if entry+8 > header {
			break
		}
		start := header + uint64(r.Order.Uint32(data[entry:]))
		end := start + uint64(r.Order.Uint32(data[entry+4:]))
		if end > uint64(len(data)) {
			return errExtShort
		}
		if err := r.readExtTable(data[start:end], table, byName); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readExtTable(data []byte, table extTable, sections map[string]elf.SectionIndex) error {
	if len(data) <= 4 {
		return nil
	}
	size := uint64(r.Order.Uint32(data))
	if size < uint64(4*table.words) {
		return fmt.Errorf("a record of %d bytes is too small", size)
	}
	words := make([]uint32, table.words)
	for data = data[4:]; len(data) > 0; {
		if len(data) < 8 || uint64(r.Order.Uint32(data[4:]))*size > uint64(len(data)-8) {
			return errExtShort
		}
		name, err := r.types.string(r.Order.Uint32(data))
		if err != nil {
			return err
		}
		count := r.Order.Uint32(data[4:])
		for data = data[8:]; count > 0; count, data = count-1, data[size:] {
			for i := range words {
				words[i] = r.Order.Uint32(data[4*i:])
			}
			at, ok := r.position(sections[name], uint64(words[0]))
			if !ok {
				return fmt.Errorf("section %q has no instruction at byte %d", name, words[0])
			}
			if err := table.read(at, words); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) readFuncInfo(at int, words []uint32) error {
	t, err := r.types.spec.TypeByID(btf.TypeID(words[1]))
	if err != nil {
		return err
	}
	declared, ok := t.(*btf.Func)
	if !ok {
		return fmt.Errorf("type %d is not a function", words[1])
	}
	// The linker leaves the records of a weak function that lost to another.
	if f := r.FuncAt(at); f != nil && f.Start == at {
		f.Type, f.Context = r.types.convert(declared), r.types.context(declared)
		f.Handler, f.ParamTags = r.exceptionHandler(declared.Tags), declared.ParamTags
		f.Global = f.Global && declared.Linkage == btf.GlobalFunc
	}
	return nil
}

func (r *reader) exceptionHandler(tags []string) *Func {
	for _, tag := range tags {
		if name, ok := strings.CutPrefix(tag, "exception_callback:"); ok {
			if i := slices.IndexFunc(r.Funcs, func(f *Func) bool { return f.Name == name }); i >= 0 {
				return r.Funcs[i]
			}
		}
	}
	return nil
}

func (r *reader) lineReader() func(int, []uint32) error {
	const columnBits = 10
	known := map[uint32]string{}
	text := func(offset uint32) (s string, err error) {
		s, ok := known[offset]
		if !ok {
			s, err = r.types.string(offset)
			s = strings.TrimSpace(s)
			known[offset] = s
		}
		return s, err
	}
	return func(at int, words []uint32) error {
		file, fileErr := text(words[1])
		source, sourceErr := text(words[2])
		r.lines = append(r.lines, lineRecord{at, Line{file, int(words[3] >> columnBits), source}})
		return cmp.Or(fileErr, sourceErr)
	}
}

func (r *reader) reloReader() func(int, []uint32) error {
	known := map[[3]uint32]int32{}
	return func(at int, words []uint32) error {
		key := [3]uint32(words[1:])
		if known[key] == 0 {
			relo, err := r.relo(words[1], words[2], words[3])
			if err != nil {
				return fmt.Errorf("CO-RE relocation of type %d: %w", words[1], err)
			}
			r.Relos = append(r.Relos, relo)
			known[key] = int32(len(r.Relos))
		}
		r.Code[at].Relo = known[key]
		return nil
	}
}

func (r *reader) relo(id, accessOffset, kind uint32) (*core.Relo, error) {
	root := r.types.table.ByID(id)
	if root == nil {
		return nil, errors.New("there is no such type")
	}
	access, err := r.types.string(accessOffset)
	if err != nil {
		return nil, err
	}
	return core.Parse(core.Kind(kind), id, root, access)
}
