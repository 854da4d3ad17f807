package guest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/depcheck/depcheck/internal/boot"
	"github.com/depcheck/depcheck/internal/bpf/loader"
	"github.com/depcheck/depcheck/internal/bpf/offers"
)

// asker asks the running kernel what it offers.
type asker struct {
	types *btf.Spec
	// kinds are one section of each class that the kernel has.
	kinds []kind
	// listed are the functions in any of the kernel's sets of BTF ids, and hooks its LSM hooks.
	listed, hooks []string
	block         offers.Block
}

type kind struct {
	loader.Section
	class
	name string
}

func ask() error {
	tell(boot.Message{Doing: "reading its types"})
	types, err := btf.LoadSpec("/sys/kernel/btf/vmlinux")
	if err != nil {
		return fmt.Errorf("only a kernel with BTF of its own can be asked what it offers: %w", err)
	}
	a := &asker{types: types}
	if a.findKinds(); len(a.kinds) == 0 {
		return errors.New("the kernel loads no eBPF program")
	}
	if err := a.readSymbols(); err != nil {
		return err
	}
	for _, step := range []struct {
		name string
		ask  func()
	}{
		{"helpers", a.helpers}, {"kfuncs", a.kfuncs}, {"contexts", a.contexts}, {"LSM hooks", a.lsmHooks},
		{"maps", a.maps}, {"uses of maps", a.mapUses}, {"the JIT", a.jit},
	} {
		tell(boot.Message{Doing: "asking about " + step.name})
		a.block = offers.Block{}
		step.ask()
		tell(boot.Message{Offers: a.block.String()})
	}
	return nil
}

// find returns the kernel's type of a name and kind, or nil.
func find[T btf.Type](a *asker, name string) (found T) {
	all, _ := a.types.AnyTypesByName(name)
	for _, t := range all {
		if t, ok := t.(T); ok && t.TypeName() == name {
			return t
		}
	}
	return found
}

// id returns the BTF id of a function or a typedef, or zero.
func (a *asker) id(name string) uint32 {
	var id btf.TypeID
	if f := find[*btf.Func](a, name); f != nil {
		id, _ = a.types.TypeID(f)
	} else if t := find[*btf.Typedef](a, name); t != nil {
		id, _ = a.types.TypeID(t)
	}
	return uint32(id)
}

func (a *asker) enum(name string) []btf.EnumValue {
	if e := find[*btf.Enum](a, name); e != nil {
		return slices.DeleteFunc(slices.Clone(e.Values), func(v btf.EnumValue) bool { return strings.HasPrefix(v.Name, "__") })
	}
	return nil
}

// targets are what a program of each hook may be loaded for. The first that the kernel takes is used.
var targets = map[loader.Hook][]string{
	loader.TypedRaw: {"btf_trace_sys_enter", "btf_trace_sched_switch"},
	loader.Entry:    functions, loader.Exit: functions, loader.Modify: functions,
	loader.LSM:  {"bpf_lsm_socket_post_create", "bpf_lsm_bprm_committed_creds"},
	loader.Iter: {"bpf_iter_task"},
}

// functions come early in kallsyms, through which old kernels search for each program.
var functions = []string{"__x64_sys_getpgid", "__arm64_sys_getpgid", "security_file_open", "bpf_fentry_test1"}

func (a *asker) findKinds() {
	numbers := map[string]uint32{"BPF_": 0}
	for _, v := range append(a.enum("bpf_prog_type"), a.enum("bpf_attach_type")...) {
		numbers[v.Name] = uint32(v.Value)
	}
	for _, k := range loader.Libbpf.Kinds {
		programType, hasType := numbers["BPF_PROG_TYPE_"+k.Program]
		attachType, hasAttach := numbers["BPF_"+k.Attach]
		for _, sleepable := range []bool{false, true} {
			s := loader.Section{Kind: k, Sleepable: sleepable}
			if !hasType || !hasAttach || sleepable && k.Forms&loader.DotS == 0 || a.kind(s.Class()) != nil {
				continue
			}
			for _, target := range append(slices.Clone(targets[k.Hook]), "") {
				c := class{programType: programType, attachType: attachType, target: a.id(target), sleepable: s.Sleeps()}
				if passed, _ := c.try(); passed {
					a.kinds = append(a.kinds, kind{s, c, s.Class()})
					break
				}
			}
		}
	}
}

func (a *asker) kind(name string) *kind {
	if i := slices.IndexFunc(a.kinds, func(k kind) bool { return k.name == name }); i >= 0 {
		return &a.kinds[i]
	}
	return nil
}

func (a *asker) readSymbols() error {
	symbols, err := os.ReadFile("/proc/kallsyms")
	for line := range bytes.Lines(symbols) {
		const nameColumn = len("ffffffff81000000 T ")
		name := bytes.TrimSpace(line[min(nameColumn, len(line)):])
		if rest, ok := bytes.CutPrefix(name, []byte("__BTF_ID__func__")); ok {
			a.listed = append(a.listed, string(rest[:max(bytes.LastIndex(rest, []byte("__")), 0)]))
		} else if hook, ok := bytes.CutPrefix(name, []byte("bpf_lsm_")); ok {
			a.hooks = append(a.hooks, string(hook))
		}
	}
	slices.Sort(a.listed)
	slices.Sort(a.hooks)
	a.listed, a.hooks = slices.Compact(a.listed), slices.Compact(a.hooks)
	return err
}

func says(log []byte, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return bytes.Contains(log, []byte(phrase)) })
}

// answerCall records whether a call was refused with one of some phrases. A
// complaint about its arguments comes only after those, and so is a yes.
func (a *asker) answerCall(q offers.Question, c class, call asm.Instruction, refusals ...string) (yes bool) {
	_, log := c.try(call)
	if len(log) == 0 {
		return false
	}
	yes = !says(log, refusals...)
	a.block.Set(q, yes)
	return yes
}

const closedToTarget = "not allowed in probe"

func (a *asker) helpers() {
	for _, v := range a.enum("bpf_func_id") {
		if v.Value == 0 {
			continue
		}
		name, call := "bpf_"+strings.TrimPrefix(v.Name, "BPF_FUNC_"), asm.BuiltinFunc(v.Value).Call()
		var callers []class
		for _, k := range a.kinds {
			refusals := []string{"unknown func", "invalid func", "cannot use helper", "might sleep", "sleepable helper"}
			if !k.Hook.Trampoline() && k.Hook != loader.LSM { // for these it depends on the target
				refusals = append(refusals, closedToTarget)
			}
			if a.answerCall(offers.Helper(name, k.name), k.class, call, refusals...) {
				callers = append(callers, k.class)
			}
		}
		// A helper may have several prototypes, which need not agree. LSM programs are under the GPL anyway.
		if len(callers) > 0 {
			a.block.Set(offers.Helper(name, offers.Proprietary), slices.ContainsFunc(callers, func(c class) bool {
				c.proprietary = true
				_, log := c.try(call)
				return len(log) > 0 && !says(log, "GPL")
			}))
		}
		if v.Value%32 == 0 {
			tell(boot.Message{Doing: "asking about helpers"})
		}
	}
}

func (a *asker) kfuncs() {
	if find[*btf.Struct](a, "bpf_kfunc_desc") == nil {
		return
	}
	for i, name := range a.listed {
		id := a.id(name)
		if id == 0 || strings.HasPrefix(name, "bpf_lsm_") || strings.HasPrefix(name, "__bpf_trace_") { // sets of hooks list these
			continue
		}
		call := asm.Instruction{OpCode: asm.Call.Op(asm.ImmSource), Src: asm.PseudoKfuncCall, Constant: int64(id)}
		byType := map[string]bool{}
		for _, k := range a.kinds {
			q := offers.Kfunc(name, k.name)
			// Only these filter kfuncs by their attach type, or may sleep.
			if yes, asked := byType[k.Program]; asked && !k.Interrupts() && !k.Hook.Typed() {
				a.block.Set(q, yes)
				continue
			}
			byType[k.Program] = a.answerCall(q, k.class, call, name+" is not allowed", "must be sleepable", "sleepable kfunc", "is sleepable within")
		}
		if i%32 == 0 {
			tell(boot.Message{Doing: "asking about kfuncs"})
		}
	}
}

func (a *asker) contexts() {
	sizes := make([]int64, len(a.kinds))
	for i, k := range a.kinds {
		if s := find[*btf.Struct](a, cmp.Or(k.Context(), "?")); s != nil {
			sizes[i] = int64(s.Size)
		}
	}
	for offset := int64(0); offset < slices.Max(sizes); offset += 4 {
		for _, access := range []asm.Instruction{
			asm.LoadMem(asm.R0, asm.R1, int16(offset), asm.Byte), asm.LoadMem(asm.R0, asm.R1, int16(offset), asm.Half),
			asm.LoadMem(asm.R0, asm.R1, int16(offset), asm.Word), asm.LoadMem(asm.R0, asm.R1, int16(offset), asm.DWord),
			asm.StoreMem(asm.R1, int16(offset), asm.R0, asm.Word), asm.StoreMem(asm.R1, int16(offset), asm.R0, asm.DWord),
		} {
			size := int64(access.OpCode.Size().Sizeof())
			for i, k := range a.kinds {
				if offset+size <= sizes[i] && offset%size == 0 {
					passed, _ := k.try(asm.Mov.Imm(asm.R0, 0), access)
					a.block.Set(offers.Context(k.name, offset, size, access.OpCode.Class().IsStore()), passed)
				}
			}
		}
	}
}

func (a *asker) lsmHooks() {
	lsm := a.kind("LSM_MAC")
	if lsm == nil {
		return
	}
	for _, hook := range a.hooks {
		c := lsm.class
		c.target = a.id("bpf_lsm_" + hook)
		open, log := c.try()
		if !open && !says(log, "disabled hook") {
			continue // no hook, but a function with a name like one's
		}
		a.block.Set(offers.Hook(hook, offers.Attach), open)
		if open {
			a.answerCall(offers.Hook(hook, offers.DPath), c, asm.FnDPath.Call(), closedToTarget, "unknown func", "invalid func")
			c.sleepable = true
			sleeps, _ := c.try()
			a.block.Set(offers.Hook(hook, offers.Sleep), sleeps)
		}
	}
}

func (a *asker) jit() {
	c := a.kind("RAW_TRACEPOINT")
	if c == nil {
		return
	}
	if programs := (mapAttr{mapType: progArray, keySize: 4, valueSize: 4, entries: 1}).create(); programs >= 0 {
		tailCall := []asm.Instruction{asm.LoadMapPtr(asm.R2, programs), asm.Mov.Imm(asm.R3, 0), asm.FnTailCall.Call()}
		a.block.Set(offers.MixedCalls, c.loads(append(tailCall, frames(8, 8)...)...))
	}
	a.block.Set(offers.SmallFrames, a.kinds[slices.IndexFunc(a.kinds, func(k kind) bool { return !k.Interrupts() && !k.Hook.Typed() })].loads(frames(488, 8)...))
	a.block.Set(offers.PrivateStacks, c.loads(frames(304, 304)...))
	a.block.Set(offers.DeepCalls, c.loads(frames(slices.Repeat([]int16{8}, 9)...)...))

	entry := a.kind("TRACE_FENTRY")
	if entry == nil || !entry.attaches() {
		return
	}
	for _, wide := range []struct {
		offers.Question
		least, most int
	}{{offers.SevenArguments, 7, 8}, {offers.NineArguments, 9, 12}} {
		for _, name := range []string{"do_mmap", "__get_user_pages", "__vmalloc_node_range", "__vmalloc_node_range_noprof", "vma_merge", "do_futex", "ip_append_data", "ip6_append_data"} {
			if f := find[*btf.Func](a, name); f != nil {
				if n := len(f.Type.(*btf.FuncProto).Params); wide.least <= n && n <= wide.most {
					c := entry.class
					c.target = a.id(name)
					if a.block.Set(wide.Question, false); c.attaches() {
						a.block.Set(wide.Question, true)
						break
					}
				}
			}
		}
	}
}

// frames is a program of functions that use so many bytes of stack, each of which calls the next.
func frames(sizes ...int16) (code []asm.Instruction) {
	for i, size := range sizes {
		code = append(code, asm.Mov.Imm(asm.R0, 0), asm.StoreMem(asm.RFP, -size, asm.R0, asm.DWord))
		if i < len(sizes)-1 {
			code = append(code, asm.Instruction{OpCode: asm.Call.Op(asm.ImmSource), Src: asm.PseudoCall, Constant: 1})
		}
		code = append(code, asm.Return())
	}
	return code
}
