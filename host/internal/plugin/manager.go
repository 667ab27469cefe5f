package plugin

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/sdk/abi"
)

// Verdict is the outcome of a trial, for the ConfigMaps that the revision came from.
type Verdict struct {
	Objects  []corev1.ObjectReference
	Accepted bool
	Message  string
}

// Manager loads, swaps and removes plugins. Each has a goroutine of its own, so a slow trial delays another only if that needs its turn to compile.
type Manager struct {
	Host     *Host
	Provider *provider.Provider
	// Announce hears of each verdict, and Changed of each change to Report's result.
	Announce func(Verdict)
	Changed  func()
	// Gone hears of a plugin that no source has any more.
	Gone func(name string)

	work sync.WaitGroup

	mu       sync.Mutex
	slots    map[string]*slot
	problems []abi.Problem
}

// Apply works towards a snapshot in the background, until ctx ends.
func (m *Manager) Apply(ctx context.Context, snapshot source.Snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.noteProblems(snapshot.Problems)
	if m.slots == nil {
		m.slots = map[string]*slot{}
		m.Changed() // With no plugin at all, this is all that settling takes.
	}
	for name := range snapshot.Plugins {
		if m.slots[name] == nil {
			m.slots[name] = &slot{manager: m, name: name, status: Status{Name: name, State: Loading}, publishedAt: m.Host.Now()}
		}
	}
	for name, s := range m.slots {
		if s.next, s.hasNext = snapshot.Plugins[name], true; !s.working {
			s.working = true
			m.work.Go(func() { m.serve(ctx, s) })
		}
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

func (m *Manager) serve(ctx context.Context, s *slot) {
	for {
		m.mu.Lock()
		candidates, hasNext := s.next, s.hasNext
		s.hasNext = false
		if !hasNext || ctx.Err() != nil {
			if s.working = false; len(candidates) == 0 {
				delete(m.slots, s.name)
				m.Gone(s.name)
				m.Changed()
			}
			m.mu.Unlock()
			return
		}
		m.mu.Unlock()
		s.reconcile(ctx, candidates)
	}
}

// Settled reports whether every plugin has been tried at least once.
func (m *Manager) Settled() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.slots {
		if !s.tried {
			return false
		}
	}
	return m.slots != nil
}

// Wait returns when no work is left. Do not call Apply meanwhile.
func (m *Manager) Wait() { m.work.Wait() }

// Report describes the plugins by name, and what is wrong with them and their sources.
func (m *Manager) Report() ([]Status, []provider.Problem) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var statuses []Status
	var problems []provider.Problem
	for _, p := range m.problems {
		problems = append(problems, provider.Problem{Severity: provider.Error, Cause: p.Cause, Fix: p.Fix})
	}
	for _, name := range slices.Sorted(maps.Keys(m.slots)) {
		s := m.slots[name]
		status := s.status
		if s.module != nil {
			status.LargestInstance = max(s.module.claims.Largest(), s.module.workers.Largest())
		}
		statuses = append(statuses, status)
		if problem, ok := status.problem(m.Host.Now().Sub(s.publishedAt)); ok {
			problems = append(problems, problem)
		}
	}
	return statuses, problems
}
