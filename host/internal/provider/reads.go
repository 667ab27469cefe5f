package provider

import (
	"cmp"
	"context"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/sdk/abi"
)

// claimBudget is how long one CA loop waits for claims in all.
const claimBudget = 2 * time.Second

// Instance is a machine or a placeholder as CA hears it.
type Instance struct {
	ID    string
	State abi.State
	// Error makes CA back off from the group and delete the instance.
	Error *abi.Error
}

// NodeGroups returns every group.
func (p *Provider) NodeGroups() []inventory.Bounds {
	p.mu.Lock()
	defer p.mu.Unlock()
	var groups []inventory.Bounds
	for _, g := range p.inventory.Groups() {
		groups = append(groups, p.scaler.Bounds(g))
	}
	return groups
}

// NodeGroupForNode names the group that counts the node's machine, if one does. Otherwise CA would stall.
// The provider keeps the node's maps; the caller must not change them afterwards.
func (p *Provider) NodeGroupForNode(ctx context.Context, asked abi.Node) (inventory.Bounds, bool) {
	if router.IsFake(asked) || router.IsUpcoming(asked) {
		return p.groupOfSynthetic(asked.ProviderID)
	}
	p.mu.Lock()
	n, budget := p.router.Observe(asked), p.claimBudget
	if n.Route.Outcome == router.Waiting && budget > 0 {
		p.mu.Unlock()
		spent := p.claimWithin(ctx, n, budget)
		p.mu.Lock()
		p.claimBudget -= spent
	}
	defer p.mu.Unlock()
	switch {
	case n.Instance == nil:
		return inventory.Bounds{}, false
	case p.router.WhyPinned(n) != "" || p.router.HoldsScaleDown(n.Instance.Group) || p.scaler.Paused(n.Instance.Group, guard.Down) != nil:
		return n.Instance.Group.PinnedBounds(), true
	case n.Instance.Group.Surge() > 0:
		// A deletion lowers the size. If the cloud was about to end that machine anyway, it ends another, undrained.
		return n.Instance.Group.PinnedBounds(), true
	default:
		return p.replacer.Protect(n, p.scaler.Bounds(n.Instance.Group)), true
	}
}

func (p *Provider) groupOfSynthetic(providerID string) (inventory.Bounds, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if g := p.router.GroupOfSynthetic(providerID); g != nil {
		return p.scaler.Bounds(g), true
	}
	return inventory.Bounds{}, false
}

// claimWithin runs on real time, whatever the provider's clock, because CA's deadline does.
func (p *Provider) claimWithin(ctx context.Context, n *router.Node, budget time.Duration) (spent time.Duration) {
	started := time.Now()
	ctx, cancel := context.WithTimeout(ctx, budget)
	defer cancel()
	p.claim(ctx, n)
	return time.Since(started)
}

// claim asks plugins about n until it is routed or ctx ends.
func (p *Provider) claim(ctx context.Context, n *router.Node) {
	p.await(ctx, func() <-chan struct{} { return p.router.Ask(n) })
}

// read runs look on a group, with the lock.
func read[T any](p *Provider, id string, look func(*inventory.Group) T) (result T, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.inventory.GroupToRead(id)
	if err != nil {
		return result, err
	}
	return look(g), nil
}

// TargetSize is the number of the group's instances that CA does not hear as deleting, placeholders included.
func (p *Provider) TargetSize(id string) (int, error) { return read(p, id, (*inventory.Group).Target) }

// Instances lists the group's machines, each spelled as its Node is, and its placeholders.
func (p *Provider) Instances(id string) ([]Instance, error) { return read(p, id, p.instancesLocked) }

func (p *Provider) instancesLocked(g *inventory.Group) []Instance {
	listed := make([]Instance, 0, len(g.Instances)+len(g.Placeholders))
	for _, in := range g.Instances {
		switch id := p.router.ReportedProviderID(in); {
		case in.ShadowedBy != nil:
		case in.ShownDeleting():
			listed = append(listed, Instance{ID: id, State: abi.Deleting})
		case p.showsFailureLocked(in):
			listed = append(listed, Instance{ID: id, State: abi.Creating, Error: in.Failure})
		default:
			listed = append(listed, Instance{ID: id, State: in.State})
		}
	}
	for _, ph := range g.Placeholders {
		listed = append(listed, Instance{ID: g.PlaceholderID(ph), State: abi.Creating, Error: ph.Failure})
	}
	return listed
}

// showsFailureLocked reports whether CA hears that the instance failed. CA asks at once
// to delete such an instance, undrained, so any doubt keeps the error back.
func (p *Provider) showsFailureLocked(in *inventory.Instance) bool {
	plugin := in.Group.Plugin
	return in.Failure != nil && in.Evidence != guard.NoEvidence && (in.Fresh() || p.router.Known()) &&
		!in.Joined && !in.Adopted && p.router.NodeOrNamesake(in) == "" &&
		in.Undeletable == nil && !plugin.Removed && plugin.Rev.Has(abi.ExportDelete)
}

// Defaults is what CA says of itself when it asks for options.
type Defaults struct {
	// ProvisionTime is zero if it did not say.
	ProvisionTime time.Duration
	// OldForm is set if it speaks as its releases before 1.35 do.
	OldForm bool
}

// Options returns the group's overrides, or nil if it has none that CA may hear now.
func (p *Provider) Options(id string, defaults Defaults) (*backend.Options, error) {
	return read(p, id, func(g *inventory.Group) *backend.Options {
		p.inventory.ProvisionTime = cmp.Or(max(defaults.ProvisionTime, 0), p.inventory.ProvisionTime)
		p.inventory.OldAutoscaler = defaults.OldForm
		if p.router.WithholdsOptions(g) {
			return nil
		}
		return g.Options
	})
}

// GPULabel names the label of GPU Nodes. CA keeps the first answer, so there is none until the plugins have loaded.
func (p *Provider) GPULabel() (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.ready && p.inventory.GPULabelFlag == "" {
		return "", ErrNotReady
	}
	return p.inventory.TellGPULabel(), nil
}
