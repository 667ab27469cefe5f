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

const longestPin = 24 * time.Hour

// deletion is an accepted order to delete a machine. It is repeated until it works or is refused for good.
type deletion struct {
	attempts
	// undrained is set where CA took the machine for one without a Node.
	undrained bool
	done      bool
	doneAt    time.Time
	repeats   int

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
// If a real node fails a check, no machine is deleted. Fake nodes are judged one by one:
// CA sends all of a group's together, and one that must stay would shield the others for ever.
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
	doomed, refused := p.checkDeletion(g, machines, known)

	var orders []*deletion
	for _, in := range doomed {
		in.deletion = &deletion{undrained: len(in.nodes) == 0, answered: make(chan struct{})}
		orders = append(orders, in.deletion)
		p.log.Info("deleting a machine", "group", id, "name", in.Name, "id", in.ID)
	}
	if len(orders) == 0 {
		return refused
	}
	g.recount()
	p.noteChange(g, p.clock.Now())
	p.drive(g.member)

	refusals := []error{refused}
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
	var refusals []error
	drained := 0
	for i, asked := range machines {
		in, err := p.instanceToDelete(g, asked, known[i])
		if err != nil {
			refusals = append(refusals, fmt.Errorf("refusing to delete node %q (%q) from group %s: %w", asked.Name, asked.ProviderID, g.id, err))
		}
		if in != nil && !slices.Contains(doomed, in) {
			doomed = append(doomed, in)
			if known[i] != nil {
				drained++
			}
		}
	}
	if len(refusals) > 0 && slices.ContainsFunc(machines, func(n abi.Node) bool { return !isFake(n) }) {
		return nil, errors.Join(refusals...)
	}
	if drained > 0 && g.target-drained < g.heard().MinSize {
		return nil, fmt.Errorf("refusing to delete %d of the %d machines of group %s: its minimum is %d", drained, g.target, g.id, g.heard().MinSize)
	}
	return doomed, errors.Join(refusals...)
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
	case !p.showsFailure(in) && p.hasUnidentifiedNode(g.member):
		return nil, errors.New("it could be a node about which its plugin has not been able to answer")
	}
	return in, nil
}

// hasUnidentifiedNode reports whether some Node may be one of m's machines under a spelling that only a claim would reveal.
func (p *Provider) hasUnidentifiedNode(m *member) bool {
	for _, n := range p.nodes {
		if (n.route.outcome == quarantined || n.route.outcome == waiting) && n.instance == nil && n.route.member.rev.Family == m.rev.Family {
			return true
		}
	}
	return false
}

// overtaken reports whether a deletion that is still being retried must not go on.
func (p *Provider) overtaken(in *instance) bool {
	if in.deletion.undrained {
		return len(in.nodes) > 0 || p.nodeHasNameOf(in)
	}
	return slices.ContainsFunc(in.nodes, func(n *node) bool { return n.ignored })
}

func (p *Provider) startDelete(g *group) bool {
	// A resize whose outcome is unknown is settled first: a delete would move the size that it goes by.
	if g.resize != nil {
		return false
	}
	for _, in := range g.instances {
		switch d := in.deletion; {
		case d == nil || d.done || d.running > 0 || in.finishing.running > 0:
		case p.overtaken(in):
			p.log.Info("deletion called off: the machine has joined or opted out meanwhile", "group", g.id, "id", in.ID)
			d.answer(&abi.Error{Kind: abi.Failed, Message: "it has joined or opted out meanwhile"})
			in.deletion = nil
			g.recount()
		case p.due(g.member, &d.attempts):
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

// keep gives a deletion up. The machine counts again, and is pinned so that CA drains
// another: for longer each time, since every new attempt evicts its pods.
func (in *instance) keep(why *abi.Error, now time.Time) {
	in.refusals++
	in.deletion, in.undeletable, in.pinnedUntil = nil, why, now.Add(doubled(rememberFor, 2*in.refusals-1, longestPin))
}
