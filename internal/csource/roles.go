package csource

import "bytes"

// binding is what a file says of a name that it declares.
type binding uint8

const (
	typed    binding = 1 << iota // a variable, a parameter or a function
	inferred                     // one whose type is not spelt out
	macro
)

// bindings lists the names that the file declares, other than as members.
func (p *parser) bindings() map[string]binding {
	names := map[string]binding{}
	for i, t := range p.tokens {
		if t.role != Declared {
			continue
		}
		before := i - 1
		for p.kind(before) == '*' {
			before--
		}
		is := typed
		if w := string(p.spelling(before)); p.kind(before) == define {
			is = macro
		} else if p.kind(before) == ')' || w == "auto" || w == "__auto_type" {
			is = inferred
		}
		if name := p.spelling(i); names[string(name)]&is == 0 {
			names[string(name)] |= is
		}
	}
	return names
}

// roles says what the word at i may stand for.
func (p *parser) roles(i int, access Access, names map[string]binding) Roles {
	t, bound := p.tokens[i], names[string(p.spelling(i))] != 0
	switch {
	case t.kind == quoted:
		return Quoted
	case access == Read || access == Write:
		if t.inDirective || !p.showsType(p.holder(i), names) {
			return Accessed | Stray
		}
		return Accessed
	case t.role&Tag != 0 || access == Declaration:
		return t.role
	}
	roles := Plain
	if !bound {
		roles |= Unbound
	}
	if passed, surely := p.passed(i, names); surely && !bound {
		return roles | Passed | Pasted
	} else if passed {
		return roles | Passed
	}
	return roles
}

// holder returns the first token of the expression whose member is at i.
func (p *parser) holder(i int) int {
	if p.tokens[i].role != Accessed {
		return p.chainStart(i)
	}
	at := p.enclosing(i) + 1 // of BPF_CORE_READ(holder, name), or BPF_CORE_READ_INTO(&to, holder, name)
	if firstFieldArgument(p.spelling(at-2)) == 2 {
		for end := at + maxChain; at < end && p.kind(at-1) != ','; {
			at++
		}
	}
	return at
}

// enclosing returns the parenthesis that the token at i stands in, or a negative number.
func (p *parser) enclosing(i int) int {
	for range maxChain {
		switch i--; p.kind(i) {
		case ')', ']':
			i = int(p.tokens[i].partner)
		case '(':
			return i
		case '[', '{', '}', ';':
			return -2
		}
	}
	return -2
}

// showsType reports whether the expression at i starts with something whose type the
// source or the kernel spells out: a declared name, a cast to a struct, or the running task.
func (p *parser) showsType(i int, names map[string]binding) bool {
	for end := i + maxChain; i < end && (p.kind(i) == '(' || p.kind(i) == '*' || classify(p.spelling(i)) == qualifier); {
		i++
	}
	name := p.spelling(i)
	if name == nil { // bpftrace's variables have the types of casts and of the probe's arguments
		return i < len(p.tokens) && i >= 0 && bytes.HasPrefix(p.source[p.tokens[i].start:], []byte("$"))
	}
	return names[string(name)] == typed || classify(name) == tag || IsRunningTask(string(name)) || string(name) == "args"
}

// IsRunningTask reports whether a word yields the running task, as a macro, a helper or a part of bpftrace.
func IsRunningTask(word string) bool {
	return word == "current" || word == "curtask" || word == "bpf_get_current_task" || word == "bpf_get_current_task_btf"
}

// passed reports whether the word at i is in a macro's body, or is a whole argument of
// what may be a macro, and whether that surely is one.
func (p *parser) passed(i int, names map[string]binding) (passed, surely bool) {
	before, after := p.kind(i-1), p.kind(i+1)
	if before != ',' && before != '(' || after != ',' && after != ')' && after != dot && after != '[' {
		return p.tokens[i].inDirective, false
	}
	open := p.enclosing(i)
	callee := p.spelling(open - 1)
	if callee == nil || classify(callee) != name || names[string(callee)] == typed {
		return p.tokens[i].inDirective, false
	}
	surely = names[string(callee)]&macro != 0 || bytes.Equal(callee, bytes.ToUpper(callee))
	format := bytes.HasPrefix(bytes.TrimSpace(p.source[p.tokens[open].end:p.tokens[i].start]), []byte(`"`)) // as of printf
	return surely || before == ',' && !format || p.tokens[i].inDirective, surely
}
