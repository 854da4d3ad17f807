package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// wordList is a YAML list, or one text with commas or spaces between its words.
type wordList []string

// UnmarshalYAML has the older signature, under which the library's limit on aliases still holds.
func (w *wordList) UnmarshalYAML(decode func(any) error) error {
	const maxText = 1024
	items := make([]string, 1)
	if decode(&items[0]) != nil {
		if err := decode(&items); err != nil {
			return err
		}
	}
	for _, item := range items {
		if len(item) > maxText {
			return fmt.Errorf("%.20q... is over the limit of %d bytes; make it a list", item, maxText)
		}
		*w = append(*w, strings.Fields(strings.ReplaceAll(item, ",", " "))...)
	}
	return nil
}

// wholeNumber may be in quotes.
type wholeNumber int

func (n *wholeNumber) UnmarshalYAML(node *yaml.Node) error {
	value, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(node.Value), ".0"))
	if *n = wholeNumber(value); err != nil || value < 1 {
		return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: expected a whole number from 1 up, not %.20q", node.Line, node.Value)}}
	}
	return nil
}

// readVersionedYAML decodes a file whose keys must all be known. It looks at the
// version first, since a newer file may have any keys.
func readVersionedYAML(file string, version wholeNumber, into any) error {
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
		Version wholeNumber `yaml:"version"`
	}
	switch err := yaml.Unmarshal(data, &head); {
	case err != nil:
		return yamlFault(file, err)
	case head.Version == 0:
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
	var all *yaml.TypeError
	if text, syntax := strings.CutPrefix(err.Error(), "yaml: "); !syntax {
		return fmt.Errorf("%s: %w", file, err)
	} else if !errors.As(err, &all) {
		return fmt.Errorf("%s is not valid YAML: %s; look for a tab, a non-breaking space, a line of ```, or an unquoted value that starts with *", file, text)
	}
	text := all.Errors[0]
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
