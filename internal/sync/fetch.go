package sync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/depcheck/depcheck/internal/sync/download"
)

// fetcher brings files into the cache.
type fetcher struct {
	client  *download.Client
	cache   download.Cache
	network Network
}

func newFetcher(n Network) (*fetcher, error) {
	if n.Timeout < 0 || n.Retries < 0 || n.Jobs < 0 {
		return nil, errors.New("the time-out, the retries and the jobs cannot be negative")
	}
	cache, err := CacheDirectory(n.CacheDir)
	if err != nil {
		return nil, err
	}
	n.Timeout = cmp.Or(n.Timeout, time.Minute)
	client, err := download.NewClient(n.Settings)
	return &fetcher{client, download.Cache(cache), n}, err
}

// fetch gives each item that needs one a path, or else an error.
func (f *fetcher) fetch(ctx context.Context, items []*syncItem) {
	items = slices.DeleteFunc(slices.Clone(items), func(item *syncItem) bool { return item.held || item.path != "" || item.err != nil })
	if len(items) == 0 {
		return
	}
	// The meter counts bytes if all sizes are known, and else gives each file an equal share.
	sized := !slices.ContainsFunc(items, func(item *syncItem) bool { return item.Size <= 0 || item.unpack != nil })
	share := func(item *syncItem) int64 {
		if sized {
			return min(item.Size, download.MaxFileSize)
		}
		return 1000
	}
	var total int64
	for _, item := range items {
		total += share(item)
	}
	meter := f.network.Progress.Meter("downloading", total)
	defer meter.Done()
	var group errgroup.Group
	group.SetLimit(cmp.Or(f.network.Jobs, 4))
	for _, item := range items {
		group.Go(func() error {
			shown, steps := int64(0), share(item)
			item.Progress = func(done, total int64) {
				if now := int64(float64(steps) * float64(done) / float64(max(total, done))); total > 0 && now > shown {
					meter.Add(now - shown)
					shown = now
				}
			}
			item.err = f.fetchOne(ctx, item)
			meter.Add(steps - shown)
			return nil
		})
	}
	_ = group.Wait() // the errors are in the items
}

func (f *fetcher) fetchOne(ctx context.Context, item *syncItem) (err error) {
	file, cached := f.cache.Find(ctx, item.Request)
	if !cached {
		file, err = f.download(ctx, item)
	}
	switch {
	case item.locked && errors.Is(err, download.ErrWrongSum):
		return OptionUpdate.errorf("%w; %s", err, updateAdvice)
	case item.locked && item.file != "" && errors.Is(err, download.ErrNotFound):
		return OptionUpdate.errorf("%w; if a newer package has replaced it, update the lock file", err)
	case err != nil:
		return err
	}
	if item.verify != nil {
		if err = item.verify(file.Path); err != nil && !cached {
			os.Remove(file.Path)
		}
		item.vouched = err == nil
	}
	if err == nil && item.unpack != nil {
		file.Path, err = item.unpack(file.Path, item.Progress)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", item.Name, err)
	}
	item.path, item.Sum, item.Size, item.downloaded = file.Path, file.Sum, file.Size, !cached
	return nil
}

func (f *fetcher) download(ctx context.Context, item *syncItem) (file download.File, err error) {
	urls, request := []*url.URL{item.URL}, item.Request
	if item.locate != nil {
		if urls, err = item.locate(); err != nil {
			return file, fmt.Errorf("%s: %w", item.Name, err)
		}
	}
	if item.unpack != nil {
		request.Progress = nil // the work is in the unpacking
	}
	err = tryEach(urls, func(u *url.URL) (err error) {
		request.URL = u
		file, err = cmp.Or(item.client, f.client).Fetch(ctx, f.cache, request)
		return err
	})
	return file, err
}

// tryEach stops at the first address that works. If none does, it returns the first error that says
// more than that the file is not there. A host that has given such an error is not asked again.
func tryEach(urls []*url.URL, try func(*url.URL) error) error {
	var absence, fault error
	tried, broken := map[string]bool{}, map[string]bool{}
	for _, u := range urls {
		if tried[u.String()] || broken[u.Host] {
			continue
		}
		tried[u.String()] = true
		if err := try(u); err == nil {
			return nil
		} else if download.IsMissing(err) {
			absence = cmp.Or(absence, err)
		} else {
			fault, broken[u.Host] = cmp.Or(fault, err), true
		}
	}
	return cmp.Or(fault, absence)
}
