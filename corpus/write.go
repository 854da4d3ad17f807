package corpus

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/depcheck/depcheck/internal/support/parallel"
)

// blockTarget is the size of body at which a block ends. Larger blocks
// compress better, and make each question slower.
const blockTarget = 96 << 10

const unneeded = math.MaxInt32

// writer lays out a builder's content. Every order in it follows from the
// content alone, so the same kernels give the same bytes however they were added.
type writer struct {
	kernels     []*heldKernel // by slot
	slotOf      []int         // by the builder's number; -1 if dropped
	moduleNames []string
	moduleAt    map[string]int
	records     []*heldRecord
}

// encode returns the corpus file.
func (b *builder) encode(ctx context.Context) ([]byte, error) {
	w := &writer{moduleAt: map[string]int{}}
	if w.orderKernels(b.kernels); len(w.kernels) > maxKernels {
		return nil, fmt.Errorf("a corpus holds at most %d kernels; split it in two", maxKernels)
	}
	w.orderRecords(slices.Collect(maps.Values(b.records)))
	blocks, err := w.blocks(ctx)
	if err != nil {
		return nil, err
	}
	err = parallel.Each(ctx, len(blocks), func(i int) error {
		blk := blocks[i]
		var keys encoder
		keys.count(blk.count)
		blk.frames = [2]outFrame{pack(slices.Concat(keys, blk.names, blk.kinds, blk.lengths)), pack(blk.body)}
		if len(blk.body) > maxFrameSize {
			return fmt.Errorf("the definitions from %s on take over %d MiB; split the corpus in two", blk.first, maxFrameSize>>20)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return w.assemble(blocks), nil
}

func (w *writer) assemble(blocks []*outBlock) []byte {
	out := binary.LittleEndian.AppendUint32([]byte(fileMagic), formatVersion)
	for _, blk := range blocks {
		out = append(append(out, blk.frames[0].stored...), blk.frames[1].stored...)
	}
	directory := pack(w.directory(blocks))
	out = append(out, directory.stored...)
	for _, word := range directory.words() {
		out = binary.LittleEndian.AppendUint32(out, word)
	}
	return out
}

type outFrame struct {
	stored []byte
	plain  int
}

// The best level would save another twentieth, in two and a half times the time.
var zip = sync.OnceValue(func() *zstd.Encoder {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithEncoderCRC(false)) // the options are valid
	return e
})

func pack(plain []byte) outFrame {
	return outFrame{zip().EncodeAll(plain, nil), len(plain)}
}

func (f outFrame) words() [3]uint32 {
	return [3]uint32{uint32(len(f.stored)), uint32(f.plain), checksum(f.stored)}
}

type outBlock struct {
	first, last                 string
	count                       int
	names, kinds, lengths, body encoder
	frames                      [2]outFrame
}

// orderKernels puts each line of releases together, which keeps sets of kernels short.
func (w *writer) orderKernels(numbered []*heldKernel) {
	w.kernels = slices.DeleteFunc(slices.Clone(numbered), func(k *heldKernel) bool { return k == nil })
	slices.SortFunc(w.kernels, func(a, b *heldKernel) int {
		return cmp.Or(strings.Compare(a.Arch, b.Arch), strings.Compare(a.Flavour, b.Flavour), compareBuilds(&a.Kernel, &b.Kernel))
	})
	slots := map[*heldKernel]int{nil: -1}
	for slot, k := range w.kernels {
		slots[k] = slot
	}
	for _, k := range numbered {
		w.slotOf = append(w.slotOf, slots[k])
	}
}

// slots appends, in order, the slots of the kernels that hold an entry.
func (w *writer) slots(list []int, e *heldEntry) []int {
	for _, s := range e.holders {
		for _, slot := range w.slotOf[s.from:s.to] {
			if slot >= 0 {
				list = append(list, slot)
			}
		}
	}
	slices.Sort(list)
	return list
}

// orderRecords keeps what some kernel still needs, and gives each node its position.
func (w *writer) orderRecords(records []*heldRecord) {
	for _, r := range records {
		for _, n := range r.nodes {
			n.firstSlot = unneeded
		}
	}
	var slots []int
	lists := map[*[]string]bool{}
	for _, r := range records {
		r.entries = slices.DeleteFunc(r.entries, func(e *heldEntry) bool {
			if slots = w.slots(slots[:0], e); len(slots) == 0 {
				return true
			}
			e.typ.need(int32(slots[0]))
			e.record.need(int32(slots[0]))
			lists[e.modules] = true
			return false
		})
	}
	for _, r := range records {
		slices.SortFunc(r.nodes, func(a, b *node) int {
			return cmp.Or(cmp.Compare(a.firstSlot, b.firstSlot), cmp.Compare(a.hash, b.hash))
		})
		for i, n := range r.nodes {
			n.position = int32(i)
		}
		if len(r.entries) > 0 || len(r.nodes) > 0 && r.nodes[0].firstSlot != unneeded {
			w.records = append(w.records, r)
		}
	}
	slices.SortFunc(w.records, func(a, b *heldRecord) int { return strings.Compare(a.name, b.name) })
	for list := range lists {
		for _, name := range *list {
			w.moduleAt[name] = 0
		}
	}
	delete(w.moduleAt, Vmlinux)
	w.moduleNames = slices.Sorted(maps.Keys(w.moduleAt))
	for i, name := range w.moduleNames {
		w.moduleAt[name] = i
	}
}

func (n *node) need(slot int32) {
	if n == nil || n.firstSlot <= slot {
		return
	}
	n.firstSlot = slot
	for _, ref := range n.refs {
		ref.need(slot)
	}
}

// outRecord is an encoded record.
type outRecord struct {
	name              string
	kinds, moduleOnly Kinds
	body              encoder
}

// blocks encodes the records on all cores, and cuts them into blocks.
func (w *writer) blocks(ctx context.Context) ([]*outBlock, error) {
	chunks := slices.Collect(slices.Chunk(w.records, 1024))
	encoded := make([][]outRecord, len(chunks))
	err := parallel.Each(ctx, len(chunks), func(i int) error {
		var body encoder
		for _, r := range chunks[i] {
			body = body[:0]
			kinds, moduleOnly := w.appendEntries(&body, r)
			appendTypes(&body, r)
			encoded[i] = append(encoded[i], outRecord{r.name, kinds, moduleOnly, slices.Clone(body)})
		}
		return nil
	})
	var blocks []*outBlock
	for i, chunk := range encoded {
		for _, r := range chunk {
			if len(blocks) == 0 || len(blocks[len(blocks)-1].body) >= blockTarget {
				blocks = append(blocks, &outBlock{first: r.name})
			}
			blocks[len(blocks)-1].add(r)
		}
		encoded[i] = nil
	}
	return blocks, err
}

func (b *outBlock) add(r outRecord) {
	shared := 0
	for shared < min(len(b.last), len(r.name), maxShared) && b.last[shared] == r.name[shared] {
		shared++
	}
	b.names.count(shared)
	b.names.string(r.name[shared:])
	b.kinds.uint(uint64(r.kinds))
	b.kinds.uint(uint64(r.moduleOnly))
	b.lengths.count(len(r.body))
	b.body, b.last, b.count = append(b.body, r.body...), r.name, b.count+1
}

func (w *writer) directory(blocks []*outBlock) encoder {
	var out encoder
	out.count(len(w.kernels))
	for _, k := range w.kernels {
		for _, text := range []string{k.Release, k.Arch, k.Flavour, k.label} {
			out.string(text)
		}
		for _, n := range []int{k.Version.Major, k.Version.Minor, k.Version.Patch, int(bitIf(k.BigEndian, 1)), int(k.PointerSize), int(k.Origin), int(k.Knows)} {
			out.count(n)
		}
		out.uint(uint64(k.digest))
		for _, n := range []int{k.modules.Count, int(k.modules.Types), int(k.modules.Symbols)} {
			out.count(n)
		}
		out.uint(uint64(k.modules.digest))
	}
	out.count(len(w.moduleNames))
	for _, name := range w.moduleNames {
		out.string(name)
	}
	out.count(len(blocks))
	for _, b := range blocks {
		out.string(b.first)
		for _, f := range b.frames {
			for _, word := range f.words() {
				out.uint(uint64(word))
			}
		}
	}
	return out
}
