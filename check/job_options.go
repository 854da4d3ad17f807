package check

import (
	"cmp"
	"errors"
	"maps"
	"strings"

	"github.com/depcheck/depcheck/internal/settings"
)

// setOptions lays a job's own options over those of the settings.
func (w *work) setOptions(own Options, s *settings.Settings) error {
	w.options = Options{Arch: cmp.Or(own.Arch, s.Arch), Set: map[string]string{}, Attach: map[string][]string{}}
	maps.Copy(w.options.Set, s.Rodata)
	maps.Copy(w.options.Attach, s.Attach)
	if w.named { // the settings may be about other objects too
		w.options.keepFor(w.objects)
	}
	maps.Copy(w.options.Set, own.Set)
	maps.Copy(w.options.Attach, own.Attach)
	if len(w.objects) == 0 && (own.Arch != "" || len(w.options.Set)+len(w.options.Attach) > 0) {
		return errors.New("an architecture, .rodata values and targets are for eBPF objects, and none was given")
	}
	return nil
}

// keepFor drops the variables and programs that none of these objects has.
func (o Options) keepFor(objects []*Object) {
	programs, variables := map[string]bool{}, map[string]bool{}
	for _, object := range objects {
		for _, p := range object.Programs {
			programs[p.Name] = true
		}
		if object.file == nil {
			continue // Objects refuses it
		}
		for _, section := range object.file.Data {
			for _, v := range section.Vars {
				variables[v.Name] = variables[v.Name] || section.ReadOnly
			}
		}
	}
	maps.DeleteFunc(o.Attach, func(program string, _ []string) bool { return !programs[program] })
	maps.DeleteFunc(o.Set, func(name, _ string) bool {
		return !variables[name] && !variables[name[:strings.IndexAny(name+".", ".[")]]
	})
}
