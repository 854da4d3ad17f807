package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/depcheck/depcheck/corpus"
)

// maxValues bounds how many values aliases may expand to.
const maxValues = 1 << 21

// decoder walks YAML nodes, so that every value keeps its line and its spelling:
// 5.10 stays "5.10". It keeps the first error and then finds everything empty.
type decoder struct {
	*Settings
	err    error
	values int
	bytes  int
}

// document returns the root node, or nil for a file without content.
func document(path string, data []byte) (*yaml.Node, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", path, MaxSize>>20)
	}
	var root *yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := stream.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(path, data, err)
		case len(doc.Content) == 0 || isNull(doc.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here; remove the --- line", path, doc.Line)
		default:
			root = doc.Content[0]
		}
	}
}

func syntaxError(path string, data []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if m := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(message); m != nil {
		path, message = path+":"+m[1], m[2]
	}
	if strings.Contains(message, "UTF-") || strings.Contains(message, "control characters") {
		return fmt.Errorf("%s: %s; save it as UTF-8", path, message)
	}
	if before, _, found := bytes.Cut(data, []byte("\u00a0")); found {
		return fmt.Errorf("%s: not valid YAML: %s; mind the no-break space on line %d", path, message, 1+bytes.Count(before, []byte("\n")))
	}
	return fmt.Errorf("%s: not valid YAML: %s; indent with spaces, and quote a value that starts with >, * or !, as in '>=5.10'", path, message)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (d *decoder) place(n *yaml.Node) string { return fmt.Sprintf("%s:%d", d.Path, n.Line) }

func (d *decoder) failf(n *yaml.Node, format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%s: %s", d.place(n), fmt.Sprintf(format, args...))
	}
}

// check fails at n if err is set.
func (d *decoder) check(n *yaml.Node, err error) {
	if err != nil {
		d.failf(n, "%v", err)
	}
}

// enter follows an alias. It returns nil for a null, and after an error.
func (d *decoder) enter(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if d.values, d.bytes = d.values+1, d.bytes+len(n.Value); d.values > maxValues || d.bytes > 4*MaxSize {
		d.failf(n, "aliases expand past the limit of %d values or %d MiB", maxValues, 4*MaxSize>>20)
	}
	if strings.HasPrefix(n.Tag, "!") && !strings.HasPrefix(n.Tag, "!!") {
		d.failf(n, "quote a value that starts with !, as in '%s'", n.Tag)
	}
	if d.err != nil || isNull(n) {
		return nil
	}
	return n
}

// text returns a value that is not empty, without the space around it.
func (d *decoder) text(n *yaml.Node, what string) string {
	value := d.enter(n)
	switch {
	case value != nil && value.Kind != yaml.ScalarNode:
		d.failf(n, "%s takes a single value, not a list or keys; quote it if it holds \": \" or starts with [ or {", what)
	case value == nil || strings.TrimSpace(value.Value) == "":
		d.failf(n, "%s lacks its value", what)
	default:
		return strings.TrimSpace(value.Value)
	}
	return ""
}

// items returns the entries of a list. Anything else is a list of one.
func (d *decoder) items(n *yaml.Node) []*yaml.Node {
	switch n = d.enter(n); {
	case n == nil:
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

func (d *decoder) texts(n *yaml.Node, what string) []string {
	var texts []string
	for _, item := range d.items(n) {
		texts = append(texts, d.text(item, "an entry of "+what))
	}
	return texts
}

func isMapping(n *yaml.Node) bool {
	return n.Kind == yaml.MappingNode || n.Kind == yaml.AliasNode && n.Alias.Kind == yaml.MappingNode
}

// entries visits a mapping whose keys are the user's own names.
func (d *decoder) entries(n *yaml.Node, what string, visit func(name string, key, value *yaml.Node)) {
	d.walk(n, what, func(name string) string { return name }, visit)
}

func (d *decoder) walk(n *yaml.Node, what string, spell func(string) string, visit func(name string, key, value *yaml.Node)) {
	if n = d.enter(n); n == nil {
		return
	}
	if n.Kind != yaml.MappingNode {
		d.failf(n, "%s takes lines of the form \"key: value\"", what)
	}
	seen := map[string]int{}
	for i := 0; i+1 < len(n.Content) && d.err == nil; i += 2 {
		key := n.Content[i]
		name := spell(d.text(key, "a key of "+what))
		switch line, twice := seen[name]; {
		case twice:
			d.failf(key, "%s is already set on line %d", name, line)
		case key.Tag == "!!merge":
			d.failf(key, "<< is not supported; write the keys out")
		default:
			seen[name] = key.Line
			visit(name, key, n.Content[i+1])
		}
	}
}

// keys says what to do with the value of each key that a mapping may have.
type keys map[string]func(value *yaml.Node)

// spellKey lets neither letter case nor "_" for "-" matter.
func spellKey(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// fields visits a mapping with fixed keys, and fails on any other.
func (d *decoder) fields(n *yaml.Node, what string, known keys) {
	d.walk(n, what, spellKey, func(name string, key, value *yaml.Node) {
		if handle, ok := known[name]; ok {
			handle(value)
			return
		}
		names := slices.Sorted(maps.Keys(known))
		if near := corpus.Nearest(name, names); len(near) > 0 {
			d.failf(key, "unknown key %q in %s; did you mean %s?", key.Value, what, near[0])
		}
		d.failf(key, "unknown key %q in %s; use one of %s", key.Value, what, strings.Join(names, ", "))
	})
}

// into returns a handler that stores a text.
func (d *decoder) into(text *string, what string) func(*yaml.Node) {
	return func(n *yaml.Node) { *text = d.text(n, what) }
}

// each returns a handler that visits the entries of a list.
func (d *decoder) each(visit func(*yaml.Node)) func(*yaml.Node) {
	return func(n *yaml.Node) {
		for _, item := range d.items(n) {
			if d.err == nil {
				visit(item)
			}
		}
	}
}
