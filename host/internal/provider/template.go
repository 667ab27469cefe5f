package provider

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/backend"
)

// groupAnnotation lets a price request name the group: CA keeps a template's annotations.
const groupAnnotation = "motley/group"

// TemplateNode describes a node that the group would add. A group without a template gets one that fits no pod.
func (p *Provider) TemplateNode(id string) (*corev1.Node, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.groupToRead(id)
	if err != nil {
		return nil, err
	}
	node := backend.BlankNode()
	if g.template != nil {
		node = g.template.DeepCopy()
	}
	node.Annotations = map[string]string{groupAnnotation: id}
	return node, nil
}
