package sync

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/depcheck/depcheck/internal/kernelfile/naming"
	"github.com/depcheck/depcheck/internal/support/yamlfile"
	"github.com/depcheck/depcheck/internal/sync/download"
)

const (
	manifestVersion = 1
	// maxManifestFiles is the most files that a manifest may name.
	maxManifestFiles = 50_000
)

// manifest says where the kernels of a corpus come from. docs/sync.md describes it.
type manifest struct {
	Sources []manifestSource
}

// manifestSource has one of Path, URL, BTFHub, Apt, RPM, OCI and Distro.
type manifestSource struct {
	Path   string
	URL    string
	SHA256 string
	BTFHub *btfhubSource
	Apt    *aptSource
	RPM    *rpmSource
	OCI    *ociSource
	Distro *distroSource
}

type btfhubSource struct {
	Distro   string
	Version  string
	Arch     []string
	Releases []string
	Mirror   string
}

type aptSource struct {
	Suite        string
	Component    string
	Arch         []string
	Packages     []string
	Newest       int
	Mirror       string
	Keyring      string
	AllowExpired bool
}

func readManifest(file string) (*manifest, error) {
	data, err := yamlfile.Read(file)
	if err != nil {
		return nil, err
	}
	var m manifest
	err = yamlfile.Parse(file, data, manifestVersion, func(d *yamlfile.Decoder) yamlfile.Keys {
		return yamlfile.Keys{"sources": d.Each(func(n *yaml.Node) { m.Sources = append(m.Sources, readSource(d, n)) })}
	})
	if err == nil && len(m.Sources) == 0 {
		err = fmt.Errorf("%s lists no sources", file)
	}
	return &m, err
}

// words reads a list, which may also be one text with commas or spaces between its words.
func words(d *yamlfile.Decoder, into *[]string, what string) func(*yaml.Node) {
	return func(n *yaml.Node) {
		*into = strings.Fields(strings.ReplaceAll(strings.Join(d.Texts(n, what), " "), ",", " "))
	}
}

func newest(d *yamlfile.Decoder, into *int) func(*yaml.Node) {
	return func(n *yaml.Node) { *into = int(min(d.Number(n, "newest", 1), maxManifestFiles)) }
}

func readSource(d *yamlfile.Decoder, n *yaml.Node) (s manifestSource) {
	if !yamlfile.IsMapping(n) {
		d.Failf(n, `a source starts with "path:", "url:", "distro:", "apt:", "rpm:", "oci:" or "btfhub:"`)
	}
	d.Fields(n, "a source (the keys of distro, apt, rpm, oci and btfhub are indented further)", yamlfile.Keys{
		"path": d.Into(&s.Path, "path"), "url": d.Into(&s.URL, "url"), "sha256": d.Into(&s.SHA256, "sha256"),
		"rpm":    func(n *yaml.Node) { s.RPM = readRPM(d, n) },
		"oci":    func(n *yaml.Node) { s.OCI = readOCI(d, n) },
		"distro": func(n *yaml.Node) { s.Distro = readDistro(d, n) },
		"btfhub": func(n *yaml.Node) {
			hub := &btfhubSource{}
			d.Fields(n, "btfhub", yamlfile.Keys{
				"distro": d.Into(&hub.Distro, "distro"), "version": d.Into(&hub.Version, "version"), "mirror": d.Into(&hub.Mirror, "mirror"),
				"arch": words(d, &hub.Arch, "arch"), "releases": words(d, &hub.Releases, "releases"),
			})
			s.BTFHub = hub
		},
		"apt": func(n *yaml.Node) {
			apt := &aptSource{}
			d.Fields(n, "apt", yamlfile.Keys{
				"suite": d.Into(&apt.Suite, "suite"), "component": d.Into(&apt.Component, "component"),
				"mirror": d.Into(&apt.Mirror, "mirror"), "keyring": d.Into(&apt.Keyring, "keyring"),
				"arch": words(d, &apt.Arch, "arch"), "packages": words(d, &apt.Packages, "packages"),
				"newest":        newest(d, &apt.Newest),
				"allow-expired": func(n *yaml.Node) { apt.AllowExpired = d.Bool(n, "allow-expired") },
			})
			s.Apt = apt
		},
	})
	d.Check(n, s.normalize())
	return s
}

func (s *manifestSource) normalize() error {
	kinds := 0
	for _, given := range []bool{s.Path != "", s.URL != "", s.BTFHub != nil, s.Apt != nil, s.RPM != nil, s.OCI != nil, s.Distro != nil} {
		if given {
			kinds++
		}
	}
	switch {
	case kinds != 1:
		return errors.New(`give exactly one of path, url, distro, apt, rpm, oci and btfhub, with "- " before each`)
	case s.SHA256 != "" && s.URL == "":
		return errors.New("sha256 goes with url alone; the lock file has the sums of the rest")
	case s.BTFHub != nil:
		return s.BTFHub.normalize()
	case s.Apt != nil:
		return s.Apt.normalize()
	case s.RPM != nil:
		return s.RPM.normalize()
	case s.OCI != nil:
		return s.OCI.normalize()
	case s.Distro != nil:
		return s.Distro.normalize()
	case strings.Contains(s.Path, "://"):
		return errors.New(`an address goes after "url:", not "path:"`)
	case s.SHA256 != "":
		sum, err := download.ParseSum(s.SHA256)
		if err != nil {
			return err
		}
		s.SHA256 = string(sum)
	}
	return checkOptionalURL(s.URL)
}

func checkOptionalURL(address string) (err error) {
	if address != "" {
		_, err = download.ParseURL(address)
	}
	return err
}

func (s *btfhubSource) normalize() error {
	s.Distro, s.Version = strings.ToLower(s.Distro), strings.ToLower(s.Version)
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
	}
	return errors.Join(checkPatterns(s.Packages), checkNames(s.Arch...), checkOptionalURL(s.Mirror))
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
	switch naming.Arch(arch) {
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
