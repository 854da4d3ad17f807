package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/check"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/settings"
)

// checkJob is what one run of the gate is to check.
type checkJob struct {
	objects      []*check.Object
	options      check.Options
	requirements []check.Requirement
	mirrors      []check.Mirror
	// partial says that the settings list more, which the command line set aside.
	partial bool
	notes   []check.Note
}

// newCheckJob takes what the command line names, or else what the settings list.
func newCheckJob(f *checkFlags, files []string, s *settings.Settings) (*checkJob, error) {
	j := &checkJob{}
	var err error
	named := len(files)+len(f.require)+len(f.mirror) > 0
	if listed := len(s.Objects) + len(s.Requirements) + len(s.Mirrors); named {
		j.partial = listed > 0 || len(files) == 0
		err = j.parseFlags(f)
		if len(s.Requirements)+len(s.Mirrors) > 0 {
			j.notes = []check.Note{{Message: "the requirements and mirrors of " + s.Path + " were not checked, as the command line names what to check"}}
		}
	} else if listed > 0 {
		j.requirements, j.mirrors = s.Requirements, s.Mirrors
		files, err = s.ObjectPaths()
	} else {
		err = fmt.Errorf("nothing to check: name an eBPF object, --require or --mirror, or list some in %s", cmp.Or(s.Path, settings.Name))
	}
	if err != nil {
		return nil, err
	}
	j.requirements, j.mirrors = withoutRepeats(j.requirements), withoutRepeats(j.mirrors)
	if err := j.setCompilers(f.cflags); err != nil {
		return nil, err
	}
	if err := j.readObjects(files); err != nil {
		return nil, err
	}
	if named { // the settings may be about other objects too
		return j, j.setOptions(f, s.Options.For(j.objects))
	}
	return j, j.setOptions(f, s.Options)
}

func (j *checkJob) parseFlags(f *checkFlags) error {
	for _, text := range f.require {
		r, err := check.ParseRequirement(text)
		if err != nil {
			return err
		}
		j.requirements = append(j.requirements, r)
	}
	for _, text := range f.mirror {
		m, err := check.ParseMirror(text)
		if err != nil {
			return err
		}
		j.mirrors = append(j.mirrors, m)
	}
	return nil
}

// withoutRepeats keeps the first of those that read the same. Mirrors that are compiled differently stay.
func withoutRepeats[T fmt.Stringer](list []T) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(list, func(item T) bool {
		key := item.String()
		if m, ok := fmt.Stringer(item).(check.Mirror); ok {
			key += "\x00" + strings.Join(m.Compiler, "\x00")
		}
		repeat := seen[key]
		seen[key] = true
		return repeat
	})
}

// setCompilers puts the environment's compiler and flags before those of the settings, and the command line's last.
func (j *checkJob) setCompilers(cflags []string) error {
	if len(j.mirrors) == 0 {
		return nil
	}
	first, err := settings.SplitWords(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc") + " " + os.Getenv("CPPFLAGS") + " " + os.Getenv("CFLAGS"))
	if err != nil {
		return fmt.Errorf("$CC, $CPPFLAGS or $CFLAGS: %w", err)
	}
	last, err := settings.SplitWords(strings.Join(cflags, " "))
	if err != nil {
		return fmt.Errorf("--cflags: %w", err)
	}
	for i := range j.mirrors {
		j.mirrors[i].Compiler = slices.Concat(first, j.mirrors[i].Compiler, last)
	}
	return nil
}

func (j *checkJob) readObjects(files []string) error {
	for _, file := range files {
		objects, err := check.ReadObjects(file)
		if err != nil {
			return err
		}
		j.objects = append(j.objects, objects...)
	}
	j.objects = withoutRepeats(j.objects)
	return nil
}

// setOptions lays the flags over the settings.
func (j *checkJob) setOptions(f *checkFlags, base check.Options) (err error) {
	j.options = check.Options{Arch: base.Arch, Set: map[string]string{}, Attach: map[string][]string{}}
	if f.arch != "" {
		if j.options.Arch, err = settings.ParseArch(f.arch); err != nil {
			return fmt.Errorf("--arch: %w", err)
		}
	}
	if len(j.objects) == 0 && len(f.set)+len(f.attach) > 0 {
		return errors.New("--set and --attach are for eBPF objects, and none was given")
	}
	maps.Copy(j.options.Set, base.Set)
	for _, text := range f.set {
		name, value, ok := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return fmt.Errorf("--set %q: write NAME=VALUE", text)
		}
		j.options.Set[name] = value
	}
	for _, text := range f.attach {
		program, target, _ := strings.Cut(text, "=")
		if program, target = strings.TrimSpace(program), strings.TrimSpace(target); program == "" || target == "" {
			return fmt.Errorf("--attach %q: write PROGRAM=TARGET", text)
		}
		j.options.Attach[program] = append(j.options.Attach[program], target)
	}
	for program, targets := range base.Attach {
		if _, given := j.options.Attach[program]; !given {
			j.options.Attach[program] = targets
		}
	}
	return nil
}

func (j *checkJob) run(ctx context.Context, set *corpus.Set, sets corpus.NamedSets) (*check.Report, []*check.Layout, error) {
	objects := &check.Report{}
	if len(j.objects) > 0 {
		var err error
		if objects, err = check.Objects(ctx, j.objects, set, j.options); err != nil {
			return nil, nil, err
		}
	}
	required, err := check.Requirements(j.requirements, set, sets)
	if err != nil {
		return nil, nil, err
	}
	mirrored, layouts, err := check.Mirrors(ctx, j.mirrors, set)
	if err != nil {
		return nil, nil, err
	}
	all := &check.Report{
		Results: slices.Concat(objects.Results, required.Results, mirrored.Results),
		LeftOut: slices.Concat(objects.LeftOut, mirrored.LeftOut),
		Notes:   slices.Concat(objects.Notes, j.notes),
	}
	return all, layouts, nil
}
