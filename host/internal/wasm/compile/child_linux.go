package compile

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// executable is this program, even after its file was replaced.
func executable() (string, error) { return "/proc/self/exe", nil }

// pages returns what is resident and not shared with the parent, and what is mapped for writing.
func pages() (private, data int64) {
	var size, resident, shared, text, library int64
	statm, _ := os.ReadFile("/proc/self/statm") // The child was started through /proc.
	_, _ = fmt.Sscan(string(statm), &size, &resident, &shared, &text, &library, &data)
	page := int64(os.Getpagesize())
	return (resident - shared) * page, data * page
}

func residentBytes() int64 {
	private, _ := pages()
	return private
}

func cpuTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) // Every process has this clock.
	return time.Duration(used.Nano())
}

func limitInKernel(bytes int64) error {
	// If the cgroup runs out all the same, this is the process to end. A kernel that refuses the hint is no reason to stop.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	// Go keeps what it has given back mapped, so more is mapped than resident.
	_, data := pages()
	limit.Cur = min(limit.Cur, uint64(data+bytes*5/4))
	return unix.Setrlimit(unix.RLIMIT_DATA, &limit)
}
