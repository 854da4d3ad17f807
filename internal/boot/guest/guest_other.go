//go:build !linux

package guest

// Main does nothing: a guest runs Linux.
func Main() {}
