package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// deleteWait stays within CA's five seconds. CA makes a node schedulable again
// only if this call fails, so a refusal is worth waiting for.
const deleteWait = 3 * time.Second

// deletion is an accepted order to delete a machine. It is repeated until it works or is refused for good.
type deletion struct {
	attempts
	done    bool
	doneAt  time.Time
	repeats int

	answered chan struct{} // closed after the first attempt
	refusal  *abi.Error
}

func (d *deletion) answer(refusal *abi.Error) {
	select {
	case <-d.answered:
	default:
		d.refusal = refusal
		close(d.answered)
	}
}

// DeleteNodes deletes the machines of these nodes and cancels these placeholders.
// If any node fails a check, no machine is deleted.
func (p *Provider) DeleteNodes(ctx context.Context, id string, nodes []abi.Node) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.groupToRead(id)
	if err != nil {
		return err
	}
	machines := p.cancelAmong(g, nodes)
	if len(machines) == 0 {
		return nil
	}
	if !p.ready {
		return ErrNotReady
	}
	ctx, cancel := context.WithTimeout(ctx, deleteWait)
	defer cancel()
	known := p.claimForDeletion(ctx, machines)
	doomed, err := p.checkDeletion(g, machines, known)
	if err != nil {
		return err
	}

	var orders []*deletion
	for _, in := range doomed {
		in.deletion = &deletion{answered: make(chan struct{})}
		orders = append(orders, in.deletion)
		p.log.Info("deleting a machine", "group", id, "name", in.Name, "id", in.ID)
	}
	if len(orders) == 0 {
		return nil
	}
	g.recount()
	p.noteChange(g, p.clock.Now())
	p.drive(g.member)

	var refusals []error
	for i, d := range orders {
		if p.await(ctx, d.answered); d.refusal != nil {
			refusals = append(refusals, fmt.Errorf("deleting %s: %w", doomed[i].ID, d.refusal))
		}
	}
	return errors.Join(refusals...)
}

// cancelAmong cancels the placeholders among nodes, which always works, and returns the others.
func (p *Provider) cancelAmong(g *group, nodes []abi.Node) (machines []abi.Node) {
	named := map[string]bool{}
	for _, n := range nodes {
		if _, ok := placeholderGroup(n.ProviderID); ok {
			named[n.ProviderID] = true
		} else {
			machines = append(machines, n)
		}
	}
	p.cancelPlaceholders(g, slices.DeleteFunc(slices.Clone(g.placeholders), func(ph *placeholder) bool { return !named[g.placeholderID(ph)] }))
	return machines
}

// claimForDeletion routes the real nodes as they look now, which may differ from when CA last asked.
// It comes before every check because it releases the lock.
func (p *Provider) claimForDeletion(ctx context.Context, machines []abi.Node) []*node {
	known := make([]*node, len(machines))
	for i, asked := range machines {
		if !isFake(asked) && !isUpcoming(asked) {
			known[i] = p.observe(asked)
			p.claimFully(ctx, known[i])
		}
	}
	return known
}

func (p *Provider) checkDeletion(g *group, machines []abi.Node, known []*node) ([]*instance, error) {
	var doomed []*instance
	drained := 0
	for i, asked := range machines {
		in, err := p.instanceToDelete(g, asked, known[i])
		if err != nil {
			return nil, fmt.Errorf("refusing to delete node %q (%q) from group %s: %w", asked.Name, asked.ProviderID, g.id, err)
		}
		if in != nil && !slices.Contains(doomed, in) {
			doomed = append(doomed, in)
			if known[i] != nil {
				drained++
			}
		}
	}
	if drained > 0 && g.target-drained < g.heard().MinSize {
		return nil, fmt.Errorf("refusing to delete %d of the %d machines of group %s: its minimum is %d", drained, g.target, g.id, g.heard().MinSize)
	}
	return doomed, nil
}

// instanceToDelete returns nil for a machine that is gone or going. n is nil for a synthetic node.
func (p *Provider) instanceToDelete(g *group, asked abi.Node, n *node) (*instance, error) {
	in := p.byProviderID[asked.ProviderID]
	if n != nil {
		in = n.instance
	}
	switch {
	case isUpcoming(asked):
		return nil, errors.New("it is a copy that Cluster Autoscaler made of another node")
	case in == nil && p.departed[asked.ProviderID].group == g:
		return nil, nil
	case in == nil || in.group != g:
		return nil, errors.New("the group does not list it")
	case in.deleting():
		return nil, nil
	case in.undeletable != nil:
		return nil, fmt.Errorf("the last attempt was refused: %w", in.undeletable)
	case g.frozen != nil && (n != nil || !p.showsFailure(in)):
		return nil, errors.New("the group is frozen: " + g.frozen.Cause)
	case n != nil:
		if why := p.whyPinned(n); why != "" {
			return nil, errors.New("it is pinned: " + why)
		}
		return in, nil
	// From here on CA believes that the machine has no Node, and has not drained it.
	case len(in.nodes) > 0 || p.nodeHasNameOf(in):
		return nil, errors.New("a Node of this cluster is that machine, or has its name")
	case in.Adopted:
		return nil, errors.New("it may belong to another cluster")
	case p.loop == 0 && !in.fresh:
		return nil, errors.New("motley has just started, and has not seen the cluster's nodes yet")
	}
	return in, nil
}

func (p *Provider) startDelete(g *group) bool {
	// A resize whose outcome is unknown is settled first: a delete would move the size that it goes by.
	if g.resize != nil {
		return false
	}
	for _, in := range g.instances {
		if d := in.deletion; d != nil && !d.done && d.running == 0 && in.finishing.running == 0 && p.due(g.member, &d.attempts) {
			p.delete(in, d)
			return true
		}
	}
	return false
}

func (p *Provider) delete(in *instance, d *deletion) {
	g, ref := in.group, in.ref()
	p.change(g, &d.attempts, func(plugin Plugin) error { return plugin.Delete(p.ctx, ref) }, func(err *abi.Error, now time.Time) {
		switch {
		case err == nil || err.Kind == abi.NotFound:
			d.done, d.doneAt, d.last = true, now, nil
			g.size, g.raisedAt = max(g.size-1, 0), time.Time{}
			d.answer(nil)
		// A billed machine is not given up on for an outage, however long.
		case d.failed(err, now) || err.Kind == abi.Transient:
			d.answer(nil)
		default:
			d.answer(err)
			in.keep(err, now)
		}
	})
}

// keep calls a deletion off. The machine counts again, and is pinned for a while so that CA drains another.
func (in *instance) keep(why *abi.Error, now time.Time) {
	in.deletion, in.undeletable, in.undeletableAt = nil, why, now
}
