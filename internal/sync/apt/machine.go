package apt

import (
	"bytes"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/depcheck/depcheck/internal/sync/download"
	"github.com/depcheck/depcheck/internal/sync/pgp"
)

// ErrNoMirror is the error of [Machine.Mirror].
var ErrNoMirror = errors.New("this machine's apt configuration names no mirror")

// Machine is a machine's apt configuration, as sources.list(5) describes it.
type Machine struct {
	root    string
	entries []entry
}

type entry struct {
	mirror             *url.URL
	suites, components []string
	signedBy           string
	// arches are all that it serves, if any are named, and notArches those that it does not.
	arches, notArches []string
	// official says that the entry is in the file that the distribution installed.
	official bool
}

// ReadMachine reads the configuration under root, which is "/" for this machine.
// What cannot be read, and mirrors not reached by HTTP, are passed over.
func ReadMachine(root string) *Machine {
	m := &Machine{root: root}
	for _, path := range m.glob("etc/apt/sources.list", "etc/apt/sources.list.d/*.list", "etc/apt/sources.list.d/*.sources") {
		data, _ := os.ReadFile(path)
		official := slices.Contains([]string{"sources.list", "debian.sources", "ubuntu.sources"}, filepath.Base(path))
		if filepath.Ext(path) == ".list" {
			for line := range strings.Lines(string(data)) {
				m.readLine(line, official)
			}
			continue
		}
		_ = paragraphs(bytes.NewReader(data), func(fields map[string]string) error {
			m.readParagraph(fields, official)
			return nil
		})
	}
	return m
}

func (m *Machine) readParagraph(fields map[string]string, official bool) {
	words := func(name string) []string { return strings.Fields(fields[name]) }
	off := slices.Contains([]string{"no", "false", "without", "off", "disable", "0"}, strings.ToLower(fields["enabled"])) // apt's words
	if off || !slices.Contains(words("types"), "deb") {
		return
	}
	e := entry{suites: words("suites"), components: words("components"), signedBy: fields["signed-by"], official: official}
	e.setArches(words("architectures"), words("architectures-add"), words("architectures-remove"))
	for _, uri := range words("uris") {
		m.add(uri, e)
	}
}

func (e *entry) setArches(only, added, removed []string) {
	if e.notArches = removed; len(only) > 0 {
		e.arches = slices.Concat(only, added)
	}
}

func (e *entry) serves(arch string) bool {
	return !slices.Contains(e.notArches, arch) && (e.arches == nil || slices.Contains(e.arches, arch))
}

func (m *Machine) glob(patterns ...string) []string {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(m.root, pattern))
		paths = append(paths, matches...)
	}
	return paths
}

// readLine reads "deb [option=value ...] URI SUITE COMPONENT...".
func (m *Machine) readLine(line string, official bool) {
	line, _, _ = strings.Cut(line, "#")
	words := strings.Fields(line)
	if len(words) < 3 || words[0] != "deb" {
		return
	}
	options := map[string]string{}
	words = words[1:]
	for inOptions := words[0][0] == '['; inOptions && len(words) > 0; words = words[1:] {
		name, value, _ := strings.Cut(strings.Trim(words[0], "[]"), "=")
		options[name], inOptions = value, !strings.HasSuffix(words[0], "]")
	}
	list := func(name string) []string { return strings.Fields(strings.ReplaceAll(options[name], ",", " ")) }
	e := entry{signedBy: options["signed-by"], official: official}
	e.setArches(list("arch"), list("arch+"), list("arch-"))
	if len(words) >= 2 {
		e.suites, e.components = words[1:2], words[2:]
		m.add(words[0], e)
	}
}

func (m *Machine) add(uri string, e entry) {
	// Debian's cloud images keep the address in a file of its own.
	if path, ok := strings.CutPrefix(uri, "mirror+file:"); ok {
		list, _ := os.ReadFile(filepath.Join(m.root, path))
		for line := range strings.Lines(string(list)) {
			if words := strings.Fields(line); len(words) > 0 && strings.HasPrefix(words[0], "http") {
				uri = words[0]
				break
			}
		}
	}
	var err error
	if e.mirror, err = download.ParseURL(uri); err == nil {
		m.entries = append(m.entries, e)
	}
}

// Mirror returns the mirror most likely to have a suite: one that the machine
// uses for it, else the distribution's own, which has its other releases too.
func (m *Machine) Mirror(suite, component, arch string) (*url.URL, error) {
	security := func(suite string) bool { return strings.HasSuffix(suite, "-security") }
	var best *url.URL
	bestRank := 0
	for _, e := range m.entries {
		listed := slices.Contains(e.suites, suite)
		if !listed && !e.official {
			continue
		}
		rank := 1
		for _, merit := range []bool{ // the weightiest first
			slices.Contains(e.components, component), e.serves(arch), listed, e.official,
			slices.ContainsFunc(e.suites, func(s string) bool { return security(s) == security(suite) }),
			slices.Contains(e.arches, arch),
		} {
			if rank *= 2; merit {
				rank++
			}
		}
		if rank > bestRank {
			best, bestRank = e.mirror, rank
		}
	}
	if best == nil {
		return nil, ErrNoMirror
	}
	return best, nil
}

// Keys returns the keys that the machine trusts for a mirror: those of its
// Signed-By, else those trusted for all, with the distribution's own.
func (m *Machine) Keys(mirror *url.URL) pgp.Keys {
	paths := m.glob("etc/apt/trusted.gpg", "etc/apt/trusted.gpg.d/*.gpg", "etc/apt/trusted.gpg.d/*.asc",
		"usr/share/keyrings/debian-archive-keyring.gpg", "usr/share/keyrings/ubuntu-archive-keyring.gpg")
	for _, e := range m.entries {
		if e.signedBy == "" || download.Join(e.mirror, "").String() != download.Join(mirror, "").String() {
			continue
		}
		if keys := pgp.ParseKeys([]byte(e.signedBy)); len(keys) > 0 {
			return keys
		}
		// A fingerprint in place of a path matches no file, so it trusts nothing.
		paths = m.glob(strings.Fields(strings.ReplaceAll(e.signedBy, ",", " "))...)
		break
	}
	var all pgp.Keys
	for _, path := range paths {
		keys, _ := pgp.ReadKeyring(path)
		all = append(all, keys...)
	}
	return all
}
