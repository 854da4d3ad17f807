package corpus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync"

	"github.com/depcheck/depcheck/internal/support/parallel"
)

// reader turns paths into kernels.
type reader struct {
	ctx context.Context
	Options
}

// job is one thing to read: a file, a kernel's directory, or the running kernel.
type job struct {
	path string
	// named says that the user gave this very path, so it must hold something.
	named bool
	// siblings are the files beside a vmlinux.
	siblings []string
	err      error // from finding it
}

// batch is what came of jobs that may belong together.
type batch struct {
	kernels []*Kernel
	file    *file // to close, if the kernels are a corpus file's
	errs    []error
}

// read yields the kernels at paths in order, reading a few batches ahead. Jobs
// of one non-empty key form a batch, within which the parts of a kernel join.
func (r reader) read(paths []string, key func(job) string) iter.Seq[batch] {
	return func(yield func(batch) bool) {
		groups := groupJobs(r.find(paths), key)
		var ahead []chan batch
		for len(groups)+len(ahead) > 0 && r.ctx.Err() == nil {
			for ; len(groups) > 0 && len(ahead) < min(runtime.GOMAXPROCS(0), 4); groups = groups[1:] {
				result := make(chan batch, 1)
				go func(jobs []job) { result <- r.readBatch(jobs) }(groups[0])
				ahead = append(ahead, result)
			}
			select {
			case b := <-ahead[0]:
				if ahead = ahead[1:]; !yield(b) {
					return
				}
			case <-r.ctx.Done():
			}
		}
	}
}

func groupJobs(jobs []job, key func(job) string) [][]job {
	var groups [][]job
	at := map[string]int{}
	for _, j := range jobs {
		k := ""
		if j.err == nil && j.path != Running && mayBePart(j.path) {
			k = key(j)
		}
		if i, ok := at[k]; ok && k != "" {
			groups[i] = append(groups[i], j)
		} else {
			at[k] = len(groups)
			groups = append(groups, []job{j})
		}
	}
	return groups
}

// mayBePart reports whether a file could need others to make a kernel. Bare
// BTF, BTFHub's archives and corpus files never do.
func mayBePart(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // a pipe can be read only once
	}
	in, err := openInput(path)
	if err != nil {
		return false
	}
	defer in.Close()
	return in.content != contentBTF && in.content != contentCorpus && (in.content != contentTar || !namesBTF(path))
}

// allTogether lets any parts join.
func allTogether(job) string { return "all" }

var buildNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+\.\d+(\.\d+)?(-\d+\b)?`) })

// byFileName lets parts join whose names agree in version and architecture, so
// that a long import holds few kernels in memory at a time.
func byFileName(j job) string {
	name := filepath.Base(j.path)
	if !buildNumber().MatchString(name) {
		name = filepath.Base(filepath.Dir(j.path))
	}
	return buildNumber().FindString(name) + " " + archInName(name)
}

func (r reader) readBatch(jobs []job) batch {
	var b batch
	var drafts []*draft
	found := make([][]*draft, len(jobs))
	errs := make([]error, len(jobs))
	_ = parallel.Each(r.ctx, len(jobs), func(i int) error { // each job keeps its own error
		if found[i], errs[i] = r.readJob(jobs[i]); errors.Is(errs[i], errIsCorpus) {
			b.file, errs[i] = openFile(jobs[i].path) // such a job is alone in its batch
		}
		return nil
	})
	for i, err := range errs {
		if err != nil {
			b.errs = append(b.errs, err)
		}
		drafts = append(drafts, found[i]...)
	}
	if b.file != nil {
		b.kernels = slices.Clone(b.file.kernels)
	}
	for _, d := range join(drafts) {
		if k, err := r.finish(d); err != nil {
			b.errs = append(b.errs, fmt.Errorf("%s: %w", d.path, err))
		} else {
			b.kernels = append(b.kernels, k)
		}
	}
	return b
}
