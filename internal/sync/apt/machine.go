package apt

import (
	"bytes"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/depcheck/depcheck/internal/sync/download"
)

// Machine is a machine's apt configuration, as sources.list(5) describes it.
type Machine struct {
	root    string
	entries []entry
}

type entry struct {
	mirror             *url.URL
	suites, components []string
	signedBy           string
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
			if slices.Contains(strings.Fields(fields["types"]), "deb") && !strings.EqualFold(fields["enabled"], "no") {
				for uri := range strings.FieldsSeq(fields["uris"]) {
					m.add(uri, entry{nil, strings.Fields(fields["suites"]), strings.Fields(fields["components"]), fields["signed-by"], official})
				}
			}
			return nil
		})
	}
	return m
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
	e := entry{official: official}
	words = words[1:]
	for inOptions := words[0][0] == '['; inOptions && len(words) > 0; words = words[1:] {
		if value, ok := strings.CutPrefix(strings.Trim(words[0], "[]"), "signed-by="); ok {
			e.signedBy = value
		}
		inOptions = !strings.HasSuffix(words[0], "]")
	}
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
func (m *Machine) Mirror(suite, component string) (*url.URL, error) {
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
			slices.Contains(e.components, component), listed, e.official,
			slices.ContainsFunc(e.suites, func(s string) bool { return security(s) == security(suite) }),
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
		return nil, errors.New("this machine's apt configuration names no mirror")
	}
	return best, nil
}

// Keys returns the keys that the machine trusts for a mirror: those of its
// Signed-By, else those trusted for all, with the distribution's own.
func (m *Machine) Keys(mirror *url.URL) openpgp.EntityList {
	paths := m.glob("etc/apt/trusted.gpg", "etc/apt/trusted.gpg.d/*.gpg", "etc/apt/trusted.gpg.d/*.asc",
		"usr/share/keyrings/debian-archive-keyring.gpg", "usr/share/keyrings/ubuntu-archive-keyring.gpg")
	for _, e := range m.entries {
		if e.signedBy == "" || download.Join(e.mirror, "").String() != download.Join(mirror, "").String() {
			continue
		}
		if strings.Contains(e.signedBy, armorStart) {
			keys, _ := parseKeys([]byte(e.signedBy))
			return keys
		}
		// A fingerprint in place of a path matches no file, so it trusts nothing.
		paths = m.glob(strings.Fields(strings.ReplaceAll(e.signedBy, ",", " "))...)
		break
	}
	var all openpgp.EntityList
	for _, path := range paths {
		keys, _ := ReadKeyring(path)
		all = append(all, keys...)
	}
	return all
}
