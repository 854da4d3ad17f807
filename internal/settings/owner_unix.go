//go:build unix

package settings

import (
	"os"
	"syscall"
)

// isStrangers reports whether a file, or the link to it, belongs neither to this user,
// nor to root, nor to the owner of the working directory. A container's job
// often runs as another user than the one who made its checkout.
func isStrangers(path string) bool {
	owner := func(info os.FileInfo, err error) int {
		if err != nil {
			return 0 // reading will report it
		}
		return int(info.Sys().(*syscall.Stat_t).Uid)
	}
	for _, user := range []int{owner(os.Lstat(path)), owner(os.Stat(path))} {
		if user != 0 && user != os.Geteuid() && user != owner(os.Stat(".")) {
			return true
		}
	}
	return false
}
