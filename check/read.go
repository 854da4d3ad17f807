package check

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
)

// ErrNoObjects means that a file or directory holds no eBPF object.
var ErrNoObjects = errors.New("no eBPF object")

// Object is a compiled eBPF object. It is read-only and safe for concurrent use.
type Object struct {
	// Path is the file that holds it: the path as given, or one below it.
	Path string
	// Name tells apart the objects of a file that embeds several, and is
	// otherwise empty.
	Name string
	// Arch is the architecture that it was compiled for, or "" if it does not tell.
	Arch string
	// Programs are in the order of the file.
	Programs []Program

	file *bpfobj.Object
}

// Program is an entry point of an [Object].
type Program struct {
	Name    string
	Section string
}

// String is the object as [Result.Object] has it: Path, then "#" and Name if it has one.
func (o *Object) String() string {
	if o.Name == "" {
		return o.Path
	}
	return o.Path + "#" + o.Name
}

// ReadObjects reads an eBPF object, the objects that an executable embeds, or
// all of these below a directory, in the order of their paths. If there is
// none the error wraps [ErrNoObjects]. A damaged object is always an error.
func ReadObjects(path string) ([]*Object, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return readDirectory(path)
	}
	return readFile(path)
}

func readDirectory(dir string) ([]*Object, error) {
	var objects []*Object
	seen := map[string]bool{} // tools often have several names, as links
	// The separator makes the walk enter a link to a directory.
	err := filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && entry.Name() == ".git" {
			return filepath.SkipDir
		}
		resolved, ok := regularFile(path)
		if !ok || seen[resolved] || entry.Type()&fs.ModeSymlink != 0 && isBelow(dir, resolved) {
			return nil
		}
		seen[resolved] = true
		found, err := readFile(path)
		if errors.Is(err, ErrNoObjects) && !namedAsObject(path) {
			return nil
		}
		objects = append(objects, found...)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s: %w in this directory: compile the programs first", dir, ErrNoObjects)
	}
	return objects, nil
}

// regularFile gives the absolute path, free of links, of a regular file.
func regularFile(path string) (string, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	return resolve(path), true
}

func resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return path
}

func isBelow(dir, resolved string) bool {
	relative, err := filepath.Rel(resolve(dir), resolved)
	return err == nil && filepath.IsLocal(relative)
}

// namedAsObject reports whether a file must be an object, going by the
// conventions of libbpf and bpf2go. Passing over a broken one would be a false pass.
func namedAsObject(path string) bool {
	path = strings.ToLower(path)
	return strings.HasSuffix(path, ".bpf.o") || strings.HasSuffix(path, "_bpfel.o") || strings.HasSuffix(path, "_bpfeb.o")
}

func readFile(path string) ([]*Object, error) {
	images, err := objectImages(path)
	if err != nil {
		return nil, err
	}
	objects := make([]*Object, len(images))
	for i, image := range images {
		if objects[i], err = newObject(path, image); err != nil {
			return nil, err
		}
	}
	if len(objects) > 1 {
		nameEmbedded(objects)
	}
	return objects, nil
}

func newObject(path string, image []byte) (*Object, error) {
	file, err := bpfobj.Read(image)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; build it again", path, err)
	}
	o := &Object{Path: path, Arch: file.Arch, file: file}
	for _, f := range file.Funcs {
		if f.Program {
			o.Programs = append(o.Programs, Program{f.Name, f.Section})
		}
	}
	return o, nil
}

// maxExecutableSize is the most that is searched for embedded objects.
const maxExecutableSize = 4 << 30

// objectImages returns the bytes of the file if it is an object, else of the objects in it.
func objectImages(path string) ([][]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	header, err := io.ReadAll(io.LimitReader(file, bpfobj.HeaderSize))
	if err != nil {
		return nil, err
	}
	switch {
	case bpfobj.IsObject(header):
		image := bytes.NewBuffer(header)
		image.Grow(int(min(info.Size(), bpfobj.MaxSize)) + bytes.MinRead)
		_, err := image.ReadFrom(io.LimitReader(file, bpfobj.MaxSize))
		return [][]byte{image.Bytes()}, err
	case !bpfobj.IsELF(header):
		return nil, fmt.Errorf("%s: %w: it is not an ELF file; give the output of clang -target bpf, or an executable that embeds it",
			path, ErrNoObjects)
	case info.Size() > maxExecutableSize:
		return nil, fmt.Errorf("%s: larger than the limit of %d GiB; give the .o files themselves", path, maxExecutableSize>>30)
	}
	images, err := bpfobj.Embedded(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(images) == 0 {
		return nil, fmt.Errorf("%s: %w: it is an ELF file, but not for eBPF, and embeds none uncompressed; give the .o files themselves",
			path, ErrNoObjects)
	}
	return images, nil
}

// nameEmbedded names each object after its source file, or else its first program.
func nameEmbedded(objects []*Object) {
	taken := map[string]bool{}
	for _, o := range objects {
		name := "object"
		if i := slices.IndexFunc(o.file.Funcs, func(f *bpfobj.Func) bool { return f.Program }); i >= 0 {
			name = o.file.Funcs[i].Name
			if source := o.file.LineAt(o.file.Funcs[i].Start).File; strings.HasSuffix(source, ".c") {
				name = strings.TrimSuffix(path.Base(source), ".c")
			}
		}
		o.Name = name
		for n := 2; taken[o.Name]; n++ {
			o.Name = name + "-" + strconv.Itoa(n)
		}
		taken[o.Name] = true
	}
}
