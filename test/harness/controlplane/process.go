package controlplane

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/modules"
)

// Tool returns the path of etcd, kube-apiserver, kube-scheduler, kubectl or helm, which hack/test-tool.sh finds or obtains.
func Tool(tb testing.TB, name string) string {
	tb.Helper()
	path, err := findTool(name)
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

func findTool(name string) (string, error) {
	path, err := output(exec.Command("sh", filepath.Join(modules.Root(), "hack", "test-tool.sh"), name))
	return strings.TrimSpace(path), err
}

// Output runs a command to its end and returns its standard output. The test fails if the command does.
func Output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	out, err := output(cmd)
	if err != nil {
		tb.Fatal(err)
	}
	return out
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return string(out), nil
}

// FreeAddress returns a loopback address for a program that cannot pick a port and tell which.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		err = listener.Close()
	}
	if err != nil {
		tb.Fatal(err)
	}
	return listener.Addr().String()
}

// Process is a program that runs beside a test.
type Process struct {
	tb      testing.TB
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// shownLines is how much of a process's log a failed test prints.
const shownLines = 60

// StartProcess runs cmd until the test ends, and shows the end of its log if the test failed.
func StartProcess(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{tb: tb, cmd: cmd, logPath: filepath.Join(tb.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(p.logPath)
	if err != nil {
		tb.Fatal(err)
	}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // Exited and the log tell.
		_ = log.Close()
		close(p.exited)
	}()
	tb.Cleanup(func() {
		p.Kill()
		if tb.Failed() {
			lines := strings.SplitAfter(p.Log(), "\n")
			tb.Logf("the end of %s's log:\n%s", filepath.Base(cmd.Path), strings.Join(lines[max(0, len(lines)-shownLines):], ""))
		}
	})
	return p
}

// Log returns all that the process has printed.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		p.tb.Error(err)
	}
	return string(log)
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Kill ends the process at once and waits for that.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}
