package provider

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/text"
)

const (
	// idleAfter ends the charge of a CA that stays connected, and has stopped calling.
	idleAfter = 5 * time.Minute
	// takeoverWait lets a quick cloud be listed within the first Refresh, so that its groups need not freeze for a loop.
	takeoverWait = time.Second
)

var errNotInCharge = errors.New("this replica is not in charge: another has taken over, or the connection has closed")

// Connection is one client's. CA exits when it loses its lease, so this replica is in charge only while the connection that took charge lasts.
type Connection struct {
	p *Provider
	// called is set once it has called Refresh or given an order.
	called bool
	// deposed is set from when another replica takes over until its next Refresh.
	deposed, closed bool
}

// charge is one unbroken time in charge.
type charge struct {
	connection             *Connection
	calledAt               time.Time
	ledgerRead, pausesRead bool
	// frozen holds the freezes that have been announced.
	frozen map[*inventory.Group]inventory.FreezeKind
}

// started reports whether this replica is in charge, and has read what it must before it changes anything.
func (c *charge) started() bool { return c != nil && c.ledgerRead && c.pausesRead }

// Connect returns a connection that is not in charge yet. Close it when the client has gone.
func (p *Provider) Connect() *Connection { return &Connection{p: p} }

// Close stops all queued work and retries, if the connection is in charge.
func (c *Connection) Close() {
	p := c.p
	p.mu.Lock()
	defer p.mu.Unlock()
	c.closed = true
	if p.charge != nil && p.charge.connection == c {
		p.stepDownLocked("Cluster Autoscaler's connection has closed")
	}
}

// Refresh begins a CA loop. It publishes what arrived since the last one and starts the work that is due.
func (c *Connection) Refresh(ctx context.Context) error {
	p := c.p
	tookOver, err := c.beginLoop()
	if err != nil {
		return err
	}
	if tookOver {
		// This runs on real time, whatever the provider's clock, because CA's deadline does.
		ctx, cancel := context.WithTimeout(ctx, takeoverWait)
		defer cancel()
		p.await(ctx, p.takeoverPendingLocked)
	} else {
		p.refreshPauses(ctx)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.clock.Now()
	p.refreshedAt, p.claimBudget = now, claimBudget
	p.router.BeginLoop(now)
	p.publishLocked()
	p.startDueListingsLocked()
	p.copyTemplatesLocked(now)
	p.router.CatchUp(now)
	p.replacer.Advance()
	p.scaler.StartDueWork()
	return nil
}

// beginLoop takes over on a connection's first Refresh, though it may be the same CA redialling: another replica may have scaled meanwhile.
func (c *Connection) beginLoop() (tookOver bool, _ error) {
	p := c.p
	p.mu.Lock()
	defer p.mu.Unlock()
	if !c.called && p.ready && !c.closed {
		p.stepDownLocked("another connection has called Refresh")
	}
	c.deposed, tookOver = false, p.charge == nil
	return tookOver, c.takeChargeLocked()
}

// takeChargeLocked puts this replica in charge unless it is. An order counts like a Refresh, since CA may redial in the middle of a loop.
func (c *Connection) takeChargeLocked() error {
	p := c.p
	switch {
	case !p.ready:
		return ErrNotReady
	case c.closed || c.deposed || p.ctx.Err() != nil:
		return errNotInCharge
	case p.charge != nil:
		p.charge.calledAt = p.clock.Now()
		return nil
	}
	c.called = true
	p.charge = &charge{connection: c, calledAt: p.clock.Now(), pausesRead: p.pauses.store == nil, frozen: map[*inventory.Group]inventory.FreezeKind{}}
	p.log.Info("this replica is in charge")
	for _, plugin := range p.inventory.Plugins {
		plugin.TakeOver()
	}
	p.router.TakeOver()
	p.scaler.Begin()
	p.ledger.Open()
	p.readPausesLocked()
	p.startDueListingsLocked()
	return nil
}

func (p *Provider) takeoverPendingLocked() <-chan struct{} {
	listing := slices.ContainsFunc(p.inventory.Plugins, func(plugin *inventory.PluginState) bool { return plugin.Outdated() && plugin.Listing() })
	if p.charge == nil || (p.charge.started() && !listing && !p.router.ViewPending()) {
		return nil
	}
	return p.nextProgressLocked()
}

func (p *Provider) ledgerOpenedLocked() {
	p.charge.ledgerRead = true
	p.startScalerLocked()
}

func (p *Provider) startScalerLocked() {
	if !p.charge.started() {
		return
	}
	p.applyPausesLocked()
	p.scaler.Start()
	p.replacer.Start()
	p.settleLocked()
	p.scaler.StartDueWork()
}

func (p *Provider) deposedLocked(holder string) {
	p.charge.connection.deposed = true
	p.stepDownLocked("the ledger names " + text.Line(holder, 100) + " as its holder")
}

func (p *Provider) stepDownLocked(why string) {
	if p.charge == nil {
		return
	}
	p.log.Info("this replica is no longer in charge", "cause", why)
	p.charge = nil
	p.replacer.End()
	p.ledger.Close()
	p.scaler.End()
}
