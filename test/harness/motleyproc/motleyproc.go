// Package motleyproc runs the real motley binary on loopback.
package motleyproc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const startTimeout = 2 * time.Minute

// Process is a running `motley serve`.
type Process struct {
	// GRPC and HTTP are the addresses that it bound.
	GRPC, HTTP string

	cmd    *exec.Cmd
	exited chan struct{}
	mu     sync.Mutex
	log    bytes.Buffer
}

// Environment is env on top of this process's own, less whatever could lead to a real cloud or cluster.
func Environment(env ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), regexp.MustCompile(`^(HCLOUD_|ROBOT_|AWS_|AZURE_|ARM_|OS_|KUBE)`).MatchString)
	return slices.Concat(inherited, []string{"AWS_EC2_METADATA_DISABLED=true", "KUBECONFIG=" + os.DevNull}, env)
}

var listening = regexp.MustCompile(`grpc"?[=:]"?([^ "]+)"?[ ,]"?http"?[=:]"?([^ "]+)`)

// Start runs `binary serve args` on free ports, unless args name others, and waits until it is ready.
func Start(binary string, env []string, args ...string) (*Process, error) {
	return start([]string{binary}, env, args)
}

func start(command, env, args []string) (*Process, error) {
	p := &Process{exited: make(chan struct{})}
	p.cmd = exec.Command(command[0], slices.Concat(command[1:], []string{"serve", "--listen=127.0.0.1:0", "--http=127.0.0.1:0"}, args)...)
	p.cmd.Env, p.cmd.Stderr = Environment(env...), p
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // The log says why.
		close(p.exited)
	}()
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline) && !p.Exited(); time.Sleep(5 * time.Millisecond) {
		if match := listening.FindStringSubmatch(p.Log()); match != nil {
			p.GRPC, p.HTTP = match[1], match[2]
			if strings.HasPrefix(p.GRPC, "/") {
				p.GRPC = "unix://" + p.GRPC
			}
			if _, err := p.Get("/readyz"); err == nil {
				return p, nil
			}
		}
	}
	p.Kill()
	return nil, errors.New("motley did not become ready:\n" + p.Log())
}

// Write takes the process's standard error.
func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(data)
}

// Log returns all that it has logged.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// Exited reports whether it has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Kill ends it as kill -9 does, and waits for that.
func (p *Process) Kill() { p.Signal(os.Kill) }

// Signal sends a signal, waits for the process to end, and returns its exit code.
func (p *Process) Signal(signal os.Signal) int {
	_ = p.cmd.Process.Signal(signal) // It may have ended already.
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Get returns the body of one of its HTTP routes.
func (p *Process) Get(path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+p.HTTP+path, nil)
	if err != nil {
		return nil, err
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, res.Status)
	}
	return io.ReadAll(res.Body)
}

// Status is /status, as a script would decode it.
type Status struct {
	Active   bool
	Problems []Problem
	Plugins  []Plugin
	Groups   []Group
	Nodes    struct{ Managed, Fixed, Unmanaged, Quarantined int }
}

// Group is an entry of Status.
type Group struct {
	ID, Plugin, Frozen, CannotGrow         string
	MinSize, MaxSize, Target, Placeholders int
}

// Plugin is an entry of Status.
type Plugin struct{ Name, State, Source, Version, WantedDigest, ActiveDigest, Rejection string }

// Problem is an entry of Status.
type Problem struct{ Severity, Plugin, Group, Node, Cause, Fix string }

// Problem returns the first problem that has all these words somewhere in it.
func (s Status) Problem(words ...string) (Problem, bool) {
	for _, p := range s.Problems {
		whole := fmt.Sprint(p)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(whole, word) }) {
			return p, true
		}
	}
	return Problem{}, false
}

// Route is an entry of /routes.
type Route struct{ Name, ProviderID, Plugin, State, Group, Reason string }

// Status returns /status.
func (p *Process) Status() (Status, error) { return decode[Status](p, "/status") }

// Routes returns /routes.
func (p *Process) Routes() ([]Route, error) { return decode[[]Route](p, "/routes") }

func decode[T any](p *Process, path string) (value T, err error) {
	body, err := p.Get(path)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

// Metric returns the value of a series, written as /metrics prints it, or 0 if there is none.
func (p *Process) Metric(series string) (float64, error) {
	metrics, err := p.Get("/metrics")
	_, rest, found := strings.Cut(string(metrics), "\n"+series+" ")
	if err != nil || !found {
		return 0, err
	}
	value, _, _ := strings.Cut(rest, "\n")
	return strconv.ParseFloat(value, 64)
}

// CPU returns the time that it and the compiles that have ended have spent on the CPU, in steps of 10 ms. It works on Linux.
func (p *Process) CPU() (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var user, system, childrenUser, childrenSystem time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:17], " "), &user, &system, &childrenUser, &childrenSystem)
	return (user + system + childrenUser + childrenSystem) * 10 * time.Millisecond, err
}
