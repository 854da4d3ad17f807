package check

import (
	"maps"
	"strings"
)

// For returns a copy of the options without the variables and programs that
// none of these objects has, for a run on only some of a project's objects.
func (o Options) For(objects []*Object) Options {
	programs, variables := map[string]bool{}, map[string]bool{}
	for _, object := range objects {
		for _, p := range object.Programs {
			programs[p.Name] = true
		}
		for _, section := range object.file.Data {
			for _, v := range section.Vars {
				variables[v.Name] = variables[v.Name] || section.ReadOnly
			}
		}
	}
	o.Attach, o.Set = maps.Clone(o.Attach), maps.Clone(o.Set)
	maps.DeleteFunc(o.Attach, func(program string, _ []string) bool { return !programs[program] })
	maps.DeleteFunc(o.Set, func(name, _ string) bool {
		return !variables[name] && !variables[name[:strings.IndexAny(name+".", ".[")]]
	})
	return o
}
