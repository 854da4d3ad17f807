package corpus

import (
	"sync"
	"sync/atomic"
)

// block is a run of records in two frames: their keys, which are enough to
// list names, and their bodies.
type block struct {
	file           *file
	first          string // the name of the first record
	keysAt, bodyAt frame

	keysOnce sync.Once
	keysErr  error
	names    string // all the names, end to end
	table    []key

	bodyOnce sync.Once
	bodyErr  error
	text     string
	records  atomic.Pointer[[]atomic.Pointer[record]]
}

// key says what a record holds.
type key struct {
	kinds Kinds
	// moduleOnly are the kinds that some kernel has in modules alone.
	moduleOnly       Kinds
	nameEnd, bodyEnd uint32
}

func (b *block) keys() ([]key, error) {
	b.keysOnce.Do(func() { b.keysErr = b.readKeys() })
	return b.table, b.keysErr
}

// keyBuffer is where keys are unpacked, since only the names and the table are kept.
type keyBuffer struct{ frame, names []byte }

var keyBuffers = sync.Pool{New: func() any { return new(keyBuffer) }}

func (b *block) readKeys() error {
	room := keyBuffers.Get().(*keyBuffer)
	defer keyBuffers.Put(room)
	text, err := b.file.readInto(&room.frame, b.keysAt)
	if err != nil {
		return err
	}
	d := decoder{rest: text}
	table := make([]key, d.count())
	names := room.names[:0]
	last := 0 // where the name before starts
	for i := range table {
		start := len(names)
		names = append(names, names[last:last+d.below(min(start-last, maxShared)+1)]...)
		names = append(names, d.string()...)
		table[i].nameEnd, last = uint32(len(names)), start
	}
	for i := range table {
		table[i].kinds, table[i].moduleOnly = Kinds(d.uint()), Kinds(d.uint())
	}
	end := 0
	for i := range table {
		end += d.below(int(b.bodyAt.plain) - end + 1)
		table[i].bodyEnd = uint32(end)
	}
	if d.bad || len(names) > maxFrameSize {
		return b.file.damaged()
	}
	b.names, b.table, room.names = string(names), table, names
	return nil
}

// maxShared is the most bytes that a name takes over from the name before.
const maxShared = 127

func (b *block) name(i int) string {
	if i == 0 {
		return b.names[:b.table[0].nameEnd]
	}
	return b.names[b.table[i-1].nameEnd:b.table[i].nameEnd]
}

// body returns the stored form of a record. The keys must have been read.
func (b *block) body(i int) (string, error) {
	b.bodyOnce.Do(func() { b.text, b.bodyErr = b.file.read(b.bodyAt) })
	if b.bodyErr != nil {
		return "", b.bodyErr
	}
	if i == 0 {
		return b.text[:b.table[0].bodyEnd], nil
	}
	return b.text[b.table[i-1].bodyEnd:b.table[i].bodyEnd], nil
}

func (b *block) record(i int) (*record, error) {
	body, err := b.body(i)
	if err != nil {
		return nil, err
	}
	records := b.records.Load()
	if records == nil {
		records = new(make([]atomic.Pointer[record], len(b.table)))
		b.records.CompareAndSwap(nil, records)
	}
	known := &(*records)[i]
	if known.Load() == nil {
		r, ok := parseRecord(b.file, b.name(i), body)
		if !ok {
			return nil, b.file.damaged()
		}
		known.CompareAndSwap(nil, r)
	}
	return known.Load(), nil
}
