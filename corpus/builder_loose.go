package corpus

import (
	"context"

	"github.com/depcheck/depcheck/internal/symbol"
)

// gathered is one of a kernel's definitions, in a list, while more modules may yet join it.
type gathered struct {
	entryKey
	holders []string
	next    *gathered
}

type symbolDefinition struct {
	Symbol
	Definition
}

// addLoose adds a kernel that was read from its own files. It lets go of each
// module as it is done with it, so the kernel cannot be asked afterwards.
func (b *builder) addLoose(ctx context.Context, k *Kernel, l *loose) error {
	m, err := l.openModules()
	if err != nil {
		return err
	}
	units := append([]unit{l.vmlinux}, m.units...)
	clear(m.units)
	// One goroutine builds the types, while this one stores them.
	built := make(chan []symbolDefinition, 64)
	go func() {
		defer close(built)
		for i := 0; i < len(units) && ctx.Err() == nil; i++ {
			list := units[i].everything()
			units[i].holders = nil
			built <- list
		}
	}()
	var touched []*heldRecord
	next := 0
	for list := range built {
		for i := range list {
			r := b.record(list[i].Name)
			if r.gathered == nil {
				touched = append(touched, r)
			}
			b.gather(r, units[next], &list[i])
		}
		next++
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	number := b.admit(k)
	for _, r := range touched {
		for ; r.gathered != nil; r.gathered = r.gathered.next {
			b.entry(r, r.gathered.entryKey, r.gathered.holders).hold(number)
		}
	}
	return nil
}

// gather does for a stored definition what [unit.define] does for a built one.
func (b *builder) gather(r *heldRecord, u unit, d *symbolDefinition) {
	key := keyOf(d.Kind, &d.Definition, b.nodeOfType(r, d.Type), b.nodeOfType(r, d.Record))
	for known := r.gathered; known != nil; known = known.next {
		if known.entryKey == key && u.joins(&known.holders, d.Kind) {
			return
		}
	}
	r.gathered = &gathered{key, []string{u.name}, r.gathered}
}

// everything lists all the unit's definitions.
func (u unit) everything() (list []symbolDefinition) {
	for _, h := range u.holders {
		seen := map[Symbol]bool{}
		for s := range h.symbols(symbol.AllKinds) {
			if seen[s] {
				continue
			}
			seen[s] = true
			for _, d := range h.define(s) {
				list = append(list, symbolDefinition{s, d})
			}
		}
	}
	return list
}
