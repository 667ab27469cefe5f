package memory

import "golang.org/x/sys/unix"

func dataIsLimited() bool {
	var limit unix.Rlimit
	return unix.Getrlimit(unix.RLIMIT_DATA, &limit) == nil && limit.Cur != unix.RLIM_INFINITY
}
