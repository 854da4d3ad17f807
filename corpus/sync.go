package corpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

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
}

// SyncOptions adjust [Sync]. The zero value is ready to use.
type SyncOptions struct {
	Options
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

// SyncResult says what [Sync] did.
type SyncResult struct {
	// Outcome leaves out the kernels of the files that were Held.
	Outcome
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
func Sync(ctx context.Context, file, manifestPath string, opts SyncOptions) (SyncResult, error) {
	s, err := newSyncer(manifestPath, opts)
	if err != nil {
		return SyncResult{}, err
	}
	defer s.client.Close()
	s.resolve(ctx)
	if err := s.checkLocked(); err != nil {
		return SyncResult{}, err
	}
	record := openSyncRecord(ctx, s.cache, file)
	items := s.items()
	record.markHeld(items)
	s.fetch(ctx, items, s.Options)

	result := SyncResult{Files: len(items)}
	// What was downloaded is locked even after an interruption, or it would be downloaded again.
	if lock := s.newLock(); !s.Locked && !lock.equal(s.lock) {
		if err := lock.write(s.lockPath); err != nil {
			return result, fmt.Errorf("write %s: %w", s.lockPath, err)
		}
		result.LockFile = s.lockPath
	}
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	withholdIncomplete(items, s.unresolvedModules())
	paths, failed := outcomeOf(items)
	if len(paths) > 0 {
		record.recheck(ctx)
		if result.Outcome, err = Add(ctx, file, paths, s.Options); err == nil && len(result.Failed) == 0 {
			record.save(ctx, items)
		}
	}
	result.Failed = slices.Concat(s.unresolved(), failed, result.Failed)
	result.count(items)
	return result, err
}

func (r *SyncResult) count(items []*syncItem) {
	for _, item := range items {
		if item.held {
			r.Held++
		} else if item.downloaded {
			r.Downloaded++
		}
	}
}

// outcomeOf returns the paths that are ready to be read, and the errors of those that failed.
func outcomeOf(items []*syncItem) (paths []string, failed []error) {
	for _, item := range items {
		if item.err != nil {
			failed = append(failed, item.err)
		} else if !item.held {
			paths = append(paths, item.path)
		}
	}
	return paths, failed
}

// AddURLs is [Add] for sources of which some may be http or https URLs. It
// downloads those anew each time, since it has no sum to know them by.
func AddURLs(ctx context.Context, file string, sources []string, network Network, opts Options) (Outcome, error) {
	isURL := func(source string) bool { return strings.Contains(source, "://") }
	if !slices.ContainsFunc(sources, isURL) {
		return Add(ctx, file, sources, opts)
	}
	f, err := newFetcher(network)
	if err != nil {
		return Outcome{}, err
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
	f.fetch(ctx, items, opts)
	if ctx.Err() != nil {
		return Outcome{}, ctx.Err()
	}
	withholdIncomplete(items, kernelParts{})
	paths, failed := outcomeOf(items)
	outcome, err := Add(ctx, file, paths, opts)
	outcome.Failed = append(failed, outcome.Failed...)
	return outcome, err
}

// syncer is one run of [Sync].
type syncer struct {
	SyncOptions
	*fetcher
	dir      string // of the manifest
	lockPath string
	lock     sumsLock
	groups   []*syncGroup
	apt      aptResolver
}

func newSyncer(manifestPath string, opts SyncOptions) (*syncer, error) {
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
	s := &syncer{SyncOptions: opts, dir: filepath.Dir(manifestPath), lockPath: sumsLockPath(manifestPath)}
	if s.lock, err = readSumsLock(s.lockPath); err != nil {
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

// newLock keeps the old entries of a source that failed, and drops those of sources that are gone.
func (s *syncer) newLock() sumsLock {
	lock := sumsLock{}
	for _, g := range s.groups {
		if g.err != nil || slices.ContainsFunc(g.items, func(item *syncItem) bool { return item.Sum == "" && item.err != nil }) {
			lock[g.key] = s.lock[g.key]
			continue
		}
		for _, item := range g.items {
			if item.Sum != "" && (item.err == nil || item.Size > 0) {
				lock[g.key] = append(lock[g.key], lockedFile{g.key, item.file, item.Size, item.Sum})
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
	return isPackageName(name) && strings.Contains(path.Base(name), "modules")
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
		if item.err == nil && !item.held && isPackageName(item.Name) && failed.mayJoin(item.Name) {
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
