package corpus

// InModulesAlone reports whether some kernel, of the set or built in, has a
// symbol in modules but not in vmlinux. A kernel whose modules are not all
// known may then have it too.
func (s *Set) InModulesAlone(sym Symbol) (bool, error) { return s.inModulesAlone(sym) }
