package corpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

// lockCorpus waits for the right to change a corpus file, and returns the file's real path.
//
// The lock is a file of its own, because the corpus is replaced. It is removed
// on unlocking, so whoever gets it must check that it is still the one in place.
func lockCorpus(ctx context.Context, path string, opts Options) (resolved string, unlock func(), err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", nil, err
	}
	for waited := false; ; {
		lock := flock.New(path+".writing", flock.SetPermissions(0o666))
		locked, err := lock.TryLock()
		if err == nil && !locked {
			if !waited {
				opts.warn(fmt.Errorf("%s: waiting for another depcheck to finish writing it", path))
			}
			waited = true
			_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
		}
		if err != nil {
			return "", nil, fmt.Errorf("lock %s: %w", path, err)
		}
		held, heldErr := lock.Stat()
		placed, placedErr := os.Stat(lock.Path())
		if heldErr == nil && placedErr == nil && os.SameFile(held, placed) {
			os.Remove(path + ".new") // left by a writer that was killed
			return path, func() { os.Remove(lock.Path()); lock.Close() }, nil
		}
		lock.Close()
	}
}

// replaceFile puts data in place of a file in one step. The caller holds the lock.
func replaceFile(path string, data []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old, statErr := os.Stat(path); statErr == nil {
		_ = f.Chmod(old.Mode().Perm()) // not every file system has modes
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = atomic.ReplaceFile(f.Name(), path)
	}
	if err != nil {
		os.Remove(f.Name())
	}
	return err
}
