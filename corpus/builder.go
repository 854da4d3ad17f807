package corpus

import (
	"context"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/depcheck/depcheck/btfscan"
)

// builder gathers kernels for a corpus file. It keeps each distinct type once,
// as a shape, and nothing of the files that the kernels came from.
type builder struct {
	// kernels are numbered in the order added; one that was replaced or removed is nil.
	kernels []*heldKernel
	records map[string]*heldRecord
	// nodes and typeNodes find a type that is already held: by its stored form, and by its ID.
	nodes       map[nodeHash]*node
	typeNodes   map[ownedType]*node
	shapes      map[string]string
	moduleLists map[string]*[]string
}

type heldRecord struct {
	name    string
	entries []*heldEntry
	nodes   []*node
}

type heldEntry struct {
	entryKey
	holders []span
}

// span is a run of kernel numbers, from included and to not.
type span struct{ from, to int32 }

// entryKey is a definition in a form that == compares.
type entryKey struct {
	kind        Kind
	flags       Flags
	copies      int32
	typ, record *node
	text        string
	modules     *[]string
}

// node is a type as stored.
type node struct {
	shape string
	refs  []*node
	hash  nodeHash
	// Set while writing: the first slot that needs the node, and its position in its record.
	firstSlot, position int32
}

// nodeHash covers a node's record, shape and refs.
type nodeHash uint64

type ownedType struct {
	owner *heldRecord
	id    btfscan.ID
}

func newBuilder() *builder {
	return &builder{
		records: map[string]*heldRecord{}, nodes: map[nodeHash]*node{}, typeNodes: map[ownedType]*node{},
		shapes: map[string]string{}, moduleLists: map[string]*[]string{},
	}
}

func (b *builder) record(name string) *heldRecord {
	r := b.records[name]
	if r == nil {
		r = &heldRecord{name: strings.Clone(name)}
		b.records[r.name] = r
	}
	return r
}

func (b *builder) node(r *heldRecord, shape string, refs []*node) *node {
	var scratch [512]byte
	content := encoder(scratch[:0])
	content.string(r.name)
	content.bytes(shape)
	for _, ref := range refs {
		content.uint(uint64(ref.hash))
	}
	hash := nodeHash(xxhash.Sum64(content))
	n := b.nodes[hash]
	if n == nil {
		if b.shapes[shape] == "" {
			shape = strings.Clone(shape)
			b.shapes[shape] = shape
		}
		n = &node{shape: b.shapes[shape], refs: refs, hash: hash}
		b.nodes[hash] = n
		r.nodes = append(r.nodes, n)
	}
	return n
}

func (b *builder) nodeOfType(r *heldRecord, t *btfscan.Type) *node {
	if t == nil {
		return nil
	}
	n := b.typeNodes[ownedType{r, t.ID()}]
	if n == nil {
		shape, types := encodeShape(r.name, t)
		refs := make([]*node, len(types))
		for i, ref := range types {
			refs[i] = b.nodeOfType(b.record(ref.Name), ref)
		}
		n = b.node(r, shape, refs)
		b.typeNodes[ownedType{r, t.ID()}] = n
	}
	return n
}

// entry finds or makes the entry for a definition whose types are typ and record.
func (b *builder) entry(r *heldRecord, kind Kind, d *Definition, typ, record *node) *heldEntry {
	joined := strings.Join(d.Modules, "\x00")
	if b.moduleLists[joined] == nil {
		joined = strings.Clone(joined)
		list := strings.Split(joined, "\x00")
		b.moduleLists[joined] = &list
	}
	key := entryKey{kind, d.Flags, int32(d.Copies), typ, record, d.Text, b.moduleLists[joined]}
	// The newest entries are the likeliest to fit the next kernel.
	for _, e := range slices.Backward(r.entries) {
		if e.entryKey == key {
			return e
		}
	}
	key.text = strings.Clone(key.text)
	r.entries = append(r.entries, &heldEntry{entryKey: key})
	return r.entries[len(r.entries)-1]
}

func (e *heldEntry) hold(number int) {
	if n := len(e.holders); n > 0 && e.holders[n-1].to == int32(number) {
		e.holders[n-1].to++
	} else {
		e.holders = append(e.holders, span{int32(number), int32(number) + 1})
	}
}

// heldKernel is a kernel without its store.
type heldKernel struct {
	Kernel
	modules Modules
}

// wants reports whether the builder lacks k's build, or holds it with less or with rebuilt modules.
func (b *builder) wants(k *Kernel) bool {
	return !slices.ContainsFunc(b.kernels, func(held *heldKernel) bool {
		if held == nil || held.build() != k.build() {
			return false
		}
		order := compareWealth(k.Knows, k.Modules(), held.Knows, held.modules)
		return order < 0 || order == 0 && k.Modules() == held.modules
	})
}

// admit numbers a kernel, in place of any other copy of its build.
func (b *builder) admit(k *Kernel) int {
	b.drop(k)
	held := &heldKernel{*k, k.Modules()}
	held.store, held.Release = nil, strings.Clone(k.Release)
	b.kernels = append(b.kernels, held)
	return len(b.kernels) - 1
}

func (b *builder) drop(k *Kernel) {
	for i, held := range b.kernels {
		if held != nil && held.build() == k.build() {
			b.kernels[i] = nil
		}
	}
}

// addLoose adds a kernel that was read from its own files.
func (b *builder) addLoose(ctx context.Context, k *Kernel, l *loose) error {
	all, err := l.everything(ctx)
	if err != nil {
		return err
	}
	number := b.admit(k)
	for s, defs := range all {
		r := b.record(s.Name)
		for _, d := range defs {
			b.entry(r, s.Kind, d, b.nodeOfType(r, d.Type), b.nodeOfType(r, d.Record)).hold(number)
		}
	}
	return nil
}

// addFile adds these kernels of a corpus file, copying shapes without building any type.
func (b *builder) addFile(ctx context.Context, f *file, kernels []*Kernel) error {
	c := copier{builder: b, copied: map[*storedType]*node{}}
	type pending struct {
		entry *heldEntry
		slots slotSet
	}
	var entries []pending
	err := f.eachRecord(ctx, func(r *record) error {
		for i := range r.entries {
			e, err := c.entry(r, &r.entries[i].storedEntry)
			if err != nil {
				return err
			}
			entries = append(entries, pending{e, r.entries[i].slots})
		}
		return nil
	})
	if err != nil {
		return err // no kernel has been admitted, so nothing of f will be written
	}
	numbers := slices.Repeat([]int{-1}, len(f.kernels))
	for _, k := range kernels {
		numbers[k.slot] = b.admit(k)
	}
	for _, p := range entries {
		p.slots.runs(len(numbers), func(from, to int) {
			for _, number := range numbers[from:to] {
				if number >= 0 {
					p.entry.hold(number)
				}
			}
		})
	}
	return nil
}

type copier struct {
	*builder
	copied map[*storedType]*node
}

func (c copier) entry(r *record, e *storedEntry) (*heldEntry, error) {
	var typ, record *node
	d, err := r.facts(e)
	if err == nil && e.typ != 0 {
		typ, err = c.copy(r, e.typ-1, 0)
	}
	if err == nil && e.record != 0 {
		record, err = c.copy(r, e.record-1, 0)
	}
	if err != nil {
		return nil, err
	}
	return c.builder.entry(c.record(r.name), e.kind, &d, typ, record), nil
}

func (c copier) copy(r *record, i, depth int) (*node, error) {
	s, err := r.storedAt(i, depth)
	if err != nil || c.copied[s] != nil {
		return c.copied[s], err
	}
	records, _, err := r.referents(s)
	if err != nil {
		return nil, err
	}
	refs := make([]*node, len(records))
	for j, other := range records {
		if refs[j], err = c.copy(other, int(s.choices[j]), depth+1); err != nil {
			return nil, err
		}
	}
	n := c.node(c.record(r.name), s.shape, refs)
	c.copied[s] = n
	return n, nil
}
