package provider

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/sdk/abi"
)

// CA's price expander drops a group whose price is an error, and scales nothing
// if all are. So a group without a price gets a dear estimate: it comes last, but it comes.
const (
	unpricedCPUHour = 1.0
	unpricedGiBHour = 0.1
)

// The expander divides every group's price by the same pods' price, so these rates need only be positive.
const (
	podCPUHour = 0.01
	podGiBHour = 0.001
)

// NodePrice is what a node, real or made from a template, costs over a period.
func (p *Provider) NodePrice(node abi.Node, period time.Duration) float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.inventory.Group(node.Annotations[groupAnnotation])
	if in := p.router.InstanceOf(node.ProviderID); in != nil {
		g = in.Group
	}
	switch {
	case g != nil && g.Price() > 0:
		return g.Price() * period.Hours()
	case g != nil && g.Template != nil:
		return hourly(g.Template.Status.Capacity, unpricedCPUHour, unpricedGiBHour) * period.Hours()
	default:
		return unpricedCPUHour * period.Hours()
	}
}

// PodPrice is what a pod's requests are worth over a period.
func PodPrice(pod *corev1.Pod, period time.Duration) float64 {
	price := 0.0
	for _, container := range pod.Spec.Containers {
		price += hourly(container.Resources.Requests, podCPUHour, podGiBHour)
	}
	return price * period.Hours()
}

func hourly(resources corev1.ResourceList, perCPU, perGiB float64) float64 {
	return resources.Cpu().AsApproximateFloat64()*perCPU + resources.Memory().AsApproximateFloat64()/(1<<30)*perGiB
}
