package mirror

import (
	"slices"

	"github.com/depcheck/depcheck/btfscan"
)

// Row is one line of the two layouts side by side.
type Row struct {
	Ours, Theirs Member
	Kind         Kind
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

type rowList []Row

// add leaves out an empty row.
func (r *rowList) add(ours, theirs Member, kind Kind) {
	if ours != (Member{}) || theirs != (Member{}) {
		*r = append(*r, Row{ours, theirs, kind})
	}
}

// rows lists our members in order, with those of the kernel that pair with none in between.
func (c *comparer) rows() []Row {
	var rows rowList
	paired, shown := map[*leaf]bool{}, map[*leaf]bool{}
	for _, p := range c.pairs {
		paired[p.theirs] = true
	}
	rest := slices.DeleteFunc(slices.Clone(c.theirs.leaves), func(k *leaf) bool { return paired[k] })
	catchUp := func(offset btfscan.Bits) {
		for ; len(rest) > 0 && rest[0].start < offset; rest = rest[1:] {
			rows.add(Member{}, holeBefore(rest[0].start, rest[0].hole), Same)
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
		case !shown[k]:
			catchUp(k.start)
			theirs, theirHole, shown[k] = memberOf(k), holeBefore(k.start, k.hole), true
		case k.array && !k.splitAt(p.at):
			theirs = Member{p.at, k.width, "  " + elementAt(k, p.at)}
		}
		rows.add(holeBefore(p.ours.start, p.ours.hole), theirHole, Same)
		rows.add(memberOf(p.ours), theirs, kind)
	}
	catchUp(c.theirs.end)
	rows.add(c.ours.padding(), c.theirs.padding(), c.tail)
	if last := len(rows) - 1; c.tail != Same && last >= 0 {
		rows[last].Kind = max(rows[last].Kind, c.tail)
	}
	return rows
}

func (f *flat) padding() Member { return holeBefore(f.size, f.size-min(f.size, f.end)) }
