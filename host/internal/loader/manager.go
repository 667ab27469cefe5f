// Package loader keeps the running revisions of plugins in step with their sources.
package loader

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/wasm/module"
	"github.com/motley/motley/sdk/abi"
)

// Verdict is the outcome of a trial, for the ConfigMaps that the revision came from.
type Verdict struct {
	Objects  []corev1.ObjectReference
	Accepted bool
	Message  string
}

// Provider is where revisions are tried, and where they then serve.
type Provider interface {
	Install(ctx context.Context, revision backend.Revision) error
	Remove(name string)
	// Ready reports whether start-up has ended.
	Ready() bool
	// LastGood names the revision that last served, also before a restart, unless it has been removed since.
	LastGood(name string) (record ledger.Plugin, ok bool)
	// KnowsLastGood reports false while that cannot be told yet.
	KnowsLastGood() bool
}

// Manager loads, swaps and removes plugins. Each has a goroutine of its own, so a slow trial delays another only if that needs its turn to compile.
type Manager struct {
	Host     *module.Host
	Provider Provider
	// Announce hears of each verdict, and Changed of each change to Report's result.
	Announce func(Verdict)
	Changed  func()
	// Gone hears of a plugin that no source has any more, once its last revision is closed.
	Gone func(name string)
	// Cache may be nil.
	Cache *source.Cache

	work sync.WaitGroup

	mu       sync.Mutex
	loaders  map[string]*Loader
	problems []abi.Problem
	// incomplete is set while a source has yet to be read. No plugin starts until then.
	incomplete bool
	// unclosed counts the revisions that were handed to the provider, by name. They outlive their Loader.
	unclosed map[string]int
}

// Apply works towards a snapshot in the background, until ctx ends.
func (m *Manager) Apply(ctx context.Context, snapshot source.Snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteProblems(snapshot.Problems)
	if m.loaders == nil {
		m.loaders, m.unclosed = map[string]*Loader{}, map[string]int{}
		m.Changed() // With no plugin at all, this is all that settling takes.
	}
	for name := range snapshot.Plugins {
		if m.loaders[name] == nil {
			l := &Loader{manager: m, name: name, lifetime: ctx, placed: make(chan struct{}), status: Status{Name: name, State: Loading}, publishedAt: m.Host.Now()}
			l.place = sync.OnceFunc(func() { close(l.placed) })
			m.loaders[name] = l
		}
	}
	m.incomplete = snapshot.Incomplete
	if m.incomplete {
		return
	}
	for name, l := range m.loaders {
		l.next = snapshot.Plugins[name]
		// A module that is slow to compile must not hold up its own undoing.
		if l.working && l.abort != nil && moduleOf(l.next) != l.trying {
			l.abort()
		}
		m.wakeLocked(ctx, l)
	}
}

// Retry repeats a plugin's rejected trials at once, where they could end another way.
func (m *Manager) Retry(ctx context.Context, name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.loaders[name]; l != nil && !m.incomplete {
		l.retryNow = true
		m.wakeLocked(ctx, l)
	}
}

func (m *Manager) wakeLocked(ctx context.Context, l *Loader) {
	l.hasNext = true
	if !l.working {
		l.working = true
		m.work.Go(func() { m.serve(ctx, l) })
	}
}

// noteProblems goes by the start of a cause, since its end may name a port or an attempt.
func (m *Manager) noteProblems(problems []abi.Problem) {
	gist := func(p abi.Problem) string {
		start, _, _ := strings.Cut(p.Cause, ": ")
		return start
	}
	for _, p := range problems {
		if !slices.ContainsFunc(m.problems, func(known abi.Problem) bool { return gist(known) == gist(p) }) {
			m.Host.Log.Error("plugin sources", "cause", p.Cause, "fix", p.Fix)
		}
	}
	m.problems = problems
}

func (m *Manager) serve(ctx context.Context, l *Loader) {
	for {
		m.mu.Lock()
		plugin, hasNext, retryNow := l.next, l.hasNext, l.retryNow
		l.hasNext, l.retryNow = false, false
		if !hasNext || ctx.Err() != nil {
			l.working = false
			if len(plugin.Candidates) == 0 {
				delete(m.loaders, l.name)
				m.forgetIfGoneLocked(l.name)
				m.Changed()
			}
			m.mu.Unlock()
			return
		}
		trial, abort := context.WithCancel(ctx)
		l.trying, l.abort = moduleOf(plugin), abort
		m.mu.Unlock()
		if retryNow {
			l.lastGood.searchAt = time.Time{}
			for _, r := range l.rejections {
				r.retryAt = time.Time{}
			}
		}
		l.reconcile(trial, plugin)
		l.place()
		abort()
	}
}

// Settled reports whether every plugin has been tried at least once, or none can be yet.
func (m *Manager) Settled() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.loaders {
		if !l.tried && !m.incomplete {
			return false
		}
	}
	return m.loaders != nil
}

// Wait returns when no work is left. Do not call Apply meanwhile.
func (m *Manager) Wait() { m.work.Wait() }
