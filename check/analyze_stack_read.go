package check

import "fmt"

var ruleStackRead = Rule{"stack-read", Fail, "the program reads a part of its stack that it never writes, which older verifiers refuse"}

// stackReads judges the reads of bytes that no path has written, such as the padding of a map's key.
var stackReads = &analyzer{rules: []Rule{ruleStackRead}, reached: func(p *pass) {
	for _, u := range p.run.Unwritten {
		message := fmt.Sprintf("the program reads the stack at fp%d, which it has not written, and this verifier refuses that", u.Offset)
		f := ruleStackRead.finding(p.program.Name, message, "clear the variable first, padding and all, with __builtin_memset")
		p.report(f.whenLikely(p.kernel.ReadsUnwritten(u.Beyond).Not()), u.At)
	}
}}
