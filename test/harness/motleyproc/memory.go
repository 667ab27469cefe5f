package motleyproc

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// StartCapped is Start with a memory limit. The kernel refuses the process any writable memory past it, resident or not. It needs Linux's prlimit.
func StartCapped(mib int, binary string, env []string, args ...string) (*Process, error) {
	env = append([]string{fmt.Sprint("MOTLEY_MEMORY_LIMIT=", mib, "Mi")}, env...)
	return start([]string{"prlimit", fmt.Sprint("--data=", mib<<20), binary}, env, args)
}

// MemoryMiB returns its resident memory now and at its peak. It works on Linux.
func (p *Process) MemoryMiB() (now, peak float64, err error) { return memoryMiB(p.cmd.Process.Pid) }

// TotalMiB returns the resident memory of the process and its children, which share a container's limit. It works on Linux.
func (p *Process) TotalMiB() (total float64) {
	for _, pid := range append(p.Children(), p.cmd.Process.Pid) {
		now, _, _ := memoryMiB(pid) // One that has just ended holds nothing.
		total += now
	}
	return total
}

// Children returns the IDs of its child processes. It works on Linux.
func (p *Process) Children() (pids []int) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat") // The pattern is well formed.
	for _, stat := range stats {
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(stat))) // The pattern has seen to it.
		if parent, running := parentOf(pid); running && parent == p.cmd.Process.Pid {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Running reports whether a process is there, and has not ended. It works on Linux.
func Running(pid int) bool {
	_, running := parentOf(pid)
	return running
}

func parentOf(pid int) (parent int, running bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // A process that is gone has none.
	var state string
	_, err := fmt.Sscan(string(stat[strings.LastIndex(string(stat), ")")+1:]), &state, &parent)
	return parent, err == nil && state != "Z"
}

func memoryMiB(pid int) (now, peak float64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscanf(strings.Join(strings.Fields(rest), " "), "%f kB VmRSS: %f kB", &peak, &now)
	return now / 1024, peak / 1024, err
}
