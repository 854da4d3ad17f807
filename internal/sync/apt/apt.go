// Package apt lists the packages of a signed apt repository, and reads which
// repositories a machine is set up to use.
package apt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"pault.ag/go/debian/control"
	"pault.ag/go/debian/version"

	"github.com/depcheck/depcheck/internal/kernelfile/compress"
	"github.com/depcheck/depcheck/internal/sync/download"
)

// Limits on a repository's own files. Debian's have 0.2 MB and 60 MB.
const (
	maxReleaseSize = 16 << 20
	maxIndexSize   = 512 << 20
)

// ErrExpired means that a Release file is past its Valid-Until date.
var ErrExpired = errors.New("expired")

// Repository is one suite on one mirror.
type Repository struct {
	Mirror *url.URL
	Suite  string
	// Keys are those that may sign its Release file.
	Keys openpgp.EntityList
	// AllowExpired accepts an old Release file, as snapshots and archives have.
	AllowExpired bool
}

// Release is a suite's list of indexes, with its signature checked.
type Release struct {
	client  *download.Client
	dir     *url.URL
	fields  map[string]string
	indexes map[string]index
}

type index struct {
	sum  download.Sum
	size int64
}

// Open fetches the suite's Release file. It refuses one that none of the keys
// signed, that is for another suite, or that has expired.
func (r Repository) Open(ctx context.Context, client *download.Client) (*Release, error) {
	dir := download.Join(r.Mirror, "dists/"+r.Suite)
	text, err := fetchSigned(ctx, client, dir, r.Keys)
	if err != nil {
		return nil, err
	}
	release := &Release{client: client, dir: dir, indexes: map[string]index{}}
	err = paragraphs(bytes.NewReader(text), func(fields map[string]string) error {
		release.fields = fields
		return nil
	})
	if err == nil {
		err = r.check(release.fields)
	}
	if err != nil {
		return nil, fmt.Errorf("the Release file of %s: %w", download.Public(dir), err)
	}
	for line := range strings.Lines(release.fields["sha256"]) {
		if words := strings.Fields(line); len(words) == 3 {
			sum, sumErr := download.ParseSum(words[0])
			if size, err := strconv.ParseInt(words[1], 10, 64); err == nil && sumErr == nil {
				release.indexes[words[2]] = index{sum, size}
			}
		}
	}
	return release, nil
}

// check keeps a mirror from passing off another signed file, of another suite or day.
func (r Repository) check(fields map[string]string) error {
	// Debian once had suites such as buster/updates, whose code name was buster.
	suite, _, _ := strings.Cut(r.Suite, "/")
	named := fields["suite"] != "" || fields["codename"] != ""
	if named && suite != fields["suite"] && suite != fields["codename"] && r.Suite != fields["suite"] {
		return fmt.Errorf("it is for the suite %q", strings.TrimSpace(fields["suite"]+" "+fields["codename"]))
	}
	until := fields["valid-until"]
	if until == "" || r.AllowExpired {
		return nil
	}
	for _, layout := range []string{"Mon, _2 Jan 2006 15:04:05 MST", "Mon, _2 Jan 2006 15:04:05 -0700"} {
		if end, err := time.Parse(layout, until); err == nil && time.Now().After(end) {
			return fmt.Errorf("it %w on %s", ErrExpired, until)
		} else if err == nil {
			return nil
		}
	}
	return fmt.Errorf("%q is no date", until)
}

// Package is a package in an index.
type Package struct {
	Name    string
	Version version.Version
	// File is its path on the mirror.
	File string
	Sum  download.Sum
	Size int64
}

// Packages fetches the index of one component and architecture.
func (r *Release) Packages(ctx context.Context, component, arch string) ([]Package, error) {
	dir := component + "/binary-" + arch
	err := fmt.Errorf("%s has no %s; its components are %q and its architectures %q",
		download.Public(r.dir), dir, r.fields["components"], r.fields["architectures"])
	for _, name := range []string{"Packages.xz", "Packages.gz", "Packages.zst", "Packages.bz2", "Packages"} {
		listed, ok := r.indexes[dir+"/"+name]
		if !ok {
			continue
		}
		names := []string{name}
		if r.fields["acquire-by-hash"] == "yes" { // stays put while a mirror is being updated
			names = []string{"by-hash/SHA256/" + string(listed.sum), name}
		}
		for _, name := range names {
			var packages []Package
			if packages, err = r.fetchIndex(ctx, download.Join(r.dir, dir+"/"+name), listed); !errors.Is(err, download.ErrNotFound) {
				return packages, err
			}
		}
	}
	return nil, err
}

func (r *Release) fetchIndex(ctx context.Context, u *url.URL, listed index) ([]Package, error) {
	data, err := r.client.Bytes(ctx, u, min(listed.size, maxIndexSize))
	if err != nil {
		return nil, err
	}
	var packages []Package
	if err = download.SumOf(data).Check(listed.sum); err == nil {
		packages, err = parseIndex(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", download.Public(u), err)
	}
	return packages, nil
}

// parseIndex leaves the sum or the file of a package empty where it is not
// valid, so that only a package that is chosen is refused for it.
func parseIndex(data []byte) ([]Package, error) {
	data, err := compress.Bytes(data, maxIndexSize)
	if err != nil {
		return nil, err
	}
	var packages []Package
	err = paragraphs(bytes.NewReader(data), func(fields map[string]string) error {
		p := Package{Name: fields["package"]}
		p.Version, _ = version.Parse(fields["version"])
		p.Sum, _ = download.ParseSum(fields["sha256"])
		p.Size, _ = strconv.ParseInt(fields["size"], 10, 64)
		if file := path.Clean(fields["filename"]); fs.ValidPath(file) && file != "." {
			p.File = file
		}
		packages = append(packages, p)
		return nil
	})
	return packages, err
}

// paragraphs visits each paragraph of a control file, with its names in lower case.
func paragraphs(r io.Reader, visit func(fields map[string]string) error) error {
	reader, err := control.NewParagraphReader(r, nil)
	for err == nil {
		var p *control.Paragraph
		if p, err = reader.Next(); err != nil {
			break
		}
		fields := make(map[string]string, len(p.Values))
		for _, name := range p.Order {
			fields[strings.ToLower(name)] = p.Values[name]
		}
		err = visit(fields)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Select returns the latest version of each package whose name matches a
// pattern of [path.Match], newest first. If newest is positive, it keeps the
// packages of only that many versions.
func Select(packages []Package, pattern string, newest int) ([]Package, error) {
	var matches, chosen []Package
	for _, p := range packages {
		if ok, _ := path.Match(pattern, p.Name); ok {
			matches = append(matches, p)
		}
	}
	slices.SortFunc(matches, func(a, b Package) int {
		if order := version.Compare(b.Version, a.Version); order != 0 {
			return order
		}
		return strings.Compare(a.Name, b.Name)
	})
	taken, versions := map[string]bool{}, 0
	for _, p := range matches {
		if taken[p.Name] {
			continue
		}
		if len(chosen) == 0 || version.Compare(p.Version, chosen[len(chosen)-1].Version) != 0 {
			if versions++; newest > 0 && versions > newest {
				break
			}
		}
		if p.Sum == "" || p.File == "" {
			return nil, fmt.Errorf("the index gives %s no valid SHA256 or Filename", p.Name)
		}
		taken[p.Name] = true
		chosen = append(chosen, p)
	}
	return chosen, nil
}
