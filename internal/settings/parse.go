package settings

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/depcheck/depcheck/check"
	"github.com/depcheck/depcheck/corpus"
)

// Parse reads the content of the settings file at path.
func Parse(path string, data []byte) (*Settings, error) {
	root, err := document(path, data)
	if err != nil {
		return nil, err
	}
	d := decoder{Settings: &Settings{Path: path}}
	if root != nil {
		d.version(root)
		d.top(root)
	}
	if d.err != nil {
		return nil, d.err
	}
	return d.Settings, nil
}

// version is read first, since a later format may have other keys.
func (d *decoder) version(root *yaml.Node) {
	d.walk(root, "the file", spellKey, func(name string, _, value *yaml.Node) {
		if name != "version" {
			return
		}
		text := d.text(value, name)
		if n, err := strconv.Atoi(strings.TrimSuffix(text, ".0")); err != nil || n < 1 {
			d.failf(value, "version is that of the file's format, %d, not %q; kernel versions go under kernels", Version, text)
		} else if n > Version {
			d.failf(value, "the file's format is version %d, and this depcheck reads up to %d; upgrade it", n, Version)
		}
	})
}

func (d *decoder) top(root *yaml.Node) {
	var cflags []string
	d.fields(root, "the file", keys{
		"version":  func(*yaml.Node) {},
		"kernels":  d.each(d.kernel),
		"corpus":   func(n *yaml.Node) { d.Corpus = d.resolve(d.text(n, "corpus")) },
		"sets":     d.sets,
		"objects":  d.each(func(n *yaml.Node) { d.Objects = append(d.Objects, Located{d.text(n, "an object"), n.Line}) }),
		"arch":     d.arch,
		"attach":   d.attach,
		"rodata":   d.rodata,
		"require":  d.each(d.requirement),
		"mirrors":  d.each(d.mirror),
		"cflags":   func(n *yaml.Node) { cflags = d.flags(n) },
		"fail-on":  d.failOn,
		"baseline": func(n *yaml.Node) { d.Baseline = d.resolve(d.text(n, "baseline")) },
		"groups":   d.each(d.group),
		"ignore":   d.each(d.ignore),
	})
	for i := range d.Mirrors {
		d.Mirrors[i].Compiler = slices.Concat(cflags, d.Mirrors[i].Compiler)
	}
}

func (d *decoder) kernel(n *yaml.Node) {
	if entry := d.text(n, "an entry of kernels"); entry != "" {
		d.Kernels = append(d.Kernels, d.kernelSpecs(entry)...)
	}
}

func (d *decoder) sets(n *yaml.Node) {
	d.Sets = corpus.NamedSets{}
	d.entries(n, "sets", func(name string, key, value *yaml.Node) {
		for _, item := range d.items(value) {
			text := d.text(item, "a symbol of set "+name)
			_, err := corpus.ParseQuery(text)
			d.check(item, err)
			d.Sets[name] = append(d.Sets[name], text)
		}
		if len(d.Sets[name]) == 0 {
			d.failf(key, "set %s names no symbol", name)
		}
	})
}

func (d *decoder) arch(n *yaml.Node) {
	var err error
	d.Options.Arch, err = ParseArch(d.text(n, "arch"))
	d.check(n, err)
}

// ParseArch reads the name of an architecture, or any synonym.
func ParseArch(text string) (string, error) {
	if arch := corpus.CanonicalArch(text); arch != "" {
		return arch, nil
	}
	return "", fmt.Errorf("no architecture %q; use one such as x86_64, arm64, ppc64le, riscv64 or s390x", text)
}

func (d *decoder) failOn(n *yaml.Node) {
	var err error
	d.FailOn, err = ParseFailOn(d.text(n, "fail-on"))
	d.check(n, err)
}

// ParseFailOn reads the mildest verdict that is to fail a run.
func ParseFailOn(text string) (check.Verdict, error) {
	var v check.Verdict
	if err := v.UnmarshalText([]byte(text)); err != nil || v == check.OK {
		return v, fmt.Errorf("cannot fail on %q; use warn, unknown, misread or fail", text)
	}
	return v, nil
}

func (d *decoder) attach(n *yaml.Node) {
	d.Options.Attach = map[string][]string{}
	d.entries(n, "attach", func(program string, key, value *yaml.Node) {
		if isNull(value) {
			d.failf(key, "attach gives %s no target; write [] if it is loaded but never attached", program)
		}
		d.Options.Attach[program] = append([]string{}, d.texts(value, "attach")...)
	})
}

func (d *decoder) rodata(n *yaml.Node) {
	d.Options.Set = map[string]string{}
	d.entries(n, "rodata", func(name string, _, value *yaml.Node) {
		if value.Kind == yaml.ScalarNode && !isNull(value) && d.enter(value) != nil {
			d.Options.Set[name] = value.Value // text may be empty, or end in a space
		} else {
			d.Options.Set[name] = d.text(value, name)
		}
	})
}

func (d *decoder) requirement(n *yaml.Node) {
	var text string
	if isMapping(n) {
		text = d.spellRequirement(n)
	} else {
		text = d.text(n, "a requirement")
	}
	r, err := check.ParseRequirement(text)
	d.check(n, err)
	r.File, r.Line = d.Path, n.Line
	d.Requirements = append(d.Requirements, r)
}

// spellRequirement turns the keys of a requirement into its text.
func (d *decoder) spellRequirement(n *yaml.Node) string {
	var symbol, typ, clauses string
	known := keys{"symbol": d.into(&symbol, "symbol"), "type": d.into(&typ, "type")}
	for _, clause := range []string{"size", "offset", "bit_size", "bit_offset", "arg", "value"} {
		known[spellKey(clause)] = func(n *yaml.Node) {
			value := d.text(n, clause)
			if strings.ContainsAny(value, " ,=") && !strings.HasPrefix(value, `"`) {
				value = `"` + value + `"`
			}
			clauses += " " + clause + "=" + value
		}
	}
	if d.fields(n, "a requirement", known); symbol == "" {
		d.failf(n, "a requirement lacks its symbol")
	}
	return strings.TrimSuffix(symbol+"="+typ, "=") + clauses
}

func (d *decoder) mirror(n *yaml.Node) {
	var m check.Mirror
	var text string
	if isMapping(n) {
		d.fields(n, "a mirror", keys{
			"file": d.into(&m.File, "file"), "ours": d.into(&m.Ours, "ours"), "theirs": d.into(&m.Theirs, "theirs"),
			"cflags": func(n *yaml.Node) { m.Compiler = d.flags(n) },
		})
		if m.Theirs = cmp.Or(m.Theirs, m.Ours); m.File == "" || m.Ours == "" {
			d.failf(n, "a mirror takes file and ours, and theirs unless the kernel's struct has the same name")
		}
		text = m.String()
	} else {
		text = d.text(n, "a mirror")
	}
	parsed, err := check.ParseMirror(text)
	d.check(n, err)
	parsed.File, parsed.Compiler, parsed.Dir = d.resolve(parsed.File), m.Compiler, d.Dir()
	d.Mirrors = append(d.Mirrors, parsed)
}

func (d *decoder) flags(n *yaml.Node) []string {
	var flags []string
	for _, item := range d.items(n) {
		words, err := SplitWords(d.text(item, "an entry of cflags"))
		d.check(item, err)
		flags = append(flags, words...)
	}
	return flags
}

// SplitWords splits a command line at the spaces outside quotes. It expands nothing.
func SplitWords(line string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote rune
	open := false
	for _, r := range line + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, open = r, true
		case quote != 0 || !strings.ContainsRune(" \t\r\n", r):
			word.WriteRune(r)
			open = true
		case open:
			words, open = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("a quote is not closed in %s", line)
	}
	return words, nil
}

func (d *decoder) group(n *yaml.Node) {
	g := check.Group{Place: d.place(n)}
	d.fields(n, "a group", keys{
		"name": d.into(&g.Name, "name"), "object": d.into(&g.Object, "object"),
		"any": d.each(func(n *yaml.Node) {
			if g.Any = append(g.Any, d.texts(n, "any")); len(g.Any[len(g.Any)-1]) == 0 {
				d.failf(n, "an alternative is empty")
			}
		}),
	})
	if len(g.Any) < 2 {
		d.failf(n, "a group takes two alternatives or more, as in \"any: [fentry_open, kprobe_open]\"")
		return
	}
	g.Name = cmp.Or(g.Name, strings.Join(g.Any[0], "+"))
	d.Groups = append(d.Groups, g)
}

func (d *decoder) ignore(n *yaml.Node) {
	ig := check.Ignore{Place: d.place(n)}
	d.fields(n, "an ignore", keys{
		"rule":    func(n *yaml.Node) { ig.Rule = d.rule(n) },
		"symbol":  d.into(&ig.Symbol, "symbol"),
		"program": d.into(&ig.Program, "program"),
		"object":  d.into(&ig.Object, "object"),
		"kernels": func(n *yaml.Node) { ig.Kernels = d.selectors(n) },
		"reason":  d.into(&ig.Reason, "reason"),
		"expires": func(n *yaml.Node) { ig.Expires = d.date(n) },
	})
	switch {
	case ig.Reason == "":
		d.failf(n, "an ignore takes a reason")
	case ig.Rule+ig.Symbol+ig.Program+ig.Object == "" && ig.Kernels == nil:
		d.failf(n, "this would ignore everything; give a rule, symbol, program, object or kernels")
	}
	ig.Reason = strings.Join(strings.Fields(ig.Reason), " ")
	d.Ignores = append(d.Ignores, ig)
}

func (d *decoder) rule(n *yaml.Node) string {
	pattern := spellKey(d.text(n, "rule"))
	var ids []string
	for _, r := range check.Rules() {
		if ok, _ := path.Match(pattern, string(r.ID)); ok {
			return pattern
		}
		ids = append(ids, string(r.ID))
	}
	if near := corpus.Nearest(pattern, ids); len(near) > 0 {
		d.failf(n, "no rule %q; did you mean %s?", pattern, near[0])
	}
	d.failf(n, "no rule %q; 'depcheck check --list-rules' lists them", pattern)
	return ""
}

func (d *decoder) selectors(n *yaml.Node) func(*corpus.Kernel) bool {
	var selectors []*corpus.Selector
	for _, item := range d.items(n) {
		s, err := corpus.ParseSelector(d.text(item, "an entry of kernels"))
		d.check(item, err)
		selectors = append(selectors, s)
	}
	if len(selectors) == 0 {
		d.failf(n, "kernels lacks its value")
	}
	return func(k *corpus.Kernel) bool {
		return slices.ContainsFunc(selectors, func(s *corpus.Selector) bool { return s.Match(k) })
	}
}

// date takes only the year first, since 01/02/2030 may be either of two days.
func (d *decoder) date(n *yaml.Node) time.Time {
	text := d.text(n, "expires")
	day, err := time.Parse("2006-1-2", strings.NewReplacer("/", "-", ".", "-").Replace(text))
	if err != nil {
		d.failf(n, "expires takes a day as YEAR-MONTH-DAY, such as 2030-06-30, not %q", text)
	}
	return day
}
