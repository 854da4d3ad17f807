package diff

import (
	"slices"
	"strconv"
	"strings"

	"github.com/depcheck/depcheck/btfscan"
)

// Summary is one cause with what follows from it.
type Summary struct {
	// Impact is the worst of Changes.
	Impact Impact
	// Text is a plain sentence, such as "lock shrank by 8 bytes: 2 fields moved".
	Text string
	// Changes are the cause and the moves that follow from it.
	Changes []Change
	// Inside is what changed within the field that Text is about. Each type's
	// inside is given once; for its other holders Text refers to the first.
	Inside []Summary
}

// Fold condenses the changes of one step for people: it gives each cause once,
// and counts the fields and values that merely moved because of it.
func Fold(changes []Change) []Summary {
	var all []Summary
	for len(changes) > 0 {
		n := 1
		for n < len(changes) && changes[n].Namesake == changes[0].Namesake {
			n++
		}
		var f folder
		summaries := f.level(changes[:n], nil)
		for i := 0; i < len(summaries) && changes[0].Namesake != ""; i++ {
			summaries[i].Text = "in " + changes[0].Namesake + ": " + summaries[i].Text
		}
		all, changes = append(all, summaries...), changes[n:]
	}
	return all
}

// folder remembers which field first showed the inside of each pair of types.
type folder struct{ shown map[pair]string }

// topic gathers what is said in one sentence.
type topic struct {
	heads  []Change // one change, or a run of like ones
	moved  []Change // what follows from them
	holder *holder
	inside []Change
}

// level folds the changes that lie within a holder, or within the symbol for nil.
func (f *folder) level(changes []Change, in *holder) []Summary {
	g := grouping{byPath: map[string]*topic{}}
	var followers []Change
	for _, c := range changes {
		switch {
		case c.inside != in:
			g.addInside(c, in)
		case c.Kind == FieldOffset && c.Cause != "":
			followers = append(followers, c)
			g.last = nil
		default:
			g.addHead(c)
		}
	}
	var strays *topic // moves whose cause is not among the changes
	for _, c := range followers {
		if t := g.byPath[c.Cause]; t != nil {
			t.moved = append(t.moved, c)
			continue
		}
		if strays == nil {
			strays = g.start()
		}
		strays.heads = append(strays.heads, c)
	}
	summaries := make([]Summary, len(g.topics))
	for i, t := range g.topics {
		summaries[i] = f.summarise(t)
	}
	return summaries
}

// grouping sorts the changes of one level into topics.
type grouping struct {
	topics []*topic
	byPath map[string]*topic
	last   *topic // the topic that the next change may continue
	words  *topic // fields that follow the word size
}

func (g *grouping) start() *topic {
	g.topics = append(g.topics, &topic{})
	return g.topics[len(g.topics)-1]
}

func (g *grouping) addHead(c Change) {
	t := g.last
	switch {
	case c.Note == followsWord && c.Path != "":
		if g.words == nil {
			g.words = g.start()
		}
		t = g.words
	case t == nil || t.holder != nil || !continues(t.heads[len(t.heads)-1], c):
		t = g.start()
	}
	t.heads = append(t.heads, c)
	g.last = t
	if g.byPath[c.Path] == nil || c.Kind == Size || c.Kind == FieldType {
		g.byPath[c.Path] = t
	}
}

func (g *grouping) addInside(c Change, in *holder) {
	h := c.inside
	for h.outer != in {
		h = h.outer
	}
	t := g.byPath[h.path]
	if t == nil || t.holder == nil && (len(t.heads) > 1 || t.heads[0].Kind == FieldOffset) {
		t = g.start()
		g.byPath[h.path] = t
	}
	t.holder, t.inside = h, append(t.inside, c)
	g.last = nil
}

// continues reports whether two changes in a row can share a sentence.
func continues(a, b Change) bool {
	if a.Kind != b.Kind || a.Impact != b.Impact {
		return false
	}
	switch a.Kind {
	case FieldAdded, FieldRemoved, ValueAdded, ValueRemoved:
		return a.Note == b.Note
	case FieldOffset, ValueChanged, ParamMoved:
		return a.delta == b.delta && a.Path != ""
	case FieldType:
		return a.Old == b.Old && a.New == b.New && a.Note == b.Note
	default:
		return false
	}
}

func (f *folder) summarise(t *topic) Summary {
	s := Summary{Changes: slices.Concat(t.heads, t.moved)}
	s.Impact = Worst(s.Changes)
	switch len(t.heads) {
	case 0:
		s.Text, s.Impact = t.holder.path+" ("+t.holder.typeName+") changed inside", max(s.Impact, Worst(t.inside))
	case 1:
		s.Text = t.heads[0].String()
	default:
		s.Text = runText(t.heads)
	}
	if len(t.moved) == 1 {
		s.Text += ": " + t.moved[0].String()
	} else if len(t.moved) > 1 {
		s.Text += ": " + strconv.Itoa(len(t.moved)) + " fields moved"
	}
	if t.holder == nil {
		return s
	}
	if first, ok := f.shown[t.holder.types]; ok {
		s.Text += "; inside as " + first
	} else {
		put(&f.shown, t.holder.types, t.holder.path)
		s.Inside = f.level(t.inside, t.holder)
	}
	return s
}

// String words the change, such as "port: u8 became u32".
func (c Change) String() string {
	text := c.sentence()
	if c.Note != "" {
		text += " (" + c.Note + ")"
	}
	return text
}

func (c Change) sentence() string {
	switch c.Kind {
	case Added, Removed:
		if value := c.Old + c.New; value != "" {
			return c.Kind.String() + " (" + value + ")"
		}
		return c.Kind.String()
	case Size:
		if c.Path == "" {
			return "size went from " + c.Old + " to " + c.New + " bytes"
		}
		return c.Path + " (" + c.held + ") " + signedAmount(c.delta, "grew by ", "shrank by ")
	case Module:
		return "moved from " + c.Old + " to " + c.New
	case Attach:
		return "was: " + c.Old + "; now: " + c.New
	case FieldAdded, ParamAdded:
		return "added " + declare(c.Path, c.New)
	case FieldRemoved, ParamRemoved:
		return "removed " + declare(c.Path, c.Old)
	case ValueAdded:
		return "added " + c.Path + " = " + c.New
	case ValueRemoved:
		return "removed " + c.Path + " = " + c.Old
	case FieldRenamed, ParamRenamed:
		return c.Path + " was renamed " + c.New
	case FieldOffset:
		return c.Path + " moved from byte " + c.Old + " to " + c.New
	case ParamMoved:
		return c.Path + " moved from argument " + c.Old + " to " + c.New
	case ReturnType:
		return "result: " + c.Old + " became " + c.New
	default:
		return strings.TrimPrefix(c.Path+": ", ": ") + c.Old + " became " + c.New
	}
}

// declare puts a name to a type that is already spelt.
func declare(name, typeName string) string {
	if name == typeName {
		return name
	}
	return name + ": " + typeName
}

// runText words several like changes.
func runText(run []Change) string {
	first, n := run[0], strconv.Itoa(len(run))
	var text string
	switch first.Kind {
	case Size:
		return n + " pointers and longs follow the word size"
	case FieldAdded, ValueAdded:
		text = "added " + paths(run)
	case FieldRemoved, ValueRemoved:
		text = "removed " + paths(run)
	case FieldType:
		text = paths(run) + ": " + first.Old + " became " + first.New
	case ValueChanged:
		text = span(run, "values") + " went " + direction(first.delta, "up by ", "down by ")
	case ParamMoved:
		text = paths(run) + " moved " + direction(first.delta, "right by ", "left by ")
	default:
		text = span(run, "fields") + " moved"
		if !slices.ContainsFunc(run, func(c Change) bool { return c.delta != first.delta }) {
			text += " " + signedAmount(first.delta, "up by ", "down by ")
		}
	}
	if first.Note != "" {
		text += " (" + first.Note + ")"
	}
	return text
}

// paths names every change of a run, but only the first few of many harmless ones.
func paths(run []Change) string {
	const most = 8
	names := make([]string, len(run))
	for i, c := range run {
		names[i] = c.Path
	}
	if len(names) > most && run[0].Impact == Benign {
		return strings.Join(names[:most-2], ", ") + " and " + strconv.Itoa(len(names)-most+2) + " more"
	}
	return strings.Join(names, ", ")
}

// span names a short run in full, and a long one by its ends.
func span(run []Change, plural string) string {
	if len(run) <= 3 {
		return paths(run)
	}
	return strconv.Itoa(len(run)) + " " + plural + ", " + run[0].Path + " to " + run[len(run)-1].Path + ","
}

func direction(delta int64, up, down string) string {
	if delta < 0 {
		return down + strconv.FormatUint(uint64(-delta), 10)
	}
	return up + strconv.FormatInt(delta, 10)
}

func signedAmount(bits int64, up, down string) string {
	if bits < 0 {
		return down + amount(btfscan.Bits(-bits))
	}
	return up + amount(btfscan.Bits(bits))
}

// amount words a number of bits, as bytes if they are whole.
func amount(n btfscan.Bits) string {
	count, unit := uint64(n), " bit"
	if n%8 == 0 {
		count, unit = uint64(n.Bytes()), " byte"
	}
	if count != 1 {
		unit += "s"
	}
	return strconv.FormatUint(count, 10) + unit
}
