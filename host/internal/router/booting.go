package router

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/inventory"
)

const (
	// defaultStartupTime is how long CA waits for a new Node to become ready.
	defaultStartupTime = 15 * time.Minute
	// lateLoops covers CA's older view of the Nodes. One loop early, it would forget the scale-up and buy again.
	lateLoops = 2
)

// WithholdsOptions reports whether CA must not hear the group's options now. Since 1.35 it gives the Nodes of a group
// with options no time to start, takes a booting one for broken, and buys another.
func (r *Router) WithholdsOptions(g *inventory.Group) bool {
	_, booting := r.bootingInLoop[g]
	return booting && g.Options != nil && !r.inventory.OldAutoscaler
}

// HoldsScaleDown reports whether the group's Nodes are pinned, lest CA remove one by its own defaults.
// That begins with the order for a machine, since CA keeps each node's answer for a whole loop.
func (r *Router) HoldsScaleDown(g *inventory.Group) bool {
	return g.Options != nil && g.Options.BearsOnScaleDown() && !r.inventory.OldAutoscaler && (g.Growing() || r.WithholdsOptions(g))
}

func (r *Router) noteBooting(n *Node, g *inventory.Group) {
	if g.Options != nil && r.booting(n, g) {
		r.bootingInLoop[g] = r.loop
	}
}

func (r *Router) booting(n *Node, g *inventory.Group) bool {
	switch {
	case !r.exists(n) || r.run.Now().Sub(n.Born) > max(defaultStartupTime, g.ProvisionTime()):
		return false
	case n.Object == nil:
		return n.arrived // Nothing says when it is ready.
	case !n.Object.Ready || n.Object.Startup.Held || r.LacksGPUs(n):
		return true
	}
	// CA's --startup-taint can name any taint, so one that the template does not have may be such.
	return slices.ContainsFunc(strings.Fields(n.Object.Startup.OtherTaints), func(key string) bool {
		return g.Template == nil || !slices.ContainsFunc(g.Template.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	})
}

// LacksGPUs reports whether CA waits for a Node's GPUs: it has the GPU label, and offers none.
func (r *Router) LacksGPUs(n *Node) bool {
	if n.Object == nil || n.Object.Startup.HasGPUs {
		return false
	}
	_, labelled := n.Labels[r.inventory.GPULabel()]
	return labelled
}

// stillProvisioning reports whether CA, which does not hear the group's provision time now, gives up on a machine too early.
func (r *Router) stillProvisioning(in *inventory.Instance) bool {
	return r.WithholdsOptions(in.Group) && in.Group.Options.MaxNodeProvisionTime != nil &&
		in.Failure == nil && !in.Joined && r.run.Now().Sub(in.Since) < in.Group.ProvisionTime()
}
