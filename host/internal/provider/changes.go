package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/host/internal/scaler"
	"github.com/motley/motley/sdk/abi"
)

// deleteWait stays within CA's five seconds. CA makes a node schedulable again
// only if this call fails, so a refusal is worth waiting for.
const deleteWait = 3 * time.Second

// IncreaseSize raises the group's target at once, with one placeholder for each machine. The plugin works in the background.
func (c *Connection) IncreaseSize(id string, delta int) error {
	p := c.p
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := c.groupToChangeLocked(id)
	if err != nil {
		return err
	}
	if p.inventory.Recovering() {
		p.settleLocked() // CA has asked about the Nodes since Refresh, and some may be machines that the listing lacks.
	}
	if err := p.scaler.Increase(g, delta); err != nil {
		return err
	}
	p.unblockLocked(g.Plugin)
	return nil
}

func (c *Connection) groupToChangeLocked(id string) (*inventory.Group, error) {
	if err := c.takeChargeLocked(); err != nil {
		return nil, err
	}
	return c.p.inventory.GroupToRead(id)
}

// DecreaseTargetSize cancels up to -delta placeholders, and never a machine.
// Having too few is no error, since one would abort CA's loop.
func (p *Provider) DecreaseTargetSize(id string, delta int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.inventory.GroupToRead(id)
	if err != nil {
		return err
	}
	if delta >= 0 {
		return fmt.Errorf("a decrease must be negative, not %d", delta)
	}
	p.scaler.Decrease(g, -delta)
	return nil
}

// DeleteNodes deletes the machines of these nodes and cancels these placeholders.
func (c *Connection) DeleteNodes(ctx context.Context, id string, nodes []abi.Node) error {
	victims, watched, err := c.cancelAmong(id, nodes)
	if err != nil || len(victims) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, deleteWait)
	defer cancel()
	c.p.lookAt(ctx, victims, watched)
	outcomes, err := c.orderDeletion(id, victims)

	refusals := []error{err}
	for _, outcome := range outcomes {
		select {
		case <-outcome.Answered:
			if outcome.Refusal != nil {
				refusals = append(refusals, fmt.Errorf("deleting %s: %w", outcome.ID, outcome.Refusal))
			}
		case <-ctx.Done():
		case <-c.p.ctx.Done():
		}
	}
	return errors.Join(refusals...)
}

// cancelAmong cancels the placeholders among nodes, which always works, and returns the others.
func (c *Connection) cancelAmong(id string, nodes []abi.Node) (victims []scaler.Victim, watched bool, _ error) {
	p := c.p
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.inventory.GroupToRead(id)
	if err != nil {
		return nil, false, err
	}
	placeholders := map[string]bool{}
	for _, asked := range nodes {
		_, isPlaceholder := inventory.PlaceholderGroup(asked.ProviderID)
		switch {
		case isPlaceholder:
			placeholders[asked.ProviderID] = true
		case router.IsFake(asked) || router.IsUpcoming(asked):
			victims = append(victims, scaler.Victim{Asked: asked})
		default:
			victims = append(victims, scaler.Victim{Asked: asked, Node: p.router.Observe(asked)})
		}
	}
	p.scaler.Cancel(g, func(ph *inventory.Placeholder) bool { return placeholders[g.PlaceholderID(ph)] })
	return victims, p.router.Watched(), nil
}

// lookAt routes the real nodes as they look now, and reads from the API server which drain each is under.
func (p *Provider) lookAt(ctx context.Context, victims []scaler.Victim, watched bool) {
	var reads sync.WaitGroup
	defer reads.Wait()
	for i := range victims {
		if v := &victims[i]; v.Node != nil && watched {
			reads.Go(func() { v.Object, v.ReadErr = p.scaler.Cluster.Get(ctx, v.Asked.Name) })
		}
	}
	for i := range victims {
		if n := victims[i].Node; n != nil {
			p.claim(ctx, n)
		}
	}
}

func (c *Connection) orderDeletion(id string, victims []scaler.Victim) ([]*scaler.Outcome, error) {
	p := c.p
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := c.groupToChangeLocked(id)
	if err != nil {
		return nil, err
	}
	outcomes, err := p.scaler.Delete(g, victims)
	p.unblockLocked(g.Plugin)
	return outcomes, err
}
