package integration

import (
	"syscall"
	"testing"
	"time"
)

// cpuOf returns a measurement of the CPU that the whole process takes during work.
func cpuOf(b *testing.B, work func()) func() time.Duration {
	return func() time.Duration {
		var before, after syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
		work()
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
		return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
	}
}
