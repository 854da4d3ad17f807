package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/render"
	"github.com/depcheck/depcheck/internal/store"
	"github.com/depcheck/depcheck/internal/symbol"
)

func (a *app) corpusListCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "list [KERNELS...]",
		Short: "List kernels, and what came with each",
		Example: `  depcheck corpus list
  depcheck corpus list '>=6.1,arch=arm64' --format json
  depcheck corpus list /boot`,
		ValidArgsFunction: a.completeKernels,
		RunE: func(cmd *cobra.Command, specs []string) (err error) {
			var opts render.Options
			opts.Width, opts.Color = a.screen(a.output)
			if opts.Format, err = render.ParseFormat(format, render.Text, render.JSON, render.Markdown); err != nil {
				return err
			}
			specs = append(specs, a.kernels...) // before depcheck.yaml can narrow the list
			if err := a.applySettings(); err != nil {
				return err
			}
			set, err := corpus.Open(cmd.Context(), specs, a.corpusOptions())
			if errors.Is(err, store.ErrEmpty) {
				set, err = &corpus.Set{}, nil
			}
			if err != nil {
				return err
			}
			defer set.Close()
			for _, k := range set.Kernels {
				// Any question reads the modules, and says why they cannot be read.
				if _, err := k.Lookup(symbol.Symbol{}); err != nil {
					return err
				}
			}
			return a.write(a.output, func(w io.Writer) error { return render.List(w, set.Kernels, opts) })
		},
	}
	a.addKernelFlags(cmd)
	a.addOutputFlag(cmd)
	cmd.Flags().StringVar(&format, "format", "text", "`FORMAT` of the result: text, json or markdown")
	return cmd
}
