package corpus

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// Version is a kernel's version. It is zero where the release does not tell.
// Patch is that of the stable release which the kernel is based on, if its
// source says: 223 for Debian's 5.10.0-32.
type Version struct {
	Major, Minor, Patch int
}

// String gives the series, such as "6.12", or "" for the zero version.
func (v Version) String() string {
	if v == (Version{}) {
		return ""
	}
	return strconv.Itoa(v.Major) + "." + strconv.Itoa(v.Minor)
}

// Full is like String, but goes on with the patch level where that is known: "6.1.28".
func (v Version) Full() string {
	if v.Patch == 0 {
		return v.String()
	}
	return v.String() + "." + strconv.Itoa(v.Patch)
}

// Compare orders versions numerically.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor), cmp.Compare(v.Patch, other.Patch))
}

// Series is the version without its patch level.
func (v Version) Series() Version { return Version{Major: v.Major, Minor: v.Minor} }

var versionPattern = regexp.MustCompile(`^(\d{1,2})\.(\d{1,3})(?:\.(\d{1,5}))?`)

// parseVersion reads the version at the start of s, and returns what follows it.
func parseVersion(s string) (v Version, rest string, ok bool) {
	m := versionPattern.FindStringSubmatch(s)
	if m == nil {
		return Version{}, s, false
	}
	v.Major, _ = strconv.Atoi(m[1])
	v.Minor, _ = strconv.Atoi(m[2])
	v.Patch, _ = strconv.Atoi(m[3])
	return v, s[len(m[0]):], true
}

// stablePatch finds the patch level that Debian and Ubuntu keep out of a
// release, in the banner or at the top of the config. It is 0 if neither has it.
func stablePatch(series Version, banner, config []byte) int {
	_, build, _ := bytes.Cut(banner, []byte("#")) // the compiler's version comes before
	for word := range strings.FieldsSeq(string(build) + " " + releaseInConfig(config)) {
		if v, _, ok := parseVersion(word); ok && v.Series() == series && v.Patch > 0 {
			return v.Patch
		}
	}
	return 0
}

// bannerOf returns the last line in a kernel that is its banner; an earlier one lacks the build's part.
func bannerOf(kernel []byte, release string) []byte {
	at := bytes.LastIndex(kernel, []byte("Linux version "+release+" ("))
	if at < 0 {
		return nil
	}
	line, _, _ := bytes.Cut(kernel[at:min(len(kernel), at+1024)], []byte("\n"))
	return line
}
