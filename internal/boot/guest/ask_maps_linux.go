package guest

import (
	"os"
	"strings"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"github.com/depcheck/depcheck/internal/bpf/offers"
)

const progArray = unix.BPF_MAP_TYPE_PROG_ARRAY

// plainMap is the plainest map of a type.
type plainMap struct {
	mapAttr
	name string
	// locked is the same map with a bpf_spin_lock for its value.
	locked mapAttr
}

// plainMaps has an entry for each type that the kernel lists, but for struct_ops.
func (a *asker) plainMaps() (all []plainMap) {
	number := &btf.Int{Name: "int", Size: 4, Encoding: btf.Signed}
	lock := &btf.Struct{Name: "bpf_spin_lock", Size: 4, Members: []btf.Member{{Name: "val", Type: number}}}
	var types btf.Builder
	numberID, _ := types.Add(number)
	lockedID, _ := types.Add(&btf.Struct{Name: "value", Size: 4, Members: []btf.Member{{Name: "lock", Type: lock}}})
	var typesFD uint32
	if handle, err := btf.NewHandle(&types); err == nil {
		fd, _ := unix.Dup(handle.FD())
		typesFD = uint32(fd)
	}
	inner := mapAttr{mapType: unix.BPF_MAP_TYPE_ARRAY, keySize: 4, valueSize: 4, entries: 1}.create()

	for _, v := range a.enum("bpf_map_type") {
		m := plainMap{mapAttr: mapAttr{mapType: uint32(v.Value), keySize: 4, valueSize: 4, entries: 1}, name: strings.TrimPrefix(v.Name, "BPF_MAP_TYPE_")}
		switch m.name {
		case "UNSPEC", "STRUCT_OPS", "CGROUP_STORAGE_DEPRECATED", "PERCPU_CGROUP_STORAGE_DEPRECATED":
			continue
		case "STACK_TRACE":
			m.valueSize = 32 // fits build ids too
		case "LPM_TRIE":
			m.keySize, m.flags = 8, unix.BPF_F_NO_PREALLOC
		case "RHASH":
			m.flags = unix.BPF_F_NO_PREALLOC
		case "ARRAY_OF_MAPS", "HASH_OF_MAPS":
			m.inner = uint32(inner)
		case "CGROUP_STORAGE", "PERCPU_CGROUP_STORAGE":
			m.keySize, m.entries = 16, 0
		case "QUEUE", "STACK", "BLOOM_FILTER":
			m.keySize = 0
		case "SK_STORAGE", "INODE_STORAGE", "TASK_STORAGE", "CGRP_STORAGE":
			m.entries, m.flags, m.btf, m.keyType, m.valueType = 0, unix.BPF_F_NO_PREALLOC, typesFD, uint32(numberID), uint32(numberID)
		case "RINGBUF", "USER_RINGBUF":
			m.keySize, m.valueSize, m.entries = 0, 0, uint32(os.Getpagesize())
		case "ARENA":
			m.keySize, m.valueSize, m.flags = 0, 0, unix.BPF_F_MMAPABLE
		case "INSN_ARRAY":
			m.valueSize = 16
		}
		m.locked = m.mapAttr
		m.locked.btf, m.locked.keyType, m.locked.valueType = typesFD, uint32(numberID), uint32(lockedID)
		all = append(all, m)
	}
	return all
}

func (a *asker) maps() {
	const flagBits, tokenBit = 24, 16
	for _, m := range a.plainMaps() {
		makes := func(shape offers.Shape, changed mapAttr) bool {
			fd := changed.create()
			a.block.Set(offers.Map(m.mapType, shape), fd >= 0)
			return fd >= 0 && unix.Close(fd) == nil
		}
		if !makes(offers.Plain, m.mapAttr) {
			continue
		}
		long, huge := m.mapAttr, m.mapAttr
		long.keySize, huge.valueSize = offers.KeyLimit+8, offers.ValueLimit+8
		makes(offers.LongKey, long)
		makes(offers.HugeValue, huge)
		for bit := range flagBits {
			changed := m.mapAttr
			if changed.flags ^= 1 << bit; bit != tokenBit { // that one is the loader's to set
				makes(offers.Flag(bit, changed.flags > m.flags), changed)
			}
		}
	}
}

func (a *asker) mapUses() {
	for _, m := range a.plainMaps() {
		use := func(shape offers.Shape, changed mapAttr) {
			fd := changed.create()
			if fd < 0 {
				return
			}
			defer unix.Close(fd)
			for _, k := range a.kinds {
				passed, _ := k.try(asm.LoadMapPtr(asm.R1, fd))
				a.block.Set(offers.MapUse(m.mapType, shape, k.name), passed)
			}
		}
		if m.name == "ARENA" || m.name == "INSN_ARRAY" { // to use one takes more than to make it
			continue
		}
		use(offers.Plain, m.mapAttr)
		if onDemand := m.mapAttr; m.flags == 0 {
			onDemand.flags = unix.BPF_F_NO_PREALLOC
			use(offers.OnDemand, onDemand)
		}
		use(offers.Locked, m.locked)
	}
}
