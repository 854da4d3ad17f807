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
