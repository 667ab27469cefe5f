//go:build unix

package sandbox

import "golang.org/x/sys/unix"

// reserve takes addresses only. The system counts nothing against a memory limit until commit.
func reserve(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
}

func commit(memory []byte) error { return unix.Mprotect(memory, unix.PROT_READ|unix.PROT_WRITE) }

func unreserve(memory []byte) {
	_ = unix.Munmap(memory) // It fails only for a slice that Mmap did not return.
}
