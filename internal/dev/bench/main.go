//go:build linux

// Command bench runs depcheck and its peers on the same files, and prints
// times, ratios and peak memory. docs/evidence.md describes the jobs.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/depcheck/depcheck/internal/dev/testenv"
	"github.com/depcheck/depcheck/internal/support/termtext"
)

var (
	depcheck = flag.String("depcheck", "./depcheck", "the program to measure")
	work     = flag.String("work", "build/bench", "where the inputs are made, once; takes 5 GB")
	runs     = flag.Int("runs", 11, "how often a short job runs; the median counts")
	prepare  = flag.Bool("prepare", false, "only make the inputs")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	reference := os.Getenv(testenv.ReferenceVariable)
	if reference == "" {
		log.Fatalf("set %s: see docs/development.md", testenv.ReferenceVariable)
	}
	if *prepare {
		check(makeInputs(reference))
		return
	}
	// A child's peak memory starts at its parent's, so this process must stay small.
	self := exec.Command(os.Args[0], append(os.Args[1:], "-prepare")...)
	self.Stderr = os.Stderr
	check(self.Run())
	check(compare(glob(reference, "data", "libbpf-tools-*", "*.o")).WriteMarkdown(os.Stdout))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func glob(parts ...string) []string {
	paths, _ := filepath.Glob(filepath.Join(parts...))
	if len(paths) == 0 {
		log.Fatalf("nothing matches %s", filepath.Join(parts...))
	}
	return paths
}

func compare(objects []string) termtext.Table {
	few, many := glob(*work, "real", "*.btf"), glob(*work, "synthetic", "*.btf")
	fewCorpus, manyCorpus := filepath.Join(*work, "real.corpus"), filepath.Join(*work, "synthetic.corpus")
	older, newer := "6.1.0-50-amd64", "6.12.107+deb13-amd64"
	file := func(release string) string { return filepath.Join(*work, "real", release+".btf") }
	one := objects[slices.IndexFunc(objects, func(path string) bool { return strings.Contains(path, "tcplife") })]

	ours := func(args ...string) job { return job{append([]string{*depcheck}, args...)} }
	pahole := func(files ...string) (commands job) {
		for _, f := range files {
			commands = append(commands, []string{"pahole", "-F", "btf", "-C", "rdma_counter", f})
		}
		return commands
	}
	var minimise job
	for _, f := range few {
		for _, object := range objects {
			minimise = append(minimise, []string{"bpftool", "gen", "min_core_btf", f, os.DevNull, object})
		}
	}
	dump := func(release string) []string {
		return []string{"bpftool", "btf", "dump", "file", file(release), "format", "c"}
	}

	table := termtext.Table{Header: []string{"job", "depcheck", "peak memory", "peer", "its time", "ratio"}, Right: []int{1, 2, 4, 5}}
	row := func(name string, own job, peer string, other job, peerRuns int) {
		ours, theirs := alternate(own, other, peerRuns)
		table.Rows = append(table.Rows, []string{
			name, ours.String(), strconv.FormatInt(ours.peak/1e6, 10) + " MB", peer, theirs.String(),
			fmt.Sprintf("%.2f×", theirs.wall.Seconds()/ours.wall.Seconds()),
		})
		log.Println(table.Rows[len(table.Rows)-1])
	}
	row("show, 20 kernels", ours("show", "rdma_counter", "--corpus", fewCorpus), "pahole on each", pahole(few...), 3)
	row("show, 1,000 synthetic kernels", ours("show", "rdma_counter", "--corpus", manyCorpus), "pahole on each", pahole(many...), 1)
	row("check, 52 objects on 20 kernels", ours(append([]string{"check", "--corpus", fewCorpus}, objects...)...), "bpftool on each pair", minimise, 1)
	row("check, one object on 1,000 synthetic kernels", ours("check", one, "--corpus", manyCorpus), "depcheck on 20", ours("check", one, "--corpus", fewCorpus), *runs)
	row("show, one raw BTF file", ours("show", "rdma_counter", "-k", file(newer)), "pahole", pahole(file(newer)), *runs)
	row("diff, two whole vmlinux", ours("diff", older, newer, "--corpus", fewCorpus), "bpftool dump of both", job{dump(older), dump(newer)}, *runs)
	row("--help", ours("--help"), "pahole --help", job{{"pahole", "--help"}}, *runs)
	return table
}

type measure struct {
	wall time.Duration
	peak int64 // resident bytes
}

func (m measure) String() string { return fmt.Sprintf("%.3f s", m.wall.Seconds()) }

// alternate runs two jobs by turns, so that a machine whose speed drifts favours neither.
func alternate(ours, theirs job, theirRuns int) (our, their measure) {
	var a, b []measure
	for i := range *runs {
		if a = append(a, ours.run()); i < theirRuns {
			b = append(b, theirs.run())
		}
	}
	return median(a), median(b)
}

func median(measures []measure) measure {
	slices.SortFunc(measures, func(a, b measure) int { return cmp.Compare(a.wall, b.wall) })
	return measures[len(measures)/2]
}

// job is commands that run one after another.
type job [][]string

func (j job) run() (m measure) {
	for _, args := range j {
		cmd := exec.Command(args[0], args[1:]...)
		start := time.Now()
		err := cmd.Run()
		m.wall += time.Since(start)
		// A finding, or a relocation that does not resolve, is a result too.
		if cmd.ProcessState == nil || args[0] == *depcheck && cmd.ProcessState.ExitCode() > 1 {
			log.Fatalf("%s: %v", args, err)
		}
		m.peak = max(m.peak, int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)<<10) //nolint:unconvert // 32 bits on some machines
	}
	return m
}
