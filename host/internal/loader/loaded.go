package loader

import (
	"errors"
	"maps"
	"slices"

	"github.com/motley/motley/host/internal/source"
)

// Loaded reports whether every plugin runs or has failed. Unlike Settled, it is false while a source is unread,
// a slow registry has yet to answer, or a plugin that has served before lacks nothing but its image.
func (m *Manager) Loaded() bool {
	m.mu.Lock()
	unread := m.loaders == nil || m.incomplete
	waiting := slices.ContainsFunc(slices.Collect(maps.Values(m.loaders)), func(l *Loader) bool {
		return l.awaited || (l.status.State == Loading && l.active == nil)
	})
	m.mu.Unlock()
	return !unread && !waiting && m.Settled()
}

// awaitsRegistry reports whether the plugin has served before, as it may still do in an older pod, and a pull has failed since.
func (l *Loader) awaitsRegistry(wanted source.Candidate) bool {
	last := l.lastGood
	return last.fingerprint != "" && (last.unpulled || errors.Is(wanted.Err, source.ErrUnpulled))
}
