package sync

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/depcheck/depcheck/internal/distro"
	"github.com/depcheck/depcheck/internal/kernelfile/naming"
	"github.com/depcheck/depcheck/internal/support/spell"
	"github.com/depcheck/depcheck/internal/support/yamlfile"
	"github.com/depcheck/depcheck/internal/sync/catalog"
	"github.com/depcheck/depcheck/internal/sync/download"
	"github.com/depcheck/depcheck/internal/sync/oci"
)

type rpmSource struct {
	// One of URL and MirrorList is given.
	URL, MirrorList string
	Arch, Packages  []string
	Newest          int
	Keyring         string
}

type ociSource struct {
	Image, Mirror string
	Arch, Tags    []string
}

// Wish says which kernels of a distribution to take. The zero value is its usual ones, for this machine.
type Wish struct {
	Arch []string
	catalog.Choice
}

type distroSource struct {
	Name string
	Wish
	Mirror, Keyring string
	AllowExpired    bool

	distro distro.Distro
}

func readRPM(d *yamlfile.Decoder, n *yaml.Node) *rpmSource {
	s := &rpmSource{}
	d.Fields(n, "rpm", yamlfile.Keys{
		"url": d.Into(&s.URL, "url"), "mirrorlist": d.Into(&s.MirrorList, "mirrorlist"), "keyring": d.Into(&s.Keyring, "keyring"),
		"arch": words(d, &s.Arch, "arch"), "packages": words(d, &s.Packages, "packages"), "newest": newest(d, &s.Newest),
	})
	return s
}

func readOCI(d *yamlfile.Decoder, n *yaml.Node) *ociSource {
	s := &ociSource{}
	d.Fields(n, "oci", yamlfile.Keys{
		"image": d.Into(&s.Image, "image"), "mirror": d.Into(&s.Mirror, "mirror"),
		"arch": words(d, &s.Arch, "arch"), "tags": words(d, &s.Tags, "tags"),
	})
	return s
}

func readDistro(d *yamlfile.Decoder, n *yaml.Node) *distroSource {
	s := &distroSource{}
	if !yamlfile.IsMapping(n) {
		s.Name = d.Text(n, "distro")
		return s
	}
	d.Fields(n, "distro", yamlfile.Keys{
		"name": d.Into(&s.Name, "name"), "mirror": d.Into(&s.Mirror, "mirror"), "keyring": d.Into(&s.Keyring, "keyring"),
		"arch": words(d, &s.Arch, "arch"), "flavour": words(d, &s.Flavours, "flavour"), "series": words(d, &s.Series, "series"),
		"newest": newest(d, &s.Newest), "allow-expired": func(n *yaml.Node) { s.AllowExpired = d.Bool(n, "allow-expired") },
	})
	return s
}

func (s *rpmSource) normalize() error {
	if (s.URL == "") == (s.MirrorList == "") {
		return errors.New("rpm needs one of url and mirrorlist")
	} else if err := needKeys("rpm", map[string]int{"arch": len(s.Arch), "packages": len(s.Packages)}); err != nil {
		return err
	}
	for i, arch := range s.Arch {
		s.Arch[i] = rpmArch(arch)
	}
	return cmp.Or(checkNames(s.Arch...), checkPatterns(s.Packages), checkOptionalURL(s.address("x86_64")))
}

func (s *rpmSource) address(arch string) string {
	return strings.ReplaceAll(s.URL+s.MirrorList, "$basearch", arch)
}

func (s *rpmSource) repository(arch string) rpmRepository {
	u, _ := download.ParseURL(s.address(arch)) // checked with the manifest
	return rpmRepository{u, s.MirrorList != ""}
}

func (s *ociSource) normalize() error {
	if err := needKeys("oci", map[string]int{"image": len(s.Image), "arch": len(s.Arch)}); err != nil {
		return err
	}
	u, err := oci.ParseAddress(s.Image)
	if err != nil {
		return err
	}
	// As docker pull takes it: a digest overrules a tag.
	repository, digest, _ := strings.Cut(u.Path, "@")
	repository, tag, _ := strings.Cut(repository, ":")
	if reference := cmp.Or(digest, tag); reference != "" {
		s.Tags = append(s.Tags, reference)
	}
	u.Path, u.RawPath = repository, ""
	s.Image = u.String()
	for i, arch := range s.Arch {
		s.Arch[i] = cmp.Or(naming.Arch(arch), arch)
	}
	return cmp.Or(needKeys("oci", map[string]int{"tags": len(s.Tags)}), checkNames(s.Arch...), checkNames(s.Tags...))
}

func (s *distroSource) normalize() error {
	var known bool
	if s.distro, known = distro.Find(s.Name); !known {
		return unknownDistro(s.Name)
	}
	arches := s.Arch
	if s.Arch = nil; len(arches) == 0 {
		arches = []string{strings.Replace(runtime.GOARCH, "386", "i386", 1)}
	}
	for _, arch := range arches {
		if naming.Arch(arch) == "" {
			return fmt.Errorf("%q is no architecture; try x86_64 or arm64", arch)
		}
		s.Arch = append(s.Arch, naming.Arch(arch))
	}
	s.Flavours, s.Series = wordSet(s.Flavours), wordSet(s.Series)
	if s.Newest < 0 {
		return errors.New("the number of newest kernels cannot be negative")
	}
	return checkPatterns(slices.Concat(s.Flavours, s.Series))
}

// wordSet gives equal lists one spelling, in which "all" is a pattern.
func wordSet(list []string) (set []string) {
	for _, word := range list {
		if word = strings.ToLower(strings.TrimSpace(word)); word == "all" {
			word = "*"
		}
		set = append(set, word)
	}
	slices.Sort(set)
	return slices.Compact(set)
}

func unknownDistro(name string) error {
	var names, ofFamily []string
	for _, d := range distro.All() {
		for _, known := range []string{d.Name, d.StandsFor()} {
			if names = append(names, known); len(name) > 2 && strings.HasPrefix(known, strings.ToLower(strings.TrimRight(name, "-.0123456789"))+"-") {
				ofFamily = append(ofFamily, known)
			}
		}
	}
	if len(ofFamily) == 0 {
		ofFamily = spell.Nearest(strings.ToLower(name), names)
	}
	if len(ofFamily) > 0 {
		return fmt.Errorf("%q is no known distribution; did you mean %s?", name, strings.Join(ofFamily, " or "))
	}
	return fmt.Errorf("%q is no known distribution; sync with --list to see them", name)
}

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q is not a valid pattern", pattern)
		}
	}
	return nil
}

// rpmArch spells an architecture as rpm does.
func rpmArch(arch string) string {
	if arch = cmp.Or(naming.Arch(arch), arch); arch == "arm64" {
		return "aarch64"
	}
	return arch
}
