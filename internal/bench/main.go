//go:build linux

// Command bench runs depcheck and its peers on the same files, and prints
// times, ratios and peak memory. docs/performance.md describes the jobs.
package main

import (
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

	"github.com/depcheck/depcheck/internal/termtext"
	"github.com/depcheck/depcheck/internal/testenv"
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

	ours := func(args ...string) measure { return median(*runs, [][]string{append([]string{*depcheck}, args...)}) }
	pahole := func(files ...string) (commands [][]string) {
		for _, f := range files {
			commands = append(commands, []string{"pahole", "-F", "btf", "-C", "rdma_counter", f})
		}
		return commands
	}
	var minimise [][]string
	for _, f := range few {
		for _, object := range objects {
			minimise = append(minimise, []string{"bpftool", "gen", "min_core_btf", f, os.DevNull, object})
		}
	}
	dump := func(release string) []string {
		return []string{"bpftool", "btf", "dump", "file", file(release), "format", "c"}
	}

	table := termtext.Table{Header: []string{"job", "depcheck", "peak memory", "peer", "its time", "ratio"}, Right: []int{1, 2, 4, 5}}
	row := func(job string, ours measure, peer string, theirs measure) {
		table.Rows = append(table.Rows, []string{
			job, ours.String(), strconv.FormatInt(ours.peak/1e6, 10) + " MB", peer, theirs.String(),
			fmt.Sprintf("%.2f×", theirs.wall.Seconds()/ours.wall.Seconds()),
		})
		log.Println(table.Rows[len(table.Rows)-1])
	}
	row("show, 20 kernels", ours("show", "rdma_counter", "--corpus", fewCorpus), "pahole on each", median(3, pahole(few...)))
	row("show, 1,000 synthetic kernels", ours("show", "rdma_counter", "--corpus", manyCorpus), "pahole on each", median(1, pahole(many...)))
	row("check, 52 objects on 20 kernels", ours(append([]string{"check", "--corpus", fewCorpus}, objects...)...), "bpftool on each pair", median(1, minimise))
	row("check, one object on 1,000 synthetic kernels", ours("check", one, "--corpus", manyCorpus), "depcheck on 20", ours("check", one, "--corpus", fewCorpus))
	row("show, one raw BTF file", ours("show", "rdma_counter", "-k", file(newer)), "pahole", median(*runs, pahole(file(newer))))
	row("diff, two whole vmlinux", ours("diff", older, newer, "--corpus", fewCorpus), "bpftool dump of both", median(*runs, [][]string{dump(older), dump(newer)}))
	row("--help", ours("--help"), "pahole --help", median(*runs, [][]string{{"pahole", "--help"}}))
	return table
}

type measure struct {
	wall time.Duration
	peak int64 // resident bytes
}

func (m measure) String() string { return fmt.Sprintf("%.3f s", m.wall.Seconds()) }

// median runs the commands one after another, n times over.
func median(n int, commands [][]string) measure {
	measures := make([]measure, n)
	for i := range measures {
		for _, args := range commands {
			cmd := exec.Command(args[0], args[1:]...)
			start := time.Now()
			err := cmd.Run()
			measures[i].wall += time.Since(start)
			// A finding, or a relocation that does not resolve, is a result too.
			if cmd.ProcessState == nil || args[0] == *depcheck && cmd.ProcessState.ExitCode() > 1 {
				log.Fatalf("%s: %v", args, err)
			}
			measures[i].peak = max(measures[i].peak, int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)<<10) //nolint:unconvert // 32 bits on some machines
		}
	}
	slices.SortFunc(measures, func(a, b measure) int { return int(a.wall - b.wall) })
	return measures[n/2]
}
