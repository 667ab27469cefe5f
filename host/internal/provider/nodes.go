package provider

import "github.com/motley/motley/host/internal/guard"

// ReplaceNodes implements nodeview.Observer.
func (p *Provider) ReplaceNodes(nodes []guard.Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.router.ReplaceView(nodes)
	p.noteProgressLocked()
}

// UpdateNode implements nodeview.Observer.
func (p *Provider) UpdateNode(node guard.Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.router.UpdateView(node)
}

// RemoveNode implements nodeview.Observer.
func (p *Provider) RemoveNode(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.router.RemoveFromView(name)
	p.ledger.Changed()
}

// NodesUnknown implements nodeview.Observer.
func (p *Provider) NodesUnknown(cause error, forbidden bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.router.LoseView(cause, forbidden)
	p.noteProgressLocked()
}
