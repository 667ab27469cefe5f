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

// State is what became of the revision that a plugin's sources ask for.
type State string

// The states of a plugin. A rejected one may still be serving an earlier revision.
const (
	Loading  State = "loading"
	Active   State = "active"
	Rejected State = "rejected"
	Off      State = "off"
)

// Status describes a plugin for people.
type Status struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Source and WantedDigest are about the revision that should run.
	Source       string `json:"source"`
	WantedDigest string `json:"wantedDigest"`
	Rejection    string `json:"rejection,omitempty"`
	// ConfigMaps holds the resource version of each ConfigMap that State takes into account.
	ConfigMaps map[string]string `json:"configMaps,omitempty"`
	// The rest is about the revision that does run, if any.
	ActiveSource string   `json:"activeSource,omitempty"`
	ActiveDigest string   `json:"activeDigest"`
	Version      string   `json:"version,omitempty"`
	Order        int      `json:"order"`
	Prefixes     []string `json:"prefixes,omitempty"`
	Exports      []string `json:"exports,omitempty"`
	// LargestInstance is the most memory, in bytes, that one of its instances has had.
	LargestInstance int `json:"largestInstanceBytes,omitempty"`
}

// Verdict is the outcome of a trial, for the ConfigMaps that the revision came from.
type Verdict struct {
	Objects  []corev1.ObjectReference
	Accepted bool
	Message  string
}

// Manager loads, swaps and removes plugins. Each has a goroutine of its own, so a slow trial delays no other.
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
			m.slots[name] = &slot{manager: m, name: name, status: Status{Name: name, State: Loading}}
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
		status := m.slots[name].status
		if module := m.slots[name].module; module != nil {
			status.LargestInstance = max(module.claims.Largest(), module.workers.Largest())
		}
		statuses = append(statuses, status)
		if status.State != Rejected {
			continue
		}
		meanwhile := "No revision of it is running."
		if status.ActiveDigest != "" {
			meanwhile = "The revision from " + status.ActiveSource + " serves meanwhile."
		}
		problems = append(problems, provider.Problem{
			Severity: provider.Error, Plugin: name,
			Cause: "the revision from " + status.Source + " is rejected: " + status.Rejection,
			Fix:   "Correct it, and it is tried again by itself. " + meanwhile,
		})
	}
	return statuses, problems
}
