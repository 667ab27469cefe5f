package provider

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/router"
)

const (
	// groupAnnotation lets a price request name the group: CA keeps a template's annotations.
	groupAnnotation = "motley/group"
	copyEvery       = time.Minute
	copyTimeout     = 10 * time.Second
)

// ErrNoTemplate has CA copy one of the group's Nodes, even an unready one.
var ErrNoTemplate = errors.New("the group has no template")

// TemplateNode describes a node that the group would add. A group with nothing to go by gets one that fits no pod.
func (p *Provider) TemplateNode(id string) (*corev1.Node, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.inventory.GroupToRead(id)
	if err != nil {
		return nil, err
	}
	node := cmp.Or(g.Template, g.Copied.Template).DeepCopy()
	if node == nil && p.autoscalerCanCopyLocked(g) {
		return nil, ErrNoTemplate
	}
	node = cmp.Or(node, backend.BlankNode())
	node.Annotations = map[string]string{groupAnnotation: id}
	return node, nil
}

// autoscalerCanCopyLocked reports whether CA can do without a template. Before 1.35, or for a Node with the GPU label, it would stop all scale-ups.
func (p *Provider) autoscalerCanCopyLocked(g *inventory.Group) (can bool) {
	label := p.inventory.GPULabel()
	for _, in := range g.Instances {
		for _, n := range p.router.NodesOf(in) {
			if _, labelled := n.Labels[label]; labelled {
				return false
			}
			can = can || n.Asked
		}
	}
	return can && !p.inventory.OldAutoscaler
}

// copyTemplatesLocked has a Node read for each group without a template. CA's own copy of a cordoned Node stays cordoned, and fits no pod.
func (p *Provider) copyTemplatesLocked(now time.Time) {
	for _, g := range p.inventory.Groups() {
		if g.Template != nil || now.Sub(g.Copied.TriedAt) < copyEvery {
			continue
		}
		n := p.nodeToCopyLocked(g)
		if n == nil {
			continue
		}
		g.Copied.TriedAt = now
		name := n.Name
		var template *corev1.Node
		runner{p}.Go(nil, func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, copyTimeout)
			defer cancel()
			template, _ = p.cluster.Template(ctx, name) // The last copy serves on, and status shows an API server that is away.
		}, func() { g.Copied.Template = cmp.Or(template, g.Copied.Template) })
	}
}

// nodeToCopyLocked prefers a Ready Node.
func (p *Provider) nodeToCopyLocked(g *inventory.Group) (best *router.Node) {
	for _, in := range g.Instances {
		for _, n := range p.router.NodesOf(in) {
			if n.Object != nil && (best == nil || (n.Object.Ready && !best.Object.Ready)) {
				best = n
			}
		}
	}
	return best
}
