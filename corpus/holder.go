package corpus

import (
	"iter"

	"github.com/depcheck/depcheck/btfscan"
)

// holder is one source of definitions within vmlinux or within one module. It
// must be safe for concurrent use, and should do no work until it is asked.
type holder interface {
	// define returns the definitions of a symbol, with Modules left unset.
	define(Symbol) []Definition
	// symbols yields every symbol of these kinds that define knows; it may repeat one.
	symbols(Kinds) iter.Seq[Symbol]
}

// typeHolder offers what a table declares as it stands.
type typeHolder struct{ table *btfscan.Table }

const typeKinds = Kinds(1<<Struct | 1<<Union | 1<<Enum | 1<<Enumerator | 1<<Typedef | 1<<Func | 1<<Var)

var kindOfType = [...]Kind{
	btfscan.Struct: Struct, btfscan.Union: Union, btfscan.Enum: Enum,
	btfscan.Typedef: Typedef, btfscan.Func: Func, btfscan.Var: Var,
}

func kindOf(d btfscan.Decl) Kind {
	if d.Enumerator {
		return Enumerator
	}
	return kindOfType[d.Kind]
}

func (h typeHolder) define(s Symbol) []Definition {
	if !typeKinds.Has(s.Kind) {
		return nil
	}
	var defs []Definition
	for _, d := range h.table.Lookup(s.Name) {
		if kindOf(d) == s.Kind {
			defs = append(defs, Definition{Type: d.Type()})
		}
	}
	return defs
}

func (h typeHolder) symbols(kinds Kinds) iter.Seq[Symbol] {
	return func(yield func(Symbol) bool) {
		if kinds&typeKinds == 0 {
			return
		}
		for d := range h.table.All() {
			if kind := kindOf(d); kinds.Has(kind) && !yield(Symbol{kind, d.Name}) {
				return
			}
		}
	}
}
