package check

import (
	"fmt"

	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/symbol"
)

var ruleMapType = rule{"map-type", Fail, "the kernel lacks the type of a map"}

// mapTypes judges the maps, which are all created before any program is loaded.
var mapTypes = &analyzer{rules: []rule{ruleMapType}, object: func(p *pass) {
	for i, m := range p.object.Maps {
		p.note(judgeMapType(p, m), p.object.firstUse(bpfobj.RefMap, i))
	}
}}

func judgeMapType(p *pass, m bpfobj.Map) Finding {
	if m.Undeclared {
		return ruleMapType.finding(m.Name, "map "+m.Name+" is in .maps, but the object has no BTF to say what it is", "compile with -g")
	}
	for _, t := range []uint32{m.Type, m.Inner} {
		if t != 0 && p.kernel.ListsMapType(t).No() {
			subject := symbol.Symbol{Kind: symbol.Enumerator, Name: bpfobj.MapTypeName(t)}
			return ruleMapType.about(subject, fmt.Sprintf("map %s is a %s, which the kernel lacks; that stops the whole object", m.Name, subject.Name),
				"use another type, or have user space change the map or turn it off before loading").of(m.Name, subject)
		}
	}
	return Finding{}
}
