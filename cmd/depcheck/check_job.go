package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/google/shlex"

	"github.com/depcheck/depcheck/check"
	"github.com/depcheck/depcheck/internal/settings"
)

// job turns the flags and the environment into what the gate is to do.
func (f *checkFlags) job(files []string) (job check.Job, err error) {
	job = check.Job{Files: files, Require: f.require, Mirrors: f.mirror, Question: f.question, Baseline: f.baseline, WriteBaseline: f.writeBaseline}
	if f.failOn != "" {
		if _, err := settings.ParseFailOn(f.failOn); cmp.Or(err, job.FailOn.UnmarshalText([]byte(f.failOn))) != nil {
			return job, fmt.Errorf("--fail-on: %w", err)
		}
	}
	if job.Compiler, err = shlex.Split(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc") + " " + os.Getenv("CPPFLAGS") + " " + os.Getenv("CFLAGS")); err != nil {
		return job, fmt.Errorf("$CC, $CPPFLAGS or $CFLAGS: %w", err)
	}
	if job.CFlags, err = shlex.Split(strings.Join(f.cflags, " ")); err != nil {
		return job, fmt.Errorf("--cflags: %w", err)
	}
	job.Options, err = f.options()
	return job, err
}

func (f *checkFlags) options() (opts check.Options, err error) {
	opts = check.Options{Arch: f.arch, Loader: f.loader, Set: map[string]string{}, Attach: map[string][]string{}}
	for _, text := range f.set {
		name, value, ok := strings.Cut(text, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return opts, fmt.Errorf("--set %q: write NAME=VALUE", text)
		}
		if earlier, twice := opts.Set[name]; twice && earlier != value {
			return opts, fmt.Errorf("--set gives %s two values; check each in a run of its own", name)
		}
		opts.Set[name] = value
	}
	for _, text := range f.attach {
		program, target, _ := strings.Cut(text, "=")
		if program, target = strings.TrimSpace(program), strings.TrimSpace(target); program == "" || target == "" {
			return opts, fmt.Errorf("--attach %q: write PROGRAM=TARGET", text)
		}
		opts.Attach[program] = append(opts.Attach[program], target)
	}
	return opts, nil
}
