package check

import (
	"slices"
	"strings"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/shim"
	"github.com/depcheck/depcheck/internal/symbol"
)

// adviseShims adds the command that writes an accessor to each finding about a field that one would read right.
func adviseShims(results []Result, set *corpus.Set) {
	mendable := []Rule{ruleReadSize, ruleReadSign, ruleReadBitfield, ruleLoadSize, ruleFieldType, ruleFieldMissing}
	type onKernel struct {
		field  symbol.Target
		kernel *corpus.Kernel
	}
	fields, reads := map[symbol.Target]*shim.Field{}, map[onKernel]bool{}
	for i := range results {
		r, copied := &results[i], false
		for j, f := range r.Findings {
			_, path, isField := strings.Cut(f.Symbol, ".")
			if !isField || f.Verdict < Misread || !f.by(mendable...) {
				continue
			}
			at := onKernel{symbol.Target{Symbol: f.Subject, Path: path}, r.Kernel}
			if _, ok := fields[at.field]; !ok {
				fields[at.field], _ = shim.Follow(set, at.field) // what it cannot follow gets no advice
			}
			if _, ok := reads[at]; !ok {
				reads[at] = fields[at.field] != nil && fields[at.field].Reads(r.Kernel)
			}
			if !reads[at] {
				continue
			}
			if !copied {
				r.Findings, copied = slices.Clone(r.Findings), true
			}
			r.Findings[j].Next += "; 'depcheck shim " + fields[at.field].String() + "' writes an accessor"
		}
	}
}
