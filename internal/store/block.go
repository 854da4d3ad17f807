package store

import (
	"strings"
	"sync"
	"sync/atomic"
)

// Block is a run of records in two frames: their keys, which are enough to
// list names, and their bodies.
type Block struct {
	Position int
	First    string // the name of the first record

	file           *File
	keysAt, bodyAt frame

	keysOnce sync.Once
	keysErr  error
	names    string // all the names, end to end
	table    []Key

	bodyMu sync.Mutex // held while the bodies are read
	text   atomic.Pointer[string]
}

// Key says what a record holds, as sets of kinds.
type Key struct {
	Kinds uint32
	// ModuleOnly are the kinds that some kernel has in modules alone.
	ModuleOnly       uint32
	nameEnd, bodyEnd uint32
}

// Len counts the records. Like Key, Name, Contains and Body, it needs the keys to have been read.
func (b *Block) Len() int { return len(b.table) }

// Key returns the key of a record.
func (b *Block) Key(i int) Key { return b.table[i] }

// Contains reports whether a record's name may contain text.
func (b *Block) Contains(text string) bool { return strings.Contains(b.names, text) }

// Keys reads the keys, if that has not happened yet.
func (b *Block) Keys() ([]Key, error) {
	b.keysOnce.Do(func() { b.keysErr = b.readKeys() })
	return b.table, b.keysErr
}

// keyBuffer is where keys are unpacked, since only the names and the table are kept.
type keyBuffer struct{ frame, names []byte }

var keyBuffers = sync.Pool{New: func() any { return new(keyBuffer) }}

func (b *Block) readKeys() error {
	room := keyBuffers.Get().(*keyBuffer)
	defer keyBuffers.Put(room)
	text, err := b.file.readInto(&room.frame, b.keysAt)
	if err != nil {
		return err
	}
	d := Decoder{Rest: text}
	table := make([]Key, d.Count())
	names := room.names[:0]
	last := 0 // where the name before starts
	for i := range table {
		start := len(names)
		names = append(names, names[last:last+d.Below(min(start-last, maxShared)+1)]...)
		names = append(names, d.Text()...)
		table[i].nameEnd, last = uint32(len(names)), start
	}
	for i := range table {
		table[i].Kinds, table[i].ModuleOnly = uint32(d.Uint()), uint32(d.Uint())
	}
	end := 0
	for i := range table {
		end += d.Below(int(b.bodyAt.plain) - end + 1)
		table[i].bodyEnd = uint32(end)
	}
	if d.Bad || len(names) > MaxFrameSize {
		return b.file.Damaged()
	}
	b.names, b.table, room.names = string(names), table, names
	return nil
}

// maxShared is the most bytes that a name takes over from the name before.
const maxShared = 127

// Name returns the name of a record.
func (b *Block) Name(i int) string {
	if i == 0 {
		return b.names[:b.table[0].nameEnd]
	}
	return b.names[b.table[i-1].nameEnd:b.table[i].nameEnd]
}

// Body returns the stored form of a record.
func (b *Block) Body(i int) (string, error) {
	text := b.text.Load()
	if text == nil {
		b.bodyMu.Lock()
		defer b.bodyMu.Unlock()
		if text = b.text.Load(); text == nil {
			read, err := b.file.read(b.bodyAt)
			if err != nil {
				return "", err
			}
			text = &read
			b.text.Store(text)
		}
	}
	if i == 0 {
		return (*text)[:b.table[0].bodyEnd], nil
	}
	return (*text)[b.table[i-1].bodyEnd:b.table[i].bodyEnd], nil
}

// Forget lets go of the bodies, which are read again as needed.
func (b *Block) Forget() { b.text.Store(nil) }
