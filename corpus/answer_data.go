package corpus

import "slices"

// kallsyms returns a kernel's symbols of a name that are functions, for [Func], or else variables.
func (k *Kernel) kallsyms(sym Symbol, typed bool) ([]*Definition, error) {
	all, err := k.Lookup(Symbol{Ksym, sym.Name})
	if len(all) == 0 {
		return nil, err
	}
	mistyped := false
	if first := all[0]; first.InVmlinux() && first.Flags&^Blacklisted == Code && first.Text == sym.Name && (sym.Kind == Var || !typed) {
		if mistyped, err = k.mistypes(first); err != nil {
			return nil, err
		}
	}
	other := func(d *Definition) bool {
		return (d.Flags&Code == 0 || mistyped && d.InVmlinux()) != (sym.Kind == Var)
	}
	if slices.ContainsFunc(all, other) {
		all = slices.DeleteFunc(slices.Clone(all), other)
	}
	return all, nil
}

// typesDataAsText reports whether kallsyms gives the kernel's variables the type of
// functions, as it does for the .data section of recent x86 kernels.
func (k *Kernel) typesDataAsText() bool {
	defs, _ := k.LookupVmlinux(Symbol{Ksym, "init_task"}) // the question itself reports a damaged source
	return len(defs) > 0 && defs[0].Flags&Code != 0
}

// mistypes reports whether a text symbol of vmlinux, which ftrace cannot hook, is really a variable.
func (k *Kernel) mistypes(d *Definition) (_ bool, err error) {
	find := func(in *Kernel, kind Kind, name string) []*Definition {
		defs, failed := in.LookupVmlinux(Symbol{kind, name})
		if failed != nil {
			err = failed
		}
		return defs
	}
	// A function has a prototype, or padding before it, or takes kprobes; else it is written in assembly.
	if !k.typesDataAsText() || find(k, Func, d.Text) != nil || find(k, Ksym, "__pfx_"+d.Text) != nil ||
		k.Has(KnowsBlacklist) && d.Flags&Blacklisted == 0 {
		return false, err
	}
	f, err := builtin()
	if err != nil {
		return false, err
	}
	for _, witness := range f.kernels {
		if defs := find(witness, Ksym, d.Text); defs != nil && witness.Arch == k.Arch && !witness.typesDataAsText() {
			return defs[0].Flags&Code == 0, err
		}
	}
	return k.Has(KnowsBlacklist) || find(k, Ksym, "__pfx_vfs_read") != nil, err
}
