//go:build unix

package compile

import "golang.org/x/sys/unix"

// lockFolder does not wait. The caller calls unlock either way.
func lockFolder(folder string) (unlock func(), locked bool) {
	fd, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {}, false
	}
	err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
	return func() { _ = unix.Close(fd) }, err == nil // Nothing was written.
}
