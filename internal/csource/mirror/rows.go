package mirror

import (
	"slices"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
)

// Row is one line of the two layouts side by side.
type Row struct {
	Ours, Theirs Member
	Kind         Kind
	// First marks the first divergence.
	First bool
}

// Member is a member or a hole. It is zero where a side has nothing to show.
type Member struct {
	Offset, Width btfscan.Bits
	Text          string
}

func memberOf(l *leaf) Member { return Member{l.start, l.end - l.start, declare(l)} }

func holeBefore(offset, width btfscan.Bits) Member {
	if width == 0 {
		return Member{}
	}
	return Member{offset - width, width, "(hole of " + amount(width) + ")"}
}

type rowList struct {
	rows []Row
	// blockEnd is where the last of the kernel's structs that took one row ends.
	blockEnd btfscan.Bits
}

// add leaves out an empty row.
func (r *rowList) add(ours, theirs Member, kind Kind) {
	if ours != (Member{}) || theirs != (Member{}) {
		r.rows = append(r.rows, Row{Ours: ours, Theirs: theirs, Kind: kind})
	}
}

// theirHole leaves out the padding that such a struct ends in.
func (r *rowList) theirHole(offset, width btfscan.Bits) Member {
	if offset >= r.blockEnd {
		width = min(width, offset-r.blockEnd)
	}
	return holeBefore(offset, width)
}

// rows lists our members in order, with those of the kernel that pair with none in between.
func (c *comparer) rows() []Row {
	var rows rowList
	paired, shown := map[*leaf]bool{}, map[*leaf]bool{}
	for _, p := range c.pairs {
		if paired[p.theirs] = true; p.block != nil {
			for _, k := range c.theirs.overlapping(p.block.span) {
				paired[k] = paired[k] || strings.HasPrefix(k.path, p.block.path)
			}
		}
	}
	rest := slices.DeleteFunc(slices.Clone(c.theirs.leaves), func(k *leaf) bool { return paired[k] })
	catchUp := func(offset btfscan.Bits) {
		for ; len(rest) > 0 && rest[0].start < offset; rest = rest[1:] {
			rows.add(Member{}, rows.theirHole(rest[0].start, rest[0].hole), Same)
			rows.add(Member{}, memberOf(rest[0]), c.unread[rest[0]])
		}
	}
	for _, p := range c.pairs {
		var theirs, theirHole Member
		kind := max(p.kind, c.unread[p.theirs])
		if p.moved() {
			kind = max(kind, Offset)
		}
		switch k := p.theirs; {
		case k == nil:
			catchUp(p.ours.start)
		case p.block != nil:
			catchUp(p.block.start)
			theirs, theirHole = memberOf(p.block), rows.theirHole(k.start, k.hole)
			rows.blockEnd = p.block.end
		case !shown[k]:
			catchUp(k.start)
			theirs, theirHole, shown[k] = memberOf(k), rows.theirHole(k.start, k.hole), true
		case k.array && !k.splitAt(p.at):
			theirs = Member{p.at, k.width, "  " + elementAt(k, p.at)}
		}
		rows.add(holeBefore(p.ours.start, p.ours.hole), theirHole, Same)
		rows.add(memberOf(p.ours), theirs, kind)
	}
	catchUp(c.theirs.end)
	rows.add(holeBefore(c.ours.size, c.ours.padding()), rows.theirHole(c.theirs.size, c.theirs.padding()), c.tail)
	if last := len(rows.rows) - 1; last >= 0 {
		rows.rows[last].Kind = max(rows.rows[last].Kind, c.tail)
	}
	markFirst(rows.rows)
	return rows.rows
}

func (f *flat) padding() btfscan.Bits { return f.size - min(f.size, f.end) }

// Layout sets a mirror beside the kernel's struct, where the two differ.
type Layout struct {
	// Object and Program are those of the mirror's results.
	Object, Program string
	// Kernels are those on which the comparison comes out like this.
	Kernels []*corpus.Kernel
	// Ours and Theirs name the two types.
	Ours, Theirs         string
	OursSize, TheirsSize btfscan.Bytes
	Rows                 []Row
}

// Differs reports whether the two sides of a row do not agree.
func (r Row) Differs() bool { return r.Kind != Same }

// markFirst marks the first row that gives wrong data, or else the first that differs.
func markFirst(rows []Row) {
	first := slices.IndexFunc(rows, func(r Row) bool { return r.Kind.Misreads() })
	if first < 0 {
		first = slices.IndexFunc(rows, Row.Differs)
	}
	if first >= 0 {
		rows[first].First = true
	}
}
