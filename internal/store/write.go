package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/depcheck/depcheck/internal/support/parallel"
)

// blockTarget is the size of body at which a block ends. Larger blocks
// compress better, and make each question slower.
const blockTarget = 96 << 10

// Record is a name with its [Key]'s sets and its body.
type Record struct {
	Name              string
	Kinds, ModuleOnly uint32
	Body              Encoder
}

// Assemble returns a corpus file whose directory starts with head. It uses up the runs of records, which are sorted by name.
func Assemble(ctx context.Context, head Encoder, runs [][]Record) ([]byte, error) {
	var blocks []*outBlock
	for i, run := range runs {
		for _, r := range run {
			if len(blocks) == 0 || len(blocks[len(blocks)-1].body) >= blockTarget {
				blocks = append(blocks, &outBlock{first: r.Name})
			}
			blocks[len(blocks)-1].add(r)
		}
		runs[i] = nil
	}
	err := parallel.Each(ctx, len(blocks), func(i int) error {
		blk := blocks[i]
		var keys Encoder
		keys.Count(blk.count)
		blk.frames = [2]outFrame{pack(slices.Concat(keys, blk.names, blk.kinds, blk.lengths)), pack(blk.body)}
		if len(blk.body) > MaxFrameSize {
			return fmt.Errorf("the definitions from %s on take over %d MiB; split the corpus in two", blk.first, MaxFrameSize>>20)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return assemble(head, blocks), nil
}

func assemble(head Encoder, blocks []*outBlock) []byte {
	out := binary.LittleEndian.AppendUint32([]byte(fileMagic), formatVersion)
	for _, blk := range blocks {
		out = append(append(out, blk.frames[0].stored...), blk.frames[1].stored...)
	}
	packed := pack(directory(head, blocks))
	out = append(out, packed.stored...)
	for _, word := range packed.words() {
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
	names, kinds, lengths, body Encoder
	frames                      [2]outFrame
}

func (b *outBlock) add(r Record) {
	shared := 0
	for shared < min(len(b.last), len(r.Name), maxShared) && b.last[shared] == r.Name[shared] {
		shared++
	}
	b.names.Count(shared)
	b.names.Text(r.Name[shared:])
	b.kinds.Uint(uint64(r.Kinds))
	b.kinds.Uint(uint64(r.ModuleOnly))
	b.lengths.Count(len(r.Body))
	b.body, b.last, b.count = append(b.body, r.Body...), r.Name, b.count+1
}

func directory(out Encoder, blocks []*outBlock) Encoder {
	out.Count(len(blocks))
	for _, b := range blocks {
		out.Text(b.first)
		for _, f := range b.frames {
			for _, word := range f.words() {
				out.Uint(uint64(word))
			}
		}
	}
	return out
}
