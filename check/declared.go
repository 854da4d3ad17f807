package check

import (
	"slices"
	"strings"
	"unicode"
)

// declaredParam is a parameter as a macro such as BPF_PROG declares it. The
// compiler keeps no type for these, but it keeps the line of source.
type declaredParam struct {
	name string
	// pointee is the struct or union that it points to, or "".
	pointee string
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

func parseParam(text string) declaredParam {
	words := identifiers(text)
	if len(words) < 2 {
		return declaredParam{}
	}
	p := declaredParam{name: words[len(words)-1]}
	i := slices.IndexFunc(words, func(word string) bool { return word == "struct" || word == "union" })
	if i >= 0 && i+2 < len(words) && strings.Count(text, "*") == 1 {
		p.pointee, _, _ = strings.Cut(words[i+1], "___")
	}
	return p
}

func identifiers(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// mentions reports whether a line of source has an identifier.
func mentions(line, name string) bool { return name != "" && slices.Contains(identifiers(line), name) }
