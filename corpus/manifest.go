package corpus

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/internal/download"
)

const (
	manifestVersion = 1
	// maxManifestSize holds for a lock file too, and is room for 50,000 files.
	maxManifestSize = 16 << 20
	// maxManifestFiles is the most files that a manifest may name.
	maxManifestFiles = 50_000
)

// manifest says where the kernels of a corpus come from. docs/sync.md describes it.
type manifest struct {
	Version wholeNumber      `yaml:"version"`
	Sources []manifestSource `yaml:"sources"`
}

// manifestSource has one of Path, URL, BTFHub and Apt.
type manifestSource struct {
	Path   string        `yaml:"path"`
	URL    string        `yaml:"url"`
	SHA256 string        `yaml:"sha256"`
	BTFHub *btfhubSource `yaml:"btfhub"`
	Apt    *aptSource    `yaml:"apt"`
}

type btfhubSource struct {
	Distro   string   `yaml:"distro"`
	Version  string   `yaml:"version"`
	Arch     wordList `yaml:"arch"`
	Releases wordList `yaml:"releases"`
	Mirror   string   `yaml:"mirror"`
}

type aptSource struct {
	Suite        string      `yaml:"suite"`
	Component    string      `yaml:"component"`
	Arch         wordList    `yaml:"arch"`
	Packages     wordList    `yaml:"packages"`
	Newest       wholeNumber `yaml:"newest"`
	Mirror       string      `yaml:"mirror"`
	Keyring      string      `yaml:"keyring"`
	AllowExpired bool        `yaml:"allow-expired"`
}

func readManifest(file string) (*manifest, error) {
	var m manifest
	if err := readVersionedYAML(file, manifestVersion, &m); err != nil {
		return nil, err
	}
	if len(m.Sources) == 0 {
		return nil, fmt.Errorf("%s lists no sources", file)
	}
	for i := range m.Sources {
		if err := m.Sources[i].normalize(); err != nil {
			return nil, fmt.Errorf("%s: source %d: %w", file, i+1, err)
		}
	}
	return &m, nil
}

func (s *manifestSource) normalize() error {
	kinds := 0
	for _, given := range []bool{s.Path != "", s.URL != "", s.BTFHub != nil, s.Apt != nil} {
		if given {
			kinds++
		}
	}
	switch {
	case kinds != 1:
		return errors.New(`give exactly one of path, url, btfhub and apt, with "- " before each`)
	case s.SHA256 != "" && s.URL == "":
		return errors.New("sha256 goes with url alone; the lock file has the sums of the rest")
	case s.BTFHub != nil:
		return s.BTFHub.normalize()
	case s.Apt != nil:
		return s.Apt.normalize()
	case strings.Contains(s.Path, "://"):
		return errors.New(`an address goes after "url:", not "path:"`)
	case s.SHA256 != "":
		sum, err := download.ParseSum(strings.TrimSpace(s.SHA256))
		if err != nil {
			return err
		}
		s.SHA256 = string(sum)
	}
	s.URL = strings.TrimSpace(s.URL)
	return checkOptionalURL(s.URL)
}

func checkOptionalURL(address string) (err error) {
	if address != "" {
		_, err = download.ParseURL(address)
	}
	return err
}

func (s *btfhubSource) normalize() error {
	s.Distro, s.Version = strings.ToLower(strings.TrimSpace(s.Distro)), strings.ToLower(strings.TrimSpace(s.Version))
	if err := needKeys("btfhub", map[string]int{"distro": len(s.Distro), "version": len(s.Version), "arch": len(s.Arch), "releases": len(s.Releases)}); err != nil {
		return err
	}
	for i, arch := range s.Arch {
		if s.Arch[i] = debianArch(arch); s.Arch[i] == "amd64" {
			s.Arch[i] = "x86_64"
		}
	}
	for i, release := range s.Releases {
		s.Releases[i] = strings.TrimSuffix(release, btfhubSuffix)
		if strings.ContainsAny(release, "*?[") {
			return fmt.Errorf("%q is a pattern, but BTFHub has no index to search; name each release as uname -r prints it", release)
		}
	}
	return errors.Join(checkNames(s.Distro, s.Version), checkNames(s.Arch...), checkNames(s.Releases...), checkOptionalURL(s.Mirror))
}

func (s *aptSource) normalize() error {
	s.Suite, s.Component = strings.TrimSpace(s.Suite), strings.TrimSpace(s.Component)
	if s.Component == "" {
		s.Component = "main"
	}
	if err := needKeys("apt", map[string]int{"suite": len(s.Suite), "arch": len(s.Arch), "packages": len(s.Packages)}); err != nil {
		return err
	}
	if err := checkNames(strings.Split(s.Suite+"/"+s.Component, "/")...); err != nil {
		return fmt.Errorf("%w; give one suite and one component, such as trixie and main (a flat repository is not supported)", err)
	}
	for i, arch := range s.Arch {
		s.Arch[i] = debianArch(arch)
	}
	for i, pattern := range s.Packages {
		s.Packages[i] = strings.ToLower(pattern) // as Debian's policy has all names
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q is not a valid pattern", pattern)
		}
	}
	return errors.Join(checkNames(s.Arch...), checkOptionalURL(s.Mirror))
}

// needKeys names the keys whose values have no length.
func needKeys(source string, lengths map[string]int) error {
	maps.DeleteFunc(lengths, func(_ string, length int) bool { return length > 0 })
	if len(lengths) > 0 {
		return fmt.Errorf("%s needs a value for %s", source, strings.Join(slices.Sorted(maps.Keys(lengths)), " and "))
	}
	return nil
}

// checkNames refuses what cannot be one part of a path on a server.
func checkNames(names ...string) error {
	for _, name := range names {
		odd := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`/\,`, r) }
		if name == "" || strings.HasSuffix(name, ".") || strings.ContainsFunc(name, odd) {
			return fmt.Errorf("%q is not a plain name in ASCII", name)
		}
	}
	return nil
}

// debianArch spells an architecture as dpkg does.
func debianArch(arch string) string {
	arch = strings.ToLower(arch)
	switch CanonicalArch(arch) {
	case "x86_64":
		return "amd64"
	case "arm64":
		return "arm64"
	case "ppc64le":
		return "ppc64el"
	case "i686":
		return "i386"
	case "arm":
		if arch != "armel" {
			return "armhf"
		}
	}
	return arch
}
