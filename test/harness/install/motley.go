package install

import (
	"testing"
	"time"

	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
)

// Motley is a running `motley serve` that fails its test when it does not answer.
type Motley struct {
	*motleyproc.Process
	tb testing.TB
}

// StartMotley runs the pod's sidecar until the test ends, and waits until it is ready. args follow the container's own.
func (p *Pod) StartMotley(args ...string) *Motley {
	p.tb.Helper()
	own, env := p.Container("motley")
	if own[0] != "serve" {
		p.tb.Fatalf("the sidecar runs %q", own)
	}
	return Serve(p.tb, modules.Binary(p.tb), env, append(own[1:], args...)...)
}

// Serve runs `binary serve args` until the test ends, and waits until it has loaded its plugins.
func Serve(tb testing.TB, binary string, env []string, args ...string) *Motley {
	tb.Helper()
	process, err := motleyproc.Start(binary, env, args...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if tb.Failed() {
			status, _ := process.Get("/status") // It may have ended.
			tb.Logf("Motley's log:\n%s\nits status:\n%s", process.Log(), status)
		}
		process.Kill()
	})
	m := &Motley{process, tb}
	// On a busy machine Motley gets ready without the plugins that it is still compiling.
	for m.loading() {
		time.Sleep(100 * time.Millisecond)
	}
	return m
}

func (m *Motley) loading() bool {
	m.tb.Helper()
	for _, plugin := range m.Status().Plugins {
		if plugin.State == "loading" {
			return true
		}
	}
	return false
}

// Status returns /status.
func (m *Motley) Status() motleyproc.Status {
	m.tb.Helper()
	status, err := m.Process.Status()
	if err != nil {
		m.tb.Fatal(err)
	}
	return status
}

// Routes returns /routes by node name.
func (m *Motley) Routes() map[string]motleyproc.Route {
	m.tb.Helper()
	routes, err := m.Process.Routes()
	if err != nil {
		m.tb.Fatal(err)
	}
	byName := map[string]motleyproc.Route{}
	for _, route := range routes {
		byName[route.Name] = route
	}
	return byName
}
