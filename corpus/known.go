package corpus

// AnyKernelHas reports whether a kernel of the set, or a built-in one, defines a symbol.
// It tells a name that is missing here from one that is misspelt.
func (s *Set) AnyKernelHas(sym Symbol) (bool, error) {
	for _, k := range withBuiltin(s.Kernels) {
		if defs, err := k.Lookup(sym); err != nil || len(defs) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}
