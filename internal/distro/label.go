package distro

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A kernel's label is a family and a version, such as ubuntu-22.04; or a family
// alone, or el-9 for any build of RHEL's source, where that is all that is known.

// families are the first words of labels.
var families = []string{
	"alma", "amazon", "azure", "centos", "centos-stream", "debian", "el", "fedora", "mainline", "opensuse", "oracle", "rhel", "rocky", "sles", "suse", "ubuntu",
}

// otherSpellings are those of BTFHub's directories and of /etc/os-release.
var otherSpellings = map[string]string{
	"amzn": "amazon", "al": "amazon", "amazonlinux": "amazon", "ol": "oracle", "almalinux": "alma", "rockylinux": "rocky", "redhat": "rhel", "azurelinux": "azure",
}

// enterprise are the families that rebuild RHEL's releases.
var enterprise = []string{"el", "rhel", "rocky", "alma", "centos", "oracle"}

// Family is a label without its version. The kernels of one family have one history.
func Family(label string) string {
	if at := strings.LastIndexByte(label, '-'); at >= 0 && !slices.Contains(families, label) {
		return label[:at]
	}
	return label
}

// Backports reports whether a label's kernels take in years of changes from later versions of Linux.
func Backports(label string) bool {
	return slices.Contains(enterprise, Family(label)) || slices.Contains([]string{"centos-stream", "suse", "sles"}, Family(label)) || strings.HasPrefix(label, "opensuse-1")
}

// Better picks, of two labels for one kernel, that which says more.
func Better(a, b string) string {
	rank := func(label string) int {
		return slices.Index([]bool{label == "", label == Family(label), Family(label) == "el" || Family(label) == "suse", true}, true)
	}
	if cmp.Or(rank(a)-rank(b), strings.Compare(b, a)) < 0 {
		return b
	}
	return a
}

// Parse takes a family or a release as people type it, such as ubuntu, RHEL9, centos-7 or noble, and spells it as a label.
func Parse(name string) (label string, ok bool) {
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	word := strings.TrimRight(name, "0123456789.")
	version, word := name[len(word):], strings.TrimSuffix(word, "-")
	if family := cmp.Or(otherSpellings[word], word); slices.Contains(families, family) {
		return strings.TrimSuffix(family+"-"+version, "-"), true
	}
	d, ok := Find(name)
	return d.Name, ok
}

// Selects reports whether a kernel with a label is of the wanted family or release. RHEL stands for its rebuilds too.
func Selects(wanted, label string) bool {
	family, has := Family(wanted), Family(label)
	related := family == has || (family == "el" || family == "rhel") && slices.Contains(enterprise, has) ||
		family == "suse" && (has == "opensuse" || has == "sles") || family == "centos" && has == "centos-stream"
	return related && (wanted == family || wanted[len(family):] == label[len(has):])
}

// Signs are what may tell a kernel's distribution. Any may be empty.
type Signs struct {
	// Release is as uname -r prints it, and Banner as in /proc/version.
	Release, Banner string
	// Family and Version are the directories that hold its file in BTFHub's layout.
	Family, Version string
}

// sign gives a label to the kernels whose release, followed by a space and their banner, matches.
type sign struct {
	pattern *regexp.Regexp
	label   string
}

// signs has the most telling first.
var signs = sync.OnceValue(func() (list []sign) {
	const el, debian = `^\S*\.el(\d+)`, `\.0-\d+-((rt|cloud)-)?(amd64|arm64|armmp|686|powerpc64le|s390x|riscv64)\b`
	for _, s := range [][2]string{
		{el + `uek`, "oracle-$1"},
		{el + `\S*elrepo`, "mainline"},
		{el + `.*@\S*rockylinux`, "rocky-$1"},
		{el + `.*@\S*almalinux`, "alma-$1"},
		{el + `.*@\S*\.stream\.`, "centos-stream-$1"},
		{el + `.*@\S*centos\.org`, "centos-$1"},
		{el + `.*@\S*redhat\.com`, "rhel-$1"},
		{el, "el-$1"},
		{`^\S*\.fc(\d+)`, "fedora-$1"},
		{`^\S*\.amzn(\d+)`, "amazon-$1"},
		{`^\S*\.azl(\d+)`, "azure-$1"},
		{`^\S*-150(\d)00\.`, "suse-15.$1"},
		{`^\S*-160(\d)00\.`, "suse-16.$1"},
		{`\(SUSE Linux\)`, "suse"},
		{`^\S*[+.]deb(\d+)`, "debian-$1"},
		{`^4\.9` + debian, "debian-9"},
		{`^4\.19` + debian, "debian-10"},
		{`^5\.10` + debian, "debian-11"},
		{`^6\.1` + debian, "debian-12"},
		{`^\d+\.\d+` + debian + `|debian-kernel@`, "debian"},
		{`#\d+~(\d\d\.\d\d)\S*-Ubuntu`, "ubuntu-$1"},
		{`\(Ubuntu [^)]*~(\d\d\.\d\d).*#\S+-Ubuntu`, "ubuntu-$1"}, // the compiler is that release's
		{`#\S+-Ubuntu|^\d+\.\d+\.0-\d{1,4}-(generic|lowlatency|aws|azure|gcp|gke|oracle|kvm|oem|raspi)\b`, "ubuntu"},
	} {
		list = append(list, sign{regexp.MustCompile(s[0]), s[1]})
	}
	return list
})

// Identify gives a kernel its label, which is empty if nothing tells.
func Identify(s Signs) string {
	if family, ok := Parse(s.Family); ok && family == Family(family) && s.Version != "" {
		if label, ok := Parse(s.Version); ok && Family(label) == family { // a codename
			return label
		}
		return family + "-" + strings.ReplaceAll(s.Version, "-", ".")
	}
	text := s.Release + " " + s.Banner
	for _, sign := range signs() {
		if at := sign.pattern.FindStringSubmatchIndex(text); at != nil {
			label := string(sign.pattern.ExpandString(nil, sign.label, text, at))
			if label == "ubuntu" && len(s.Version) == len("20.04") && s.Version[2] == '.' {
				label += "-" + s.Version
			}
			return label
		}
	}
	return ""
}
