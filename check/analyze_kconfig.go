package check

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/asm"

	"github.com/depcheck/depcheck/btfscan"
	"github.com/depcheck/depcheck/internal/bpf/bpfobj"
	"github.com/depcheck/depcheck/internal/bpf/facts"
	"github.com/depcheck/depcheck/internal/kernelinfo"
	"github.com/depcheck/depcheck/internal/symbol"
)

const kernelVersion = "LINUX_KERNEL_VERSION"

const nextKconfigType = "declare a tristate as enum libbpf_tristate, text as a char array, and a number as a wide enough integer"

var ruleKconfig = rule{"kconfig", Fail, "a __kconfig variable has no value, or one that does not fit its type"}

// kconfigs gives each __kconfig variable its value, for the walk, or says why the loader would not.
var kconfigs = &analyzer{rules: []rule{ruleKconfig}, object: func(p *pass) {
	for i, e := range p.object.Externs {
		if e.Kind == bpfobj.Kconfig {
			value, f := bindKconfig(p, e)
			p.load.externs[i].value = value
			p.note(f, p.object.firstUse(bpfobj.RefExtern, i))
		}
	}
}}

// bindKconfig returns no value if that cannot be known.
func bindKconfig(p *pass, e *bpfobj.Extern) ([]byte, Finding) {
	const longest = 1 << 16
	subject := symbol.Symbol{Kind: symbol.Config, Name: e.Name}
	text, known := kconfigText(p.kernel, e.Name)
	l, t := p.object.loader, e.Type.Underlying()
	switch optional := slices.ContainsFunc(l.OptionalPrefixes, func(prefix string) bool { return strings.HasPrefix(e.Name, prefix) }); {
	case t.Kind == btfscan.Enum && t.Name != l.Tristate, t.Kind != btfscan.Enum && t.Kind != btfscan.Int && (!isText(t) || t.Len == 0):
		return nil, ruleKconfig.about(subject, fmt.Sprintf("%s is declared as %s, which %s refuses; that stops the whole object", e.Name, e.Type, l.Name), nextKconfigType)
	case known && text == "" && !optional && !strings.HasPrefix(e.Name, "CONFIG_"):
		return nil, ruleKconfig.finding(e.Name, l.Name+" knows no __kconfig variable "+e.Name+", which stops the whole object even if it is weak",
			"name an option in full, with CONFIG_")
	case e.Type.Size > longest, !known && (e.Weak || e.Name == "CONFIG_HZ" || !strings.HasPrefix(e.Name, "CONFIG_")):
		return nil, Finding{} // it resolves, to something
	case !known:
		return nil, ruleKconfig.about(subject, e.Name+" must be set for the object to load, and "+kernelinfo.NeedsConfig.String(),
			"declare it __weak, or check against the kernel's package").atMost(Unknown)
	case text == "" && e.Weak:
		return make([]byte, e.Type.Size), Finding{}
	case text == "":
		return nil, ruleKconfig.about(subject, e.Name+" is not set; it is not weak, so it stops the whole object", "declare it __weak: it is then 0")
	}
	if value, ok := encodeKconfig(text, e.Type.Underlying(), p.object.Order); ok {
		return value, Finding{}
	}
	return nil, ruleKconfig.about(subject, fmt.Sprintf("%s is %s, which does not fit its declaration as %s", e.Name, text, e.Type), nextKconfigType)
}

// kconfigText gives an option, or one of the variables that loaders make up, as .config would have it.
func kconfigText(k *facts.Kernel, name string) (text string, known bool) {
	digit := func(f facts.Fact) (string, bool) {
		return map[facts.Answer]string{facts.No: "0", facts.Yes: "1"}[f.Answer], f.Answer != facts.Unknown
	}
	switch name {
	case kernelVersion:
		return strconv.Itoa(k.VersionCode()), k.VersionCode() != 0
	case "LINUX_HAS_BPF_COOKIE":
		return digit(k.ListsHelper(int64(asm.FnGetAttachCookie)))
	case "LINUX_HAS_SYSCALL_WRAPPER":
		_, wrapped := k.SyscallPrefix()
		return digit(wrapped)
	}
	if option, ok := strings.CutPrefix(name, "CONFIG_"); ok {
		return k.Config(option)
	}
	return "", true
}

// encodeKconfig gives a value the bytes that libbpf would, or reports that it would refuse.
func encodeKconfig(text string, t *btfscan.Type, order binary.ByteOrder) ([]byte, bool) {
	state := slices.Index([]string{"n", "y", "m"}, text) // as in enum libbpf_tristate
	switch {
	case text[0] == '"':
		if !isText(t) || t.Len == 0 {
			return nil, false
		}
		text = strings.TrimSuffix(text[1:], `"`)
		text = text[:min(len(text), int(t.Len)-1)]
	case state >= 0 && (t.Kind == btfscan.Enum || t.Bool):
		text = strconv.Itoa(state)
	case state >= 0 && t.Kind == btfscan.Int && t.Size == 1:
		text = strconv.Itoa(int(text[0]))
	case t.Kind != btfscan.Int:
		return nil, false
	}
	value, err := encode(text, t, order)
	return value, err == nil
}
