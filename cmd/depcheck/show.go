package main

import (
	"context"
	"io"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/diff"
	"github.com/depcheck/depcheck/report"
)

func init() { commands = append(commands, showCommand) }

func showCommand(a *app) *cobra.Command {
	var style styleFlags
	cmd := &cobra.Command{
		Use:   "show SYMBOL...",
		Short: "Show the status, layout and changes of symbols across kernels",
		Long: `Show says which kernels have a symbol, prints each of its layouts once, and lists
what changed between versions, architectures and flavours, with the impact.

A SYMBOL is a name, a name with a field (task_struct.pid), a glob ('ib_pma_*') or
a named set (rdma_vt, ib_pma). Where a name is ambiguous, put its kind first:
struct: union: enum: typedef: func: tracepoint: lsm: kfunc: syscall: config:

Exit status: 0 answered; 1 no kernel has any of the symbols; 2 bad usage or input.`,
		Example: `  depcheck show rdma_counter
  depcheck show task_struct.pid -k running
  depcheck show rdma_vt ib_pma -k '>=6.1' --brief
  depcheck show func:finish_task_switch config:HZ
  depcheck show 'struct:tcp_*' -k /boot --format json`,
		Args:              needArguments(1, "name a symbol, as in 'depcheck show task_struct'"),
		ValidArgsFunction: a.completeSymbols,
		RunE: func(cmd *cobra.Command, args []string) error {
			opts, err := a.reportOptions(style)
			if err != nil {
				return err
			}
			return a.show(cmd.Context(), args, opts)
		},
	}
	a.addKernelFlags(cmd)
	a.addStyleFlags(cmd, &style, "leave out the layouts")
	return cmd
}

func (a *app) show(ctx context.Context, texts []string, opts report.Options) error {
	set, err := a.openKernels(ctx)
	if err != nil {
		return err
	}
	defer set.Close()
	targets, unmatched, err := expand(set, texts, a.sets)
	if err != nil {
		return err
	}
	axes := diff.NewAxes(set)
	var missing []corpus.Target
	var histories iter.Seq2[*diff.History, error] = func(yield func(*diff.History, error) bool) {
		for _, target := range targets {
			if err := ctx.Err(); err != nil {
				yield(nil, err)
				return
			}
			h, err := axes.History(target)
			if err == nil && h.Count(corpus.Present) == 0 {
				missing = append(missing, target)
			}
			if !yield(h, err) {
				return
			}
		}
	}
	if err := a.write(a.output, func(w io.Writer) error { return report.Show(w, set.Kernels, histories, opts) }); err != nil {
		return err
	}
	a.suggest(set, unmatched, missing)
	if len(missing) == len(targets) {
		return errFound
	}
	return nil
}

// expand is [corpus.Set.Expand], but where a path is in some of the symbols
// that were named or matched, it drops those that never have it.
func expand(set *corpus.Set, texts []string, sets corpus.NamedSets) (targets []corpus.Target, unmatched []string, err error) {
	seen := map[corpus.Target]bool{}
	for _, text := range texts {
		found, missed, err := set.Expand([]string{text}, sets)
		if err != nil {
			return nil, nil, err
		}
		if q, err := corpus.ParseQuery(text); err == nil && q.Path != "" && len(found) > 1 {
			having := slices.DeleteFunc(slices.Clone(found), func(t corpus.Target) bool {
				return !slices.ContainsFunc(definitionsOf(set, t.Symbol), func(def *corpus.Definition) bool {
					return !diff.PartsOf(def, t.Path).Empty()
				})
			})
			if len(having) > 0 {
				found = having
			} else if q.IsGlob() {
				found, missed = nil, []string{text}
			}
		}
		for _, t := range found {
			if !seen[t] {
				seen[t], targets = true, append(targets, t)
			}
		}
		unmatched = append(unmatched, missed...)
	}
	return targets, unmatched, nil
}

// definitionsOf gathers a symbol's definitions from all kernels, each type once.
func definitionsOf(set *corpus.Set, sym corpus.Symbol) []*corpus.Definition {
	var all []*corpus.Definition
	seen := map[[2]*btfscan.Type]bool{}
	for _, k := range set.Kernels {
		defs, _ := k.Lookup(sym) // the question itself reports a damaged source
		for _, def := range defs {
			if key := [2]*btfscan.Type{def.Type, def.Record}; !seen[key] {
				seen[key], all = true, append(all, def)
			}
		}
	}
	return all
}
