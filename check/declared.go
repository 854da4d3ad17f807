package check

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/bpf/core"
)

// declaredParam is a parameter as a macro such as BPF_PROG declares it. The
// compiler keeps no type for these, but it keeps the line of source.
type declaredParam struct {
	name string
	// pointee is the struct or union that it points to, or "".
	pointee string
	// narrow marks an integer that is too small for an address.
	narrow bool
}

// likeness counts the declared parameters that a prototype has in their places,
// less those that it contradicts.
func likeness(declared []declaredParam, params []btfscan.Member) int {
	n := 0
	for i, p := range params[:min(len(params), len(declared))] {
		switch d := declared[i]; {
		case d.narrow && p.Type.Underlying().Kind == btfscan.Pointer:
			n--
		case d.name != "" && d.name == p.Name, d.pointee != "" && d.pointee == pointee(p):
			n++
		}
	}
	return n
}

// namesResult reports whether the parameter is named as results are.
func (d declaredParam) namesResult() bool {
	return slices.Contains([]string{"ret", "retval", "rc", "result", "res"}, d.name)
}

// declaredParams reads the parameters that are whole on a program's first line.
func declaredParams(line string) []declaredParam {
	for _, macro := range []string{"BPF_KPROBE(", "BPF_PROG("} {
		_, list, ok := strings.Cut(line, macro)
		if !ok {
			continue
		}
		list, _, closed := strings.Cut(list, ")")
		parts := strings.Split(list, ",")
		if !closed {
			parts = parts[:len(parts)-1]
		}
		var params []declaredParam
		for i, part := range parts {
			if strings.ContainsAny(part, "(/") { // a function pointer or a comment
				break
			}
			if i > 0 { // after the program's name
				params = append(params, parseParam(part))
			}
		}
		return params
	}
	return nil
}

var narrowType = regexp.MustCompile(`^(int|short|char|bool|unsigned|enum|(__)?[us](8|16|32))$`)

func parseParam(text string) declaredParam {
	words := identifiers(text)
	if len(words) < 2 {
		return declaredParam{}
	}
	p := declaredParam{name: words[len(words)-1]}
	p.narrow = !strings.ContainsAny(text, "*[") && !slices.Contains(words, "long") && slices.ContainsFunc(words[:len(words)-1], narrowType.MatchString)
	i := slices.IndexFunc(words, func(word string) bool { return word == "struct" || word == "union" })
	if i >= 0 && i+2 < len(words) && strings.Count(text, "*") == 1 {
		p.pointee = core.Essential(words[i+1])
	}
	return p
}

func identifiers(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// mentions reports whether a line of source has an identifier.
func mentions(line, name string) bool { return name != "" && slices.Contains(identifiers(line), name) }
