package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/depcheck/depcheck/internal/render"
)

// styleFlags are how show and diff are told to write their result.
type styleFlags struct {
	format string
	brief  bool
}

var historyFormats = []render.Format{render.Text, render.JSON, render.Markdown, render.HTML}

func (a *app) addStyleFlags(cmd *cobra.Command, style *styleFlags, briefUsage string) {
	a.addOutputFlag(cmd)
	cmd.Flags().StringVar(&style.format, "format", "", "`FORMAT` of the result: text, json, markdown or html (default: as -o's name ends, else text)")
	cmd.Flags().BoolVar(&style.brief, "brief", false, "in text and Markdown, "+briefUsage)
	var names []string
	for _, format := range historyFormats {
		names = append(names, string(format))
	}
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // fails only for an unknown flag
}

func (a *app) reportOptions(style styleFlags) (opts render.Options, err error) {
	opts.Width, opts.Color = a.screen(a.output)
	opts.Brief = style.brief
	opts.Format = render.Text
	if style.format != "" {
		opts.Format, err = render.ParseFormat(style.format, historyFormats...)
	} else if named := render.Format(formatOfName(a.output)); slices.Contains(historyFormats, named) {
		opts.Format = named
	}
	return opts, err
}

// needArguments asks for at least n arguments, with advice in place of cobra's count.
func needArguments(n int, advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < n {
			return errors.New(advice)
		}
		return nil
	}
}
