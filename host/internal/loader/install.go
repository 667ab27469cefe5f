package loader

import (
	"context"

	"github.com/motley/motley/host/internal/backend"
)

// installed is a plugin whose manager hears when it is closed. The provider withdraws
// a plugin only at Cluster Autoscaler's next loop, and closes it after its calls end.
type installed struct {
	backend.Plugin
	manager *Manager
	name    string
}

// install hands a revision to the provider, and closes it if that refuses it.
func (m *Manager) install(ctx context.Context, revision backend.Revision) error {
	m.mu.Lock()
	m.unclosed[revision.Name]++
	m.mu.Unlock()
	revision.Plugin = &installed{revision.Plugin, m, revision.Name}
	err := m.Provider.Install(ctx, revision)
	if err != nil {
		revision.Plugin.Close()
	}
	return err
}

func (p *installed) Close() {
	p.Plugin.Close()
	m := p.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unclosed[p.name]--
	m.forgetIfGoneLocked(p.name)
}

func (m *Manager) forgetIfGoneLocked(name string) {
	if m.loaders[name] == nil && m.unclosed[name] == 0 {
		delete(m.unclosed, name)
		m.Gone(name)
	}
}
