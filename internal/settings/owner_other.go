//go:build !unix

package settings

func isStrangers(string) bool { return false }
