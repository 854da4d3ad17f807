package corpus

import (
	"context"
	"slices"

	"github.com/depcheck/depcheck/internal/store"
)

// addFile adds these kernels of a corpus file, copying shapes without building any type.
func (b *builder) addFile(ctx context.Context, f *file, kernels []*Kernel) error {
	c := copier{builder: b, copied: map[*storedType]*node{}}
	type pending struct {
		entry *heldEntry
		slots store.SlotSet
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
		p.slots.Runs(len(numbers), func(from, to int) {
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
	d, err := r.untyped(e)
	if err == nil && e.typ != 0 {
		typ, err = c.copy(r, e.typ-1, 0)
	}
	if err == nil && e.record != 0 {
		record, err = c.copy(r, e.record-1, 0)
	}
	if err != nil {
		return nil, err
	}
	return c.builder.entry(c.record(r.name), keyOf(e.kind, &d, typ, record), d.Modules), nil
}

func (c copier) copy(r *record, i int32, depth int) (*node, error) {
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
		if refs[j], err = c.copy(other, s.choices[j], depth+1); err != nil {
			return nil, err
		}
	}
	n := c.node(c.record(r.name), s.shape, refs)
	c.copied[s] = n
	return n, nil
}
