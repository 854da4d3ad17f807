package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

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
	Version int              `yaml:"version"`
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
	Suite        string   `yaml:"suite"`
	Component    string   `yaml:"component"`
	Arch         wordList `yaml:"arch"`
	Packages     wordList `yaml:"packages"`
	Newest       int      `yaml:"newest"`
	Mirror       string   `yaml:"mirror"`
	Keyring      string   `yaml:"keyring"`
	AllowExpired bool     `yaml:"allow-expired"`
}

// wordList is a YAML list, or one text with commas or spaces between its words.
type wordList []string

func (w *wordList) UnmarshalYAML(node *yaml.Node) error {
	items := []string{node.Value}
	if node.Kind != yaml.ScalarNode {
		if err := node.Decode(&items); err != nil {
			return err
		}
	}
	*w = strings.Fields(strings.ReplaceAll(strings.Join(items, " "), ",", " "))
	return nil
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

// readVersionedYAML decodes a file whose keys must all be known. It looks at the
// version first, since a newer file may have any keys.
func readVersionedYAML(file string, version int, into any) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxManifestSize+1))
	if err != nil {
		return err
	} else if len(data) > maxManifestSize {
		return fmt.Errorf("%s is over the limit of %d MiB", file, maxManifestSize>>20)
	}
	var head struct {
		Version int `yaml:"version"`
	}
	switch err := yaml.Unmarshal(data, &head); {
	case err != nil:
		return yamlFault(file, err)
	case head.Version <= 0:
		return fmt.Errorf("%s needs the line \"version: %d\"", file, version)
	case head.Version > version:
		return fmt.Errorf("%s has format version %d, and this depcheck reads %d; upgrade depcheck", file, head.Version, version)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); err != nil {
		return yamlFault(file, err)
	}
	for {
		var more any
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil || more != nil {
			return fmt.Errorf("%s has a second YAML document after \"---\"; join them into one", file)
		}
	}
}

// yamlFault rewords the first of the library's complaints, which name Go types.
func yamlFault(file string, err error) error {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if all := (*yaml.TypeError)(nil); errors.As(err, &all) {
		text = all.Errors[0]
	}
	for _, r := range [][2]string{
		{`field (.*) not found in type corpus.btfhubSource`, `unknown key "$1"; btfhub has distro, version, arch, releases and mirror`},
		{`field (.*) not found in type corpus.aptSource`, `unknown key "$1"; apt has suite, component, arch, packages, newest, mirror, keyring and allow-expired`},
		{`field (.*) not found in type corpus.manifestSource`, `unknown key "$1"; a source has path, url, sha256, btfhub or apt, and the keys of the last two are indented further`},
		{`field (.*) not found in type .*`, `unknown key "$1"`},
		{`cannot unmarshal .* into int`, `expected a whole number`},
		{`cannot unmarshal .* into bool`, `expected true or false`},
		{`cannot unmarshal .* into string`, `expected a single value`},
		{`cannot unmarshal .* into \[\].*`, `expected a list, with "- " before each item`},
		{`cannot unmarshal .* into corpus.manifestSource`, `a source starts with "path:", "url:", "btfhub:" or "apt:"`},
		{`cannot unmarshal .* into .*`, `expected lines of "key: value"`},
	} {
		text = regexp.MustCompile("(?s)"+r[0]).ReplaceAllString(text, r[1])
	}
	return fmt.Errorf("%s: %s", file, text)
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
	if s.Distro == "" || s.Version == "" || len(s.Arch) == 0 || len(s.Releases) == 0 {
		return errors.New("btfhub needs distro, version, arch and releases")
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
	switch {
	case s.Suite == "" || len(s.Arch) == 0 || len(s.Packages) == 0:
		return errors.New("apt needs suite, arch and packages")
	case !fs.ValidPath(s.Suite) || !fs.ValidPath(s.Component) || strings.ContainsAny(s.Suite+s.Component, " ,"):
		return errors.New("suite and component are one name each, such as trixie and main; flat repositories are not supported")
	case s.Newest < 0:
		return errors.New("newest must be 1 or more")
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

// checkNames refuses what cannot be one part of a path on a server.
func checkNames(names ...string) error {
	for _, name := range names {
		if strings.Trim(name, ".") == "" || strings.ContainsAny(name, `/\ `) {
			return fmt.Errorf("%q is not a plain name", name)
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
