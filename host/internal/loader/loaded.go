package loader

// Loaded reports whether every plugin runs or has failed. Unlike Settled, it is false while a source is unread.
func (m *Manager) Loaded() bool {
	m.mu.Lock()
	unread := m.loaders == nil || m.incomplete
	m.mu.Unlock()
	return !unread && m.Settled()
}
