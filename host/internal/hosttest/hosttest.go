// Package hosttest runs the whole host inside a test, with real modules and real gRPC, on a clock that the test moves.
package hosttest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/server"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
)

// ScanInterval is how far Loop moves the clock: Cluster Autoscaler's default.
const ScanInterval = 10 * time.Second

// patience only ends a test that would otherwise hang.
const patience = 2 * time.Minute

// Clock is the host's clock, and its guests' wall clock.
type Clock = clocktesting.FakeClock

// NewClock returns a clock for a test to share between a host and a simulator.
func NewClock() *Clock { return clocktesting.NewFakeClock(time.Now().Truncate(time.Second)) }

// Options sets a host up.
type Options struct {
	// Server has the flags. Listen and PluginsDir have defaults, and the HTTP address, cache, clock and log are always the test's own.
	Server server.Options
	// Bundled names the bundled plugins to have. Each costs some start-up time, so the default is none.
	Bundled []string
	// Files go into the --plugins directory.
	Files map[string][]byte
	// Env is what manifests see as the environment. The AWS SDK reads the real one.
	Env   map[string]string
	Clock *Clock
}

// Host is a running Motley.
type Host struct {
	*server.Server
	CA    *autoscaler.Client
	Clock *Clock
	// Dir is the --plugins directory.
	Dir string

	tb   testing.TB
	opts Options
	stop func()
	log  lockedBuffer
}

// Start returns a host that is ready. It stops when the test ends.
func Start(tb testing.TB, opts Options) *Host {
	tb.Helper()
	h := Launch(tb, opts)
	h.Await("the host to be ready", func() bool { return h.Report().Ready })
	return h
}

// Launch is Start without the wait.
func Launch(tb testing.TB, opts Options) *Host {
	tb.Helper()
	// `make race` passes -short. The detector sees nothing inside a module, and takes a minute to compile each.
	if testing.Short() && slices.ContainsFunc(opts.Bundled, func(name string) bool { return name != "hetzner" }) {
		tb.Skip("in short mode, Hetzner stands for all bundled plugins")
	}
	if opts.Clock == nil {
		opts.Clock = NewClock()
	}
	if opts.Server.PluginsDir == "" {
		opts.Server.PluginsDir = tb.TempDir()
	}
	h := &Host{Clock: opts.Clock, Dir: opts.Server.PluginsDir, tb: tb}
	for name, data := range opts.Files {
		h.Write(name, data)
	}
	opts.Files = nil
	h.opts = opts

	flags := opts.Server
	flags.Listen, flags.HTTP, flags.CacheDir = cmp.Or(flags.Listen, "127.0.0.1:0"), "127.0.0.1:0", modules.CacheDir()
	flags.Clock, flags.Log, flags.Version = opts.Clock, slog.New(slog.NewTextHandler(&h.log, nil)), "test"
	flags.Getenv = func(name string) string { return opts.Env[name] }
	flags.Bundled = modules.Bundled(tb, opts.Bundled...)
	ctx, cancel := context.WithCancel(context.Background())
	tb.Cleanup(cancel)
	var err error
	if h.Server, err = server.Start(ctx, flags); err != nil {
		tb.Fatal(err)
	}
	address := h.GRPCAddr.String()
	if h.GRPCAddr.Network() == "unix" {
		address = "unix://" + address
	}
	if h.CA, err = autoscaler.Dial(address); err != nil {
		tb.Fatal(err)
	}
	h.stop = sync.OnceFunc(func() {
		_ = h.CA.Close() // It fails only when closed twice.
		cancel()
		if err := h.Wait(); err != nil {
			tb.Error(err)
		}
	})
	tb.Cleanup(func() {
		if h.stop(); tb.Failed() {
			tb.Log("Motley's log:\n" + h.Log())
		}
	})
	return h
}

// Stop ends the host, cutting off the calls that plugins are making.
func (h *Host) Stop() { h.stop() }

// Restart stops the host, and starts another with the same flags, files and clock.
func (h *Host) Restart() *Host {
	h.tb.Helper()
	h.Stop()
	return Start(h.tb, h.opts)
}

// Write puts a file into the --plugins directory, in one step.
func (h *Host) Write(name string, data []byte) {
	h.tb.Helper()
	hidden := filepath.Join(h.Dir, "."+name)
	if err := errors.Join(os.WriteFile(hidden, data, 0o600), os.Rename(hidden, filepath.Join(h.Dir, name))); err != nil {
		h.tb.Fatal(err)
	}
}

// Await waits in real time, without moving the clock, until done reports true.
func (h *Host) Await(what string, done func() bool) {
	h.tb.Helper()
	for deadline, pause := time.Now().Add(patience), 200*time.Microsecond; !done(); pause = min(2*pause, 20*time.Millisecond) {
		if time.Now().After(deadline) {
			h.tb.Fatalf("gave up waiting for %s; status: %+v", what, h.Report())
		}
		time.Sleep(pause)
	}
}

// Settle waits until no plugin is at work.
func (h *Host) Settle() {
	h.tb.Helper()
	h.Await("plugins to finish their calls", func() bool { return !h.Busy() })
}

// Look makes the reads of one loop at once, without moving the clock or waiting for plugins.
func (h *Host) Look(nodes ...autoscaler.Node) autoscaler.View {
	h.tb.Helper()
	view, err := h.CA.Loop(h.tb.Context(), nodes...)
	if err != nil {
		h.tb.Fatal(err)
	}
	return view
}

// Loop lets plugins finish, moves the clock on by ScanInterval, makes the reads of one loop, and lets plugins finish again.
// A listing that one loop starts is visible in the next.
func (h *Host) Loop(nodes ...autoscaler.Node) autoscaler.View {
	h.tb.Helper()
	h.Settle()
	h.Clock.Step(ScanInterval)
	view := h.Look(nodes...)
	h.Settle()
	return view
}

// LoopUntil loops until done reports true, and fails the test if that takes more than most loops.
func (h *Host) LoopUntil(what string, most int, done func(autoscaler.View) bool, nodes ...autoscaler.Node) autoscaler.View {
	h.tb.Helper()
	for range most {
		if view := h.Loop(nodes...); done(view) {
			return view
		}
	}
	h.tb.Fatalf("%d loops passed without %s; status: %+v", most, what, h.Report())
	return autoscaler.View{}
}

// Plugin returns a plugin's status, which is empty if there is no such plugin.
func (h *Host) Plugin(name string) status.Plugin {
	for _, p := range h.Report().Plugins {
		if p.Name == name {
			return p
		}
	}
	return status.Plugin{}
}

// AwaitPlugin waits until a plugin is done loading and its status satisfies done.
func (h *Host) AwaitPlugin(name string, done func(status.Plugin) bool) status.Plugin {
	h.tb.Helper()
	var p status.Plugin
	h.Await("a change to the plugin "+name, func() bool {
		p = h.Plugin(name)
		return p.State != loader.Loading && done(p)
	})
	return p
}

// Problem returns the first problem in status that has all these words somewhere in it.
func (h *Host) Problem(words ...string) (motleyproc.Problem, bool) {
	h.tb.Helper()
	return decode[motleyproc.Status](h, "/status").Problem(words...)
}

// WantProblem fails the test unless Problem finds one.
func (h *Host) WantProblem(words ...string) {
	h.tb.Helper()
	if _, ok := h.Problem(words...); !ok {
		h.tb.Errorf("no problem mentions %q; there are:\n%s", words, status.ProblemLines(h.Report().Problems))
	}
}

// Routes returns /routes by node name.
func (h *Host) Routes() map[string]diagnose.Route {
	h.tb.Helper()
	byName := map[string]diagnose.Route{}
	for _, route := range decode[[]diagnose.Route](h, "/routes") {
		byName[route.Name] = route
	}
	return byName
}

func decode[T any](h *Host, path string) (value T) {
	h.tb.Helper()
	if err := json.Unmarshal([]byte(h.Get(path)), &value); err != nil {
		h.tb.Fatal(err)
	}
	return value
}

// Get returns the body of an HTTP route, whatever its status.
func (h *Host) Get(path string) string {
	h.tb.Helper()
	res, err := http.Get("http://" + h.HTTPAddr.String() + path)
	if err != nil {
		h.tb.Fatal(err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err != nil {
		h.tb.Fatal(err)
	}
	return string(body)
}

// Log returns all that the host has logged.
func (h *Host) Log() string {
	h.log.mu.Lock()
	defer h.log.mu.Unlock()
	return h.log.buffer.String()
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}
