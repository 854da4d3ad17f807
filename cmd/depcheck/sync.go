package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/depcheck/depcheck/corpus"
	"github.com/depcheck/depcheck/internal/sync"
)

func init() { corpusCommands = append(corpusCommands, (*app).corpusSyncCommand) }

const defaultManifest = "corpus.yaml"

func (a *app) corpusSyncCommand() *cobra.Command {
	var opts sync.Options
	cmd := &cobra.Command{
		Use:   "sync [MANIFEST]",
		Short: "Download and add the kernels that a manifest lists",
		Long: `Download and add the kernels that a manifest lists; by default, corpus.yaml:

  version: 1
  sources:
    - path: kernels/*.deb
    - url: https://example.org/linux-image-6.6.30-acme_6.6.30-1_amd64.deb
    - btfhub: {distro: ubuntu, version: 20.04, arch: x86_64, releases: 5.4.0-91-generic}
    - apt: {suite: trixie, arch: [amd64, arm64], packages: 'linux-image-6.*+deb13-a??64', newest: 1}

The SHA-256 sum of each file goes into a lock file beside the manifest, such as
corpus.lock. Later runs take exactly those files, and refuse any with another sum.
A source that fails is reported, and the others are kept. No kernel is removed.`,
		Example: `  depcheck corpus sync --corpus fleet.corpus
  depcheck corpus sync fleet.yaml --update   # take what the repositories have now
  depcheck corpus sync fleet.yaml --locked   # in CI`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			manifest := defaultManifest
			if len(args) > 0 {
				manifest = args[0]
			} else if !exists(manifest) {
				return fmt.Errorf("there is no %s here; name a manifest, or see '%s --help' for how to write one", manifest, cmd.CommandPath())
			}
			file, err := a.writableCorpus()
			if err != nil {
				return err
			}
			var outcome corpus.Outcome
			opts.Progress = a.downloadProgress
			result, err := sync.Sync(cmd.Context(), a.into(cmd.Context(), file, &outcome), manifest, opts)
			if outcome.Failed = append(result.Failed, outcome.Failed...); err != nil {
				return errors.Join(append(outcome.Failed, err)...)
			}
			if result.LockFile != "" {
				printLine(a.stdout, "wrote %s", result.LockFile)
			}
			printLine(a.stdout, "files: %d; downloaded: %d; in the corpus already: %d", result.Files, result.Downloaded, result.Held)
			return a.reportAdded(file, outcome)
		},
	}
	a.addCorpusFlag(cmd)
	addNetworkFlags(cmd, &opts.Network)
	flags := cmd.Flags()
	flags.BoolVar(&opts.Update, "update", false, "look every source up afresh, and rewrite the lock file")
	flags.BoolVar(&opts.Locked, "locked", false, "fail unless the lock file matches the manifest")
	flags.StringVar(&opts.AptMirror, "apt-mirror", "", "the `URL` for apt sources that name no mirror (default: this machine's)")
	flags.StringVar(&opts.AptKeyring, "apt-keyring", "", "the keyring `FILE` for apt sources that name none (default: this machine's)")
	flags.StringVar(&opts.BTFHubMirror, "btfhub-mirror", "", "the `URL` of a copy of BTFHub's archive")
	return cmd
}

func addNetworkFlags(cmd *cobra.Command, n *sync.Network) {
	flags := cmd.Flags()
	flags.StringVar(&n.CacheDir, "cache-dir", "", "keep downloads in `DIR` (default: depcheck in your cache directory)")
	flags.BoolVar(&n.Offline, "offline", false, "open no connection")
	flags.StringVar(&n.Proxy, "proxy", "", "download through the proxy at `URL` (default: HTTPS_PROXY, HTTP_PROXY and NO_PROXY)")
	flags.DurationVar(&n.Timeout, "timeout", time.Minute, "give up on a server that is silent for this long")
	flags.IntVar(&n.Retries, "retries", 3, "repeat a failed download up to `N` times")
	flags.IntVarP(&n.Jobs, "jobs", "j", 4, "download `N` files at once")
}
