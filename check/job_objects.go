package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/facts"
	"github.com/depcheck/depcheck/internal/bpf/walk"
	"github.com/depcheck/depcheck/internal/settings"
	"github.com/depcheck/depcheck/internal/support/lists"
	"github.com/depcheck/depcheck/internal/support/parallel"
)

// Objects judges every program of the objects on every kernel of the set that
// its object is built for. It is an error if that leaves nothing to judge, or
// if the options name a variable or a program that no object has.
func Objects(ctx context.Context, objects []*Object, kernels *corpus.Set, opts Options) (*Report, error) {
	u, err := newUserSpace(opts, &settings.Settings{}, false)
	if err != nil {
		return nil, err
	}
	return u.check(ctx, objects, kernels)
}

// planned is a setup with all that follows from it on any kernel.
type planned struct {
	setup
	*plan
	// optionalPrograms and optionalMaps give the feature that is lost without each.
	optionalPrograms, optionalMaps map[string]string
}

func (u *userSpace) check(ctx context.Context, objects []*Object, set *corpus.Set) (*Report, error) {
	all, err := u.planAll(ctx, objects, set)
	if err != nil {
		return nil, err
	}
	// Setups are judged together where they share their kernels, as nearly all do.
	batches := lists.GroupBy(all, func(p *planned) string {
		key := []string{p.profile}
		for _, k := range p.kernels {
			key = append(key, k.ID)
		}
		return strings.Join(key, "\x00")
	})
	byBatch := make([][]Result, len(batches))
	for i, batch := range batches {
		if byBatch[i], err = judgeBatch(ctx, batch, set); err != nil {
			return nil, err
		}
	}
	report := &Report{}
	if u.try != nil {
		if report.Notes, err = bootAll(ctx, u.try, set, batches, byBatch); err != nil {
			return nil, err
		}
	}
	results := slices.Concat(byBatch...)
	report.Results = results
	var plans []*plan
	for _, p := range distinctBy(slices.Clone(all), func(p *planned) string { return p.name }) {
		plans = append(plans, p.plan)
		for _, k := range set.Kernels {
			if reason := p.unsuited(k); reason != "" {
				report.leaveOut(p.name, reason, k)
			}
		}
		report.Notes = append(report.Notes, p.notes(set.Kernels)...)
	}
	if len(results) == 0 {
		return nil, nothingToCheck(report)
	}
	if len(batches) > 1 {
		report.Results = mergeProfiles(results, objects, set.Kernels)
	}
	report.Notes = append(report.Notes, kernelNotes(plans, report.Results, set.Kernels)...)
	return report, nil
}

func (u *userSpace) planAll(ctx context.Context, objects []*Object, set *corpus.Set) ([]*planned, error) {
	var all []*planned
	groups := map[*Object]alternatives{}
	for _, given := range objects {
		if given.file == nil {
			return nil, fmt.Errorf("%s: the object does not come from ReadObjects", given)
		}
		o := new(*given) // for its paths
		setups, err := u.setups(o, set)
		if err != nil {
			return nil, err
		}
		programs, maps := u.optional(o)
		groups[o] = u.alternativesOf(o)
		for _, s := range setups {
			all = append(all, &planned{setup: s, optionalPrograms: programs, optionalMaps: maps})
		}
	}
	if err := u.checkNames(objects); err != nil {
		return nil, err
	}
	return all, parallel.Each(ctx, len(all), func(i int) error {
		all[i].plan = newPlan(all[i].object, all[i].options)
		all[i].groups = groups[all[i].object]
		return all[i].setValues(all[i].options.Set)
	})
}

// optional finds the object's optional programs and maps, each with its feature.
func (u *userSpace) optional(o *Object) (programs, maps map[string]string) {
	programs, maps = map[string]string{}, map[string]string{}
	for _, entry := range u.Optional {
		if !u.isFor(o, entry.Object, entry.Place) {
			continue
		}
		take := func(into map[string]string, key string, patterns []string, name string) {
			for _, pattern := range patterns {
				if matchName(pattern, name) {
					into[name], u.used[usage{entry.Place, key, pattern}] = entry.Feature, true
				}
			}
		}
		for _, p := range o.Programs {
			take(programs, "programs", entry.Programs, p.Name)
		}
		for _, m := range o.file.Maps {
			take(maps, "maps", entry.Maps, m.Name)
		}
	}
	return programs, maps
}

// judgeBatch takes setups of distinct objects, with one profile and the same kernels.
func judgeBatch(ctx context.Context, batch []*planned, set *corpus.Set) ([]Result, error) {
	if kernels := batch[0].kernels; len(kernels) < len(set.Kernels) {
		set = &corpus.Set{Kernels: kernels}
	}
	plans, byName := make([]*plan, len(batch)), map[string]*planned{}
	for i, p := range batch {
		plans[i], byName[p.name] = p.plan, p
	}
	results, err := judgeAll(ctx, plans, set, analyzers)
	for i := 0; i < len(results) && err == nil; i++ {
		r := &results[i]
		p := byName[r.Object]
		if p.profile == "" && len(p.findings)+len(p.optionalPrograms)+len(p.optionalMaps) == 0 {
			continue
		}
		r.Findings = slices.Concat(r.Findings, p.findings)
		r.Verdict = worstOf(r.Findings)
		for j := range r.Findings {
			r.Findings[j].Profile, r.Findings[j].Feature = p.profile, p.lostFeature(r, r.Findings[j], set)
		}
	}
	return results, err
}

// lostFeature names the feature that user space does without because of a finding, if it can.
// It cannot see a misread, so one counts as long as its program loads.
func (p *planned) lostFeature(r *Result, f Finding, set *corpus.Set) string {
	switch {
	case f.Verdict <= Warn || f.Verdict == Misread && r.Verdict < Fail:
		return ""
	case p.optionalMaps[f.Symbol] != "" && f.by(ruleMapType, ruleMapDefinition, ruleMapUse, ruleMapSharing) && !p.reachesMap(r, f.Symbol, set):
		return p.optionalMaps[f.Symbol]
	}
	return p.optionalPrograms[r.Program]
}

// reachesMap reports whether a program may use a map, and so cannot load without it. For the whole object, any program counts.
func (p *planned) reachesMap(r *Result, name string, set *corpus.Set) bool {
	for _, plain := range remember(&p.memo, r.Kernel, func() []pass { return prepare(p.plan, facts.Of(set, r.Kernel), analyzers) }) {
		if r.Program != plain.program.Name && r.Program != wholeObject {
			continue
		}
		run := p.graph.Walker(plain.program.Func).Walk(plain.load, walk.Thorough)
		for i, in := range p.Code {
			if in.Ref == bpfobj.RefMap && p.Maps[in.Target].Name == name && run.Reached(i) {
				return true
			}
		}
	}
	return false
}

// mergeProfiles gives each program one result for each kernel, in order.
// A finding that holds in every profile names none.
func mergeProfiles(results []Result, objects []*Object, kernels []*corpus.Kernel) []Result {
	type place struct {
		subject
		kernel *corpus.Kernel
	}
	byPlace := map[place][]Result{}
	for _, r := range results {
		at := place{subject{r.Object, r.Program}, r.Kernel}
		byPlace[at] = append(byPlace[at], r)
	}
	var merged []Result
	for _, o := range objects {
		for _, p := range append(slices.Clip(o.Programs), Program{Name: wholeObject}) {
			for _, k := range kernels {
				if each := byPlace[place{subject{o.String(), p.Name}, k}]; len(each) > 0 {
					merged = append(merged, mergeResults(each))
				}
			}
		}
	}
	return merged
}

func mergeResults(each []Result) Result {
	r := each[0]
	if len(each) == 1 {
		return r
	}
	var findings []Finding
	for _, other := range each {
		findings, r.Booted = append(findings, other.Findings...), r.Booted && other.Booted
	}
	r.Findings = nil
	for _, same := range lists.GroupBy(findings, func(f Finding) Finding { f.Profile = ""; return f }) {
		var profiles []string
		for _, f := range same {
			profiles = append(profiles, f.Profile)
		}
		if same[0].Profile = strings.Join(profiles, ", "); len(same) == len(each) {
			same[0].Profile = ""
		}
		r.Findings = append(r.Findings, same[0])
	}
	r.Verdict = worstOf(r.Findings)
	return r
}
