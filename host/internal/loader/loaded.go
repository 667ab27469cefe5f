package loader

import (
	"maps"
	"slices"
)

// Loaded reports whether every plugin runs or has failed. Unlike Settled, it is false while a source is unread, or a slow registry has yet to answer.
func (m *Manager) Loaded() bool {
	m.mu.Lock()
	unread := m.loaders == nil || m.incomplete
	waiting := slices.ContainsFunc(slices.Collect(maps.Values(m.loaders)), func(l *Loader) bool { return l.status.State == Loading && l.active == nil })
	m.mu.Unlock()
	return !unread && !waiting && m.Settled()
}
