// Package sync brings the files that a manifest lists to this machine, checks them
// against a lock file, and hands them to a corpus. It alone uses the network.
package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/depcheck/depcheck/internal/kernelfile/naming"
	"github.com/depcheck/depcheck/internal/sync/download"
)

// Network says how files are downloaded. The zero value is ready to use.
type Network struct {
	// CacheDir keeps the downloads. If empty, it is depcheck under [os.UserCacheDir].
	CacheDir string
	// Offline takes files from the cache alone, and opens no connection.
	Offline bool
	// Proxy is the URL of a proxy. If empty, HTTPS_PROXY, HTTP_PROXY and NO_PROXY apply.
	Proxy string
	// Timeout is the longest that a server may be silent. Zero means a minute.
	Timeout time.Duration
	// Retries is how often a request is repeated after a fault that may pass.
	Retries int
	// Jobs is how many files are fetched at once. Zero means 4.
	Jobs int
	// Progress, if set, hears of a download of total steps, and returns how to show its steps and its end.
	Progress func(total int64) (add func(steps int64), done func())
}

// Corpus is where the files go.
type Corpus struct {
	Path string
	// Add reads files into it, and returns those of them that gave no kernel.
	Add func(paths []string) (unread []string, err error)
}

// Options adjust [Sync]. The zero value is ready to use.
type Options struct {
	Network
	// Update resolves every source afresh, and replaces what the lock file says.
	Update bool
	// Locked refuses to go on unless the lock file covers exactly the manifest's sources.
	Locked bool
	// AptMirror and AptKeyring serve the apt sources that name none. If empty,
	// this machine's apt configuration does.
	AptMirror, AptKeyring string
	// BTFHubMirror serves the BTFHub sources that name none, in place of BTFHub itself.
	BTFHubMirror string
}

// Result says what [Sync] did.
type Result struct {
	// Failed says why each source that did not get as far as [Corpus.Add] was left out.
	Failed []error
	// Files is how many files the manifest stands for. Of those, Held were in the
	// corpus already and were not read, and Downloaded were not in the cache.
	Files, Held, Downloaded int
	// LockFile is the path of the lock file if it was written, else empty.
	LockFile string
}

// Sync adds the kernels that a manifest lists to the corpus file, and records
// the SHA-256 sum of each of their files in a lock file beside the manifest.
// A file that no longer has its sum is refused. Sync removes no kernel.
//
// Sources that fail are listed in the result, and do not stop the others.
func Sync(ctx context.Context, into Corpus, manifestPath string, opts Options) (Result, error) {
	s, err := newSyncer(manifestPath, opts)
	if err != nil {
		return Result{}, err
	}
	defer s.client.Close()
	s.resolve(ctx)
	if err := s.checkLocked(); err != nil {
		return Result{}, err
	}
	record := openRecord(ctx, s.cache, into.Path)
	items := s.items()
	record.markHeld(items)
	s.fetch(ctx, items)
	withholdIncomplete(items, s.unresolvedModules())
	record.recheck(ctx)
	failed, whole, err := handOver(ctx, items, into)
	if whole {
		record.save(ctx, items)
	}
	result := Result{Files: len(items), Failed: append(s.unresolved(), failed...)}
	result.count(items)
	// What is known is locked even after an interruption, or it would be downloaded again.
	if lock := s.newLock(); !s.Locked && (s.lockHasSecrets || !lock.equal(s.lock)) {
		result.LockFile, err = s.lockPath, cmp.Or(err, lock.write(context.WithoutCancel(ctx), s.lockPath))
	}
	return result, err
}

func (r *Result) count(items []*syncItem) {
	for _, item := range items {
		if item.held {
			r.Held++
		} else if item.downloaded {
			r.Downloaded++
		}
	}
}

// handOver adds the items that are ready, and returns the errors of the others. It
// reports whether all gave kernels, and takes a first download that gave none out of the cache.
func handOver(ctx context.Context, items []*syncItem, into Corpus) (failed []error, whole bool, err error) {
	var paths, unread []string
	for _, item := range items {
		if item.err != nil {
			failed = append(failed, item.err)
		} else if !item.held {
			paths = append(paths, item.path)
		}
	}
	if err = ctx.Err(); err == nil && len(paths) > 0 {
		unread, err = into.Add(paths)
	}
	for _, item := range items {
		refused := slices.Contains(unread, item.path)
		item.vouched = item.vouched || item.held || item.err == nil && err == nil && !refused
		if refused && item.downloaded && !item.vouched {
			os.Remove(item.path)
		} else if refused && item.locked {
			failed = append(failed, fmt.Errorf("%s is locked to a file that gave no kernel; %s", item.Name, updateAdvice))
		}
	}
	return failed, err == nil && len(paths) > 0 && len(unread) == 0, err
}

// Add hands sources to a corpus, of which some may be http or https URLs, and returns the errors of
// those that could not be fetched. It downloads them anew each time, since it has no sum to know them by.
func Add(ctx context.Context, into Corpus, sources []string, network Network) (failed []error, err error) {
	isURL := func(source string) bool { return strings.Contains(source, "://") }
	if !slices.ContainsFunc(sources, isURL) {
		_, err = into.Add(sources)
		return nil, err
	}
	f, err := newFetcher(network)
	if err != nil {
		return nil, err
	}
	defer f.client.Close()
	items := make([]*syncItem, len(sources))
	for i, source := range sources {
		items[i] = &syncItem{Request: download.Request{Name: source}}
		if !isURL(source) {
			items[i].path = source
		} else if items[i].URL, items[i].err = download.ParseURL(source); items[i].err == nil {
			items[i].Name = nameOfURL(items[i].URL)
		}
	}
	f.fetch(ctx, items)
	withholdIncomplete(items, kernelParts{})
	failed, _, err = handOver(ctx, items, into)
	return failed, err
}

// syncer is one run of [Sync].
type syncer struct {
	Options
	*fetcher
	dir      string // of the manifest
	lockPath string
	lock     sumsLock
	// lockHasSecrets says that the file spells out the query of a URL.
	lockHasSecrets bool
	groups         []*syncGroup
	apt            aptResolver
}

func newSyncer(manifestPath string, opts Options) (*syncer, error) {
	if opts.Update && (opts.Locked || opts.Offline) {
		return nil, errors.New("an update can be neither locked nor offline")
	}
	if err := errors.Join(checkOptionalURL(opts.AptMirror), checkOptionalURL(opts.BTFHubMirror)); err != nil {
		return nil, fmt.Errorf("mirror: %w", err)
	}
	m, err := readManifest(manifestPath)
	if err != nil {
		return nil, err
	}
	s := &syncer{Options: opts, dir: filepath.Dir(manifestPath), lockPath: sumsLockPath(manifestPath)}
	if s.lock, s.lockHasSecrets, err = readSumsLock(s.lockPath); err != nil {
		return nil, err
	}
	if s.groups, err = expandManifest(m); err != nil {
		return nil, fmt.Errorf("%s: %w", manifestPath, err)
	}
	for _, g := range s.groups {
		if s.Locked && s.lock[g.key] == nil && g.source.Path == "" {
			return nil, fmt.Errorf("%s lacks %s; sync without --locked to add it", s.lockPath, g.key)
		}
	}
	s.fetcher, err = newFetcher(opts.Network)
	return s, err
}

func (s *syncer) items() []*syncItem {
	var items []*syncItem
	for _, g := range s.groups {
		items = append(items, g.items...)
	}
	return items
}

// newLock has the files that are vouched for. It keeps the old entries of
// the others and of a source that failed, and drops those of sources that are gone.
func (s *syncer) newLock() sumsLock {
	lock := sumsLock{}
	for _, g := range s.groups {
		old := s.lock[g.key]
		if g.err != nil {
			lock[g.key] = old
		}
		for _, item := range g.items {
			if item.Sum != "" && (item.vouched || s.Locked) && (item.err == nil || item.Size > 0) {
				lock[g.key] = append(lock[g.key], lockedFile{g.key, item.file, item.Size, item.Sum})
			} else if i := slices.IndexFunc(old, func(f lockedFile) bool { return f.File == item.file }); i >= 0 {
				lock[g.key] = append(lock[g.key], old[i])
			}
		}
	}
	return lock
}

func (s *syncer) checkLocked() error {
	if s.Locked && !s.newLock().equal(s.lock) {
		return fmt.Errorf("%s does not match its manifest; sync without --locked to bring it up to date", s.lockPath)
	}
	return nil
}

// unresolved returns the errors of the groups whose files could not be listed.
func (s *syncer) unresolved() (failed []error) {
	for _, g := range s.groups {
		if g.err != nil {
			failed = append(failed, g.err)
		}
	}
	return failed
}

// unresolvedModules returns what is known of the packages of modules among those groups.
func (s *syncer) unresolvedModules() (parts kernelParts) {
	for _, g := range s.groups {
		if name := g.nameHint(); g.err != nil && isModulesPackage(name) {
			parts.add(name)
			parts.anything = parts.anything || strings.ContainsAny(name, "*?[")
		}
	}
	return parts
}

func isModulesPackage(name string) bool {
	return naming.IsPackage(name) && strings.Contains(path.Base(name), "modules")
}

// withholdIncomplete keeps back the other parts of a kernel when a package of its
// modules has failed. With only some of them, it would seem to lack the rest's symbols.
func withholdIncomplete(items []*syncItem, failed kernelParts) {
	for _, item := range items {
		if item.err != nil && isModulesPackage(item.Name) {
			failed.add(item.Name)
		}
	}
	for _, item := range items {
		if item.err == nil && !item.held && naming.IsPackage(item.Name) && failed.mayJoin(item.Name) {
			item.err = fmt.Errorf("%s: not added, since a package that failed may hold its modules", path.Base(item.Name))
		}
	}
}

func cacheDirectory(dir string) (download.Cache, error) {
	if dir != "" {
		return download.Cache(dir), nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache: %w; name one with --cache-dir", err)
	}
	return download.Cache(filepath.Join(dir, "depcheck")), nil
}
