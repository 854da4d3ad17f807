package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/boot"
	"github.com/depcheck/depcheck/internal/csource/mirror"
	"github.com/depcheck/depcheck/internal/settings"
)

// Job is one run of the gate. Each field that is set comes before the settings.
type Job struct {
	// Settings is the path of a depcheck.yaml, or "" for none.
	Settings string
	// Kernels are paths or selectors, as for [corpus.Open], which also takes Corpus.
	Kernels []string
	Corpus  corpus.Options

	// Files, Objects, Require and Mirrors say what to check. If all are empty,
	// the settings say it. Files are as for [ReadObjects].
	Files   []string
	Objects []*Object
	// Require holds texts such as "rdma_counter.port=u32 offset=144".
	Require []string
	// Mirrors holds texts such as "wire.h:port_counters_t=ib_pma_portcounters".
	Mirrors []string

	Options Options
	// Question says what decides the verdict of a kernel module among the Files: "load" or "source".
	// If it is empty, that is the first on a kernel of the module's own series, and the second elsewhere.
	Question string
	// Compiler is the command that compiles a mirror's header, cc if it is
	// empty. The flags of the settings follow it, and then CFlags.
	Compiler, CFlags []string

	// Boot, if set, has each kernel booted to try the objects. Only the depcheck command can set it.
	Boot *boot.Host

	// FailOn is the mildest verdict that fails the run. OK stands for the settings' own, or else Unknown.
	FailOn Verdict
	// Baseline is a file of findings that are to count as known, or "none".
	Baseline string
	// WriteBaseline is a file to record the findings in, which then count as known.
	WriteBaseline string
}

// Run checks all that a job names, and applies the ignores, groups and baseline
// of its settings. An error means bad input; ask the outcome whether the job passed.
func Run(ctx context.Context, job Job) (*Outcome, error) {
	s, err := settings.Load(job.Settings)
	if err != nil {
		return nil, err
	}
	work, err := gather(ctx, &job, s)
	if err != nil {
		return nil, err
	}
	rules, err := newPolicy(&job, s)
	if err != nil {
		return nil, err
	}
	rules.Partial = work.partial || len(job.Kernels) > 0 && len(s.Kernels) > 0
	user, err := newUserSpace(job.Options, s, work.named)
	if err != nil {
		return nil, err
	}
	if user.ownKernels = len(job.Kernels) > 0; job.Boot != nil {
		user.try = job.Boot.Try
	}
	whole := !work.named && len(job.Kernels) == 0 && job.Corpus.Corpus == ""
	if job.Corpus.Corpus = cmp.Or(job.Corpus.Corpus, s.Corpus); len(job.Kernels) == 0 {
		job.Kernels = s.Kernels
	}
	set, err := corpus.Open(ctx, job.Kernels, job.Corpus)
	if err != nil {
		return nil, err
	}
	var found *Report
	var layouts []*mirror.Layout
	if err = checkIgnoredKernels(ctx, s, set.Kernels, job.Corpus); err == nil {
		found, layouts, err = work.check(ctx, set, user)
	}
	if err == nil {
		err = checkModules(ctx, found, work.modules, set, job.Corpus, job.Question)
	}
	if err == nil && job.WriteBaseline != "" {
		rules.Baseline, err = writeBaseline(ctx, job.WriteBaseline, rules.judge(set.Kernels, found.Results), whole)
	}
	if err != nil {
		set.Close()
		return nil, err
	}
	o := rules.judge(set.Kernels, found.Results)
	o.LeftOut, o.Notes, o.Layouts, o.HasObjects, o.set = found.LeftOut, append(found.Notes, o.Notes...), layouts, len(work.objects) > 0, set
	o.Inputs = slices.Concat(work.files(), job.Kernels, []string{job.Settings, job.Corpus.Corpus, job.Baseline, s.Baseline})
	return o, nil
}

func newPolicy(job *Job, s *settings.Settings) (p *policy, err error) {
	p = &policy{FailOn: job.FailOn, Ignores: s.Ignores, Groups: s.Groups, Dir: s.Dir(), Now: time.Now()}
	if p.FailOn == OK && s.FailOn != "" {
		p.FailOn = Verdict(slices.Index(verdictNames, s.FailOn))
	}
	for _, ig := range s.Ignores {
		if err := checkRule(ig.Rule); err != nil {
			return nil, fmt.Errorf("%s: %w", ig.Place, err)
		}
	}
	if path := cmp.Or(job.Baseline, s.Baseline); path != "" && path != "none" && job.WriteBaseline == "" {
		p.Baseline, err = readBaseline(path)
	}
	return p, err
}

// Err is nil if the run passed, and else gives each finding that failed it, with its kernels.
func (o *Outcome) Err() error {
	var lines []string
	kernels := map[string][]string{}
	for _, r := range o.Results {
		for _, f := range r.Findings {
			if f.Counts() < o.FailOn {
				continue
			}
			line := fmt.Sprintf("%s: %s: %s", strings.TrimSpace(r.Object+" "+r.Program), f.Verdict, f.Message)
			if kernels[line] = append(kernels[line], r.Kernel.ID); len(kernels[line]) == 1 {
				lines = append(lines, line)
			}
		}
	}
	errs := make([]error, len(lines))
	for i, line := range lines {
		errs[i] = fmt.Errorf("%s (on %s)", line, strings.Join(slices.Compact(kernels[line]), ", "))
	}
	return errors.Join(errs...)
}

// Close releases the files that the outcome's kernels are read from.
func (o *Outcome) Close() {
	if o.set != nil {
		o.set.Close()
	}
}
