package corpus

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Selector chooses kernels. It is terms joined by commas. Terms of one aspect are alternatives,
// as in "5.10,6.1"; every aspect and every bound must hold.
type Selector struct {
	anyOf [aspects][]func(*Kernel) bool
	allOf []func(*Kernel) bool
}

type aspect uint8

const (
	byName aspect = iota
	byArch
	byFlavour
	aspects
)

// Match reports whether the selector takes the kernel.
func (s *Selector) Match(k *Kernel) bool {
	holds := func(term func(*Kernel) bool) bool { return term(k) }
	for _, terms := range s.anyOf {
		if len(terms) > 0 && !slices.ContainsFunc(terms, holds) {
			return false
		}
	}
	for _, term := range s.allOf {
		if !term(k) {
			return false
		}
	}
	return true
}

// ParseSelector reads a selector such as "6.12", ">=5.10,<6.12" or "arch=arm64".
func ParseSelector(text string) (*Selector, error) {
	s := &Selector{}
	for term := range strings.SplitSeq(text, ",") {
		if err := s.add(strings.Join(strings.Fields(term), "")); err != nil {
			return nil, fmt.Errorf("kernel selector %q: %w", text, err)
		}
	}
	return s, nil
}

func (s *Selector) add(term string) error {
	at := strings.IndexAny(term, "<>=!")
	if at < 0 {
		return s.addWord(term)
	}
	key, value := strings.ToLower(term[:at]), strings.TrimLeft(term[at:], "<>=!")
	operator := term[at : len(term)-len(value)]
	var about aspect
	var is func(*Kernel) bool
	switch key {
	case "arch", "architecture":
		arch := cmp.Or(CanonicalArch(value), value)
		about, is = byArch, func(k *Kernel) bool { return glob(arch).match(k.Arch) }
	case "flavour", "flavor":
		about, is = byFlavour, func(k *Kernel) bool { return glob(strings.ToLower(value)).match(k.Flavour) }
	case "", "version", "release":
		about, is = byName, named(value)
	default:
		return fmt.Errorf("no key %q; use arch, flavour or a version", key)
	}
	switch {
	case value == "":
		return fmt.Errorf("a value must follow %q", term)
	case operator == "=" || operator == "==":
		s.anyOf[about] = append(s.anyOf[about], is)
	case operator == "!=":
		s.allOf = append(s.allOf, func(k *Kernel) bool { return !is(k) })
	case about == byName:
		return s.addBound(operator, value)
	default:
		return fmt.Errorf("%s takes = or !=", key)
	}
	return nil
}

// addWord takes a release, a version, a glob, or a bare architecture or flavour.
func (s *Selector) addWord(word string) error {
	switch {
	case word == "":
		return errors.New("a term is empty")
	case !glob(word).valid():
		return fmt.Errorf("%q is no valid glob", word)
	case CanonicalArch(word) != "":
		return s.add("arch=" + word)
	case strings.ContainsAny(word, "0123456789"+globSpecials):
		s.anyOf[byName] = append(s.anyOf[byName], named(word))
	default:
		is := named(word)
		s.anyOf[byFlavour] = append(s.anyOf[byFlavour], func(k *Kernel) bool { return is(k) || strings.EqualFold(k.Flavour, word) })
	}
	return nil
}

func (s *Selector) addBound(operator, value string) error {
	compare, ok := versionComparer(value)
	if !ok {
		return fmt.Errorf("%q is no version; write one like 5.10 or 6.12.30", value)
	}
	if !slices.Contains([]string{"<", "<=", ">", ">="}, operator) {
		return fmt.Errorf("no operator %q; use <, <=, >, >=, = or !=", operator)
	}
	s.allOf = append(s.allOf, func(k *Kernel) bool {
		sign := "<=>"[compare(k.Version)+1]
		return k.Version != Version{} && strings.IndexByte(operator, sign) >= 0
	})
	return nil
}

// named matches a version, or an id or release, or a glob over either.
func named(text string) func(*Kernel) bool {
	if compare, ok := versionComparer(text); ok {
		return func(k *Kernel) bool { return compare(k.Version) == 0 || strings.HasPrefix(k.Release, text+"-") }
	}
	pattern := glob(strings.ToLower(text))
	return func(k *Kernel) bool {
		for _, name := range []string{k.ID, k.Release, k.Version.String(), k.plainID() + "@" + k.label} {
			name = strings.ToLower(name)
			// 6.1.0-50 stands for all its flavours and architectures.
			if pattern.match(name) || strings.HasPrefix(name, string(pattern)+"-") {
				return true
			}
		}
		return false
	}
}

// versionComparer compares versions with "6", "6.12" or "6.12.30", to that precision.
func versionComparer(text string) (func(Version) int, bool) {
	text = strings.TrimPrefix(strings.ToLower(text), "v")
	dots := strings.Count(text, ".")
	if dots == 0 {
		text += ".0"
	}
	bound, rest, ok := parseVersion(text)
	return func(v Version) int {
		if dots < 2 {
			v.Patch = 0
		}
		if dots < 1 {
			v.Minor = 0
		}
		return v.Compare(bound)
	}, ok && rest == ""
}

// choose returns the kernels that a selector matches, or says what there is.
func choose(text string, kernels []*Kernel) ([]*Kernel, error) {
	// An id stands for its kernel alone, even if it is the start or the release of others.
	if i := slices.IndexFunc(kernels, func(k *Kernel) bool { return k.ID == text }); i >= 0 {
		if _, isVersion := versionComparer(text); !isVersion {
			return kernels[i : i+1], nil
		}
	}
	s, err := ParseSelector(text)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(kernels), func(k *Kernel) bool { return !s.Match(k) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%q is no file, and no kernel matches it; %s", text, inventory(kernels))
	}
	return chosen, nil
}

func inventory(kernels []*Kernel) string {
	if len(kernels) == 0 {
		return "the corpus is empty"
	}
	kernels = slices.Clone(kernels)
	sortKernels(kernels)
	list := func(title string, of func(*Kernel) string) string {
		var values []string
		for _, k := range kernels {
			if v := of(k); v != "" && !slices.Contains(values, v) {
				values = append(values, v)
			}
		}
		return "\n" + title + ": " + strings.Join(values, ", ")
	}
	text := "there are" + list("versions", func(k *Kernel) string { return k.Version.String() }) +
		list("architectures", func(k *Kernel) string { return k.Arch }) +
		list("flavours", func(k *Kernel) string { return k.Flavour })
	if len(kernels) > 30 {
		return text + "\n'depcheck corpus list' names them all"
	}
	return text + list("kernels", func(k *Kernel) string { return k.ID })
}
