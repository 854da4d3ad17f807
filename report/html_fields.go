package report

import (
	"container/list"
	"html/template"
	"strconv"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/diff"
	"github.com/depcheck/depcheck/internal/support/termtext"
)

// maxTableShapes bounds the columns of a table of fields, as for a struct that
// each of a thousand modules defines in its own way.
const maxTableShapes = 100

// htmlFields is the table of fields, values or parameters, with a column for each layout.
type htmlFields struct {
	// Heading names the rows, and Unit what the cells hold.
	Heading, Unit string
	Columns       []*htmlShape
	Omitted       int
	// Typed says that the rows have types, which a narrow column cuts.
	Typed bool
	Rows  []*htmlFieldRow
}

type htmlFieldRow struct {
	Name  string
	Type  template.HTML
	Cells []htmlFieldCell

	parts []*tablePart // by column; nil where the layout lacks it
}

type htmlFieldCell struct {
	// Mark says how it differs from the layout that its column is compared with.
	Mark string
	Text string
	// Detail is its type or size, where that is not the row's.
	Detail string
}

// tablePart is a field, a value or a parameter.
type tablePart struct {
	name   string
	place  string // its offset, value or position
	member btfscan.Member
}

func tableParts(parts diff.Parts) (list []tablePart) {
	for _, p := range parts.Params {
		list = append(list, tablePart{p.Name + "\x00", "#" + strconv.Itoa(p.Position), btfscan.Member{Name: p.Name, Type: p.Type}})
	}
	for _, f := range parts.Fields {
		list = append(list, tablePart{f.Name, diff.Offset(f.Offset), f})
	}
	for _, v := range parts.Values {
		list = append(list, tablePart{v.Name, strconv.FormatInt(v.Value, 10), btfscan.Member{Name: v.Name}})
	}
	return list
}

func newFieldsTable(h *diff.History, shapes []*htmlShape, link htmlLinks) *htmlFields {
	table := &htmlFields{Columns: shapes[:min(len(shapes), maxTableShapes)], Omitted: max(len(shapes)-maxTableShapes, 0)}
	order, rows := list.New(), map[string]*list.Element{}
	start := order.PushBack(nil)
	for column := range table.Columns {
		parts := diff.PartsOf(h.Shapes[column].Definition, h.Target.Path)
		table.name(parts)
		previous := start // a new row goes after the one that it follows in its layout
		for _, part := range tableParts(parts) {
			if rows[part.name] == nil {
				row := &htmlFieldRow{Name: part.member.Name, parts: make([]*tablePart, len(table.Columns))}
				rows[part.name] = order.InsertAfter(row, previous)
			}
			previous = rows[part.name]
			previous.Value.(*htmlFieldRow).parts[column] = &part
		}
	}
	for e := start.Next(); e != nil; e = e.Next() {
		row := e.Value.(*htmlFieldRow)
		row.fill(table.Columns, link)
		table.Rows, table.Typed = append(table.Rows, row), table.Typed || row.Type != ""
	}
	if len(table.Rows) == 0 {
		return nil
	}
	return table
}

func (t *htmlFields) name(parts diff.Parts) {
	switch {
	case len(parts.Params) > 0 && len(parts.Fields) > 0:
		t.Heading, t.Unit = "Argument or field", "positions and byte offsets"
	case t.Heading != "":
	case len(parts.Params) > 0:
		t.Heading, t.Unit = "Parameter", "positions"
	case len(parts.Fields) > 0:
		t.Heading, t.Unit = "Field", "byte offsets"
	case len(parts.Values) > 0:
		t.Heading, t.Unit = "Enumerator", "values"
	}
}

func (r *htmlFieldRow) fill(columns []*htmlShape, link htmlLinks) {
	var first *tablePart
	r.Cells = make([]htmlFieldCell, len(columns))
	for i, part := range r.parts {
		cell := &r.Cells[i]
		if base := columns[i].Against; base != nil && base.index < len(columns) {
			cell.Mark = markOf(r.parts[base.index], part)
		}
		switch {
		case cell.Mark == "removed":
			cell.Text = "removed"
		case part == nil:
			cell.Mark, cell.Text = "absent", "–"
		case first == nil:
			first, cell.Text = part, part.place
			if part.member.Type != nil {
				r.Type = link.code(memberType(part.member))
			}
		default:
			cell.Text, cell.Detail = part.place, partDetail(first, part, cell.Mark == "retyped")
		}
	}
}

func memberType(m btfscan.Member) string {
	if m.BitSize != 0 {
		return m.Type.String() + " :" + strconv.FormatUint(uint64(m.BitSize), 10)
	}
	return m.Type.String()
}

func markOf(old, now *tablePart) string {
	switch {
	case old == nil && now == nil:
		return ""
	case old == nil:
		return "added"
	case now == nil:
		return "removed"
	case otherType(old.member, now.member) || otherSize(old.member, now.member):
		return "retyped"
	case old.place != now.place:
		return "moved"
	}
	return ""
}

func otherType(a, b btfscan.Member) bool {
	return a.Type != nil && b.Type != nil &&
		(a.BitSize != b.BitSize || a.Type.ID() != b.Type.ID() && a.Type.String() != b.Type.String() && !diff.Equivalent(a.Type, b.Type))
}

func otherSize(a, b btfscan.Member) bool {
	return a.Type != nil && b.Type != nil && a.Width() != b.Width()
}

// partDetail gives a part's type if that is not the first's, and its size if it is marked for that alone.
func partDetail(first, part *tablePart, marked bool) string {
	switch {
	case otherType(first.member, part.member):
		return memberType(part.member)
	case !marked:
		return ""
	case part.member.BitSize != 0 || part.member.Type.Underlying().Kind == btfscan.Int && !otherSize(first.member, part.member):
		return memberType(part.member)
	}
	return termtext.Count(int(part.member.Type.Size), "byte")
}
