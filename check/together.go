package check

import "slices"

// wholeObject stands for the program in a result that is about an object's programs loaded together.
const wholeObject = "*"

// judgeTogether runs the together stage on an object's passes, which are by
// kernel and then by program. It gives a result for each kernel if any has a finding, and else none.
func judgeTogether(passes [][]pass, list []*analyzer) (results []Result) {
	for _, programs := range passes {
		if len(programs) < 2 {
			continue
		}
		whole := pass{object: programs[0].object, kernel: programs[0].kernel, out: &collector{}}
		for _, a := range list {
			if a.together != nil {
				a.together(&whole, programs)
			}
		}
		findings := whole.out.findings
		results = append(results, Result{Object: whole.object.name, Program: wholeObject, Kernel: whole.kernel.Kernel, Verdict: worstOf(findings), Findings: findings})
	}
	if !slices.ContainsFunc(results, func(r Result) bool { return r.Verdict != OK }) {
		return nil
	}
	return results
}

// alternatives gives, for each group of the settings, the one alternative that a program is in. A program that is in several has none.
type alternatives []map[string]int

func (u *userSpace) alternativesOf(o *Object) (all alternatives) {
	for _, g := range u.Groups {
		of := map[string]int{}
		for _, p := range o.Programs {
			var in []int
			for i, members := range g.Any {
				if slices.ContainsFunc(members, func(pattern string) bool { return matchName(pattern, p.Name) }) {
					in = append(in, i)
				}
			}
			if len(in) == 1 && u.isFor(o, g.Object, g.Place) {
				of[p.Name] = in[0]
			}
		}
		all = append(all, of)
	}
	return all
}

// exclusive reports whether user space loads only one of two programs.
func (all alternatives) exclusive(a, b string) bool {
	return slices.ContainsFunc(all, func(of map[string]int) bool {
		i, hasA := of[a]
		j, hasB := of[b]
		return hasA && hasB && i != j
	})
}
