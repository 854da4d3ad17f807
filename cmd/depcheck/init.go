package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/depcheck/depcheck/check"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/settings"
	"github.com/depcheck/depcheck/internal/support/termtext"
)

func init() { commands = append(commands, (*app).initCommand) }

func (a *app) initCommand() *cobra.Command {
	var objects []string
	var force bool
	cmd := &cobra.Command{
		Use:   "init [SYMBOL...]",
		Short: "Write depcheck.yaml, with today's layouts of some symbols as requirements",
		Long: `init writes depcheck.yaml in the working directory. It lists the kernels of -k,
and the eBPF objects below that directory that are named *.bpf.o or *_bpfel.o.
Each SYMBOL is pinned as one kernel has it, so that check fails on a kernel that
has it otherwise.`,
		Example: `  depcheck init -k '>=5.10'
  depcheck init rdma_counter ib_pma -k 6.12
  depcheck init func:vfs_unlink -k running -o -   # to paste into a file that you have`,
		ValidArgsFunction: a.completeSymbols,
		RunE: func(cmd *cobra.Command, symbols []string) error {
			return a.runInit(cmd.Context(), symbols, objects, force)
		},
	}
	a.addKernelFlags(cmd)
	a.addOutputFlag(cmd)
	cmd.Flags().StringArrayVar(&objects, "object", nil, "list this `PATH` under objects, and search for none; repeatable")
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return cmd
}

func (a *app) runInit(ctx context.Context, symbols, objects []string, force bool) (err error) {
	path := a.output
	if path == "" {
		if path = settings.Name; exists("depcheck.yml") {
			path = "depcheck.yml"
		}
	}
	if path != "-" && exists(path) && !force {
		return fmt.Errorf("%s exists; replace it with --force, or print a new one with -o -", path)
	}
	if len(symbols) > 0 && path == "-" { // what is pasted into a file may use that file's kernels and sets
		if err := a.applySettings(); err != nil {
			return err
		}
	}
	draft := settings.Draft{Kernels: slices.Clone(a.kernels), Corpus: a.corpus, Objects: objects}
	if err := a.draftKernels(ctx, &draft, symbols); err != nil {
		return err
	}
	if len(objects) == 0 {
		draft.Objects = objectPatterns(".")
	}
	rebaseDraft(&draft, filepath.Dir(path))
	if err := a.write(path, draft.Write); err != nil || path == "-" {
		return err
	}
	next := "now run 'depcheck check'"
	if len(draft.Objects)+len(draft.Require) == 0 {
		next = "list in it what to check"
	}
	a.notef("wrote %s with %s and %s; %s", path,
		termtext.Count(len(draft.Objects), "object pattern"), termtext.Count(len(draft.Require), "requirement"), next)
	return nil
}

// draftKernels makes sure that the kernels exist, and pins the symbols on one: that of the first -k.
func (a *app) draftKernels(ctx context.Context, draft *settings.Draft, symbols []string) error {
	if len(a.kernels) > 1 || len(a.kernels) > 0 && len(symbols) == 0 {
		set, err := corpus.Open(ctx, a.kernels, a.corpusOptions())
		if err != nil {
			return err
		}
		set.Close()
	}
	if len(symbols) == 0 {
		return nil
	}
	if len(a.kernels) == 0 {
		draft.Kernels = []string{"*"}
	}
	spec := draft.Kernels[0]
	set, choices, err := corpus.OpenEach(ctx, []string{spec}, nil, a.corpusOptions())
	if err != nil {
		return err
	}
	defer set.Close()
	k := choices[0].Kernel
	if draft.PinnedOn = k.ID; choices[0].Matched > 1 || len(a.kernels) > 1 {
		a.notef("pinned on %s", k.ID)
	}
	if choices[0].Matched > 1 && !corpus.IsPath(spec) {
		draft.Kernels[0] = k.ID // the others that match need not have these layouts
	}
	for _, symbol := range symbols {
		if err := a.pin(draft, set, k, symbol); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) pin(draft *settings.Draft, set *corpus.Set, k *corpus.Kernel, symbol string) error {
	targets, _, err := set.Expand([]string{symbol}, a.sets)
	if err != nil {
		return err
	}
	seen, found := map[string]bool{}, false
	for _, text := range draft.Require {
		seen[text] = true
	}
	for _, t := range targets {
		requirements, err := check.Pin(set, k, t)
		if err != nil {
			return err
		}
		for _, r := range requirements {
			if found = true; !seen[r.String()] {
				draft.Require, seen[r.String()] = append(draft.Require, r.String()), true
			}
		}
	}
	if found {
		return nil
	}
	message := fmt.Sprintf("cannot pin %s: it is not known on %s", symbol, k.ID)
	if near := set.Suggest(symbol, a.sets); len(targets) == 0 && len(near) > 0 {
		return errors.New(message + "; did you mean " + near[0] + "?")
	}
	return errors.New(message + "; see which kernels have it with 'depcheck show'")
}

// maxSearchDepth is how many levels of directories init searches for objects.
const maxSearchDepth = 6

// objectPatterns returns a glob for each directory that holds files named as eBPF objects are.
func objectPatterns(root string) []string {
	var patterns []string
	_ = filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error { // the search is a courtesy
		if err == nil && entry.IsDir() && path != root && (strings.Count(path, string(filepath.Separator)) >= maxSearchDepth ||
			slices.Contains([]string{".git", "node_modules", "testdata", "vendor"}, entry.Name())) {
			return filepath.SkipDir
		}
		for _, suffix := range []string{".bpf.o", "_bpfel.o", "_bpfeb.o"} {
			if pattern := filepath.Join(filepath.Dir(path), "*"+suffix); strings.HasSuffix(path, suffix) && !slices.Contains(patterns, pattern) {
				patterns = append(patterns, pattern)
			}
		}
		return nil
	})
	return patterns
}

// rebaseDraft makes relative paths start from dir.
func rebaseDraft(draft *settings.Draft, dir string) {
	rebase := func(path *string) {
		from, _ := filepath.Abs(dir)
		to, _ := filepath.Abs(*path)
		if rel, err := filepath.Rel(from, to); err == nil && *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.ToSlash(rel)
		}
	}
	rebase(&draft.Corpus)
	for i := range draft.Objects {
		rebase(&draft.Objects[i])
	}
	for i, spec := range draft.Kernels {
		if corpus.IsPath(spec) {
			rebase(&draft.Kernels[i])
		}
	}
}
