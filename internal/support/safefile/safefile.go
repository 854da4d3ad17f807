// Package safefile writes files so that a failure leaves the old content, and
// tells where paths really lead.
package safefile

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
)

// Write puts what render writes in place of the file at path, in one step. The
// file keeps its mode, and a link keeps leading to it. A device or a pipe has
// nothing to lose, and is simply written to.
func Write(ctx context.Context, path string, render func(io.Writer) error) error {
	old, err := os.Stat(path)
	_, entryErr := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && entryErr == nil:
		return fmt.Errorf("%s is a link that leads nowhere; remove it, or name another file", path)
	case err == nil && (!old.Mode().IsRegular() || isDescriptor(path)):
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return errors.Join(Buffered(f, render), f.Close())
	}
	target := Resolve(path)
	f, err := os.OpenFile(filepath.Join(filepath.Dir(target), ".depcheck-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	defer context.AfterFunc(ctx, func() { os.Remove(f.Name()) })() // the process may end before render does
	if old != nil {
		_ = f.Chmod(old.Mode().Perm()) // not every file system has modes
	}
	err = Buffered(f, render)
	for _, step := range []func() error{f.Sync, f.Close, ctx.Err, func() error { return atomic.ReplaceFile(f.Name(), target) }} {
		if err == nil {
			err = step()
		}
	}
	f.Close()
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == f.Name() {
		return fmt.Errorf("write %s: %w; it is left as it was", path, failed.Err)
	}
	return err
}

// isDescriptor knows /dev/stdout and its like, which may lead to a file that the shell has open.
func isDescriptor(path string) bool {
	return strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/")
}

// Buffered lets render make many small writes to out.
func Buffered(out io.Writer, render func(io.Writer) error) error {
	w := bufio.NewWriterSize(out, 64<<10)
	if err := render(w); err != nil {
		return err
	}
	return w.Flush()
}

// Exists reports whether a path leads to something.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Resolve returns the absolute path, free of links, that a path leads to. The file need not exist.
func Resolve(path string) string {
	if !filepath.IsAbs(path) {
		dir, _ := os.Getwd()
		path = dir + string(filepath.Separator) + path // not cleaned, as ".." leads from a link's target
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	dir, name := filepath.Split(strings.TrimRight(filepath.FromSlash(path), string(filepath.Separator)))
	if dir == "" || name == "" {
		return path
	}
	return filepath.Join(Resolve(dir), name)
}

// Within reports whether a path leads to dir, or to a place below it.
func Within(dir, path string) bool {
	relative, err := filepath.Rel(Resolve(dir), Resolve(path))
	return err == nil && filepath.IsLocal(relative)
}

// Start takes a path as a file in dir spells it, which may be absolute or begin with "~/". It says where that starts, and what follows.
func Start(dir, path string) (start, rest string) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return home, rest
		}
	}
	if volume := filepath.VolumeName(path); filepath.IsAbs(path) {
		return volume + string(filepath.Separator), path[len(volume):]
	}
	return dir, path
}

// From spells such a path from the working directory.
func From(dir, path string) string {
	start, rest := Start(dir, path)
	return filepath.Join(start, rest)
}
