package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/requests"
)

const (
	pausesTimeout = 2 * time.Second
	// pausesWait lets a pause show in the very next loop, unless the API server is slow.
	pausesWait = 250 * time.Millisecond
	// pausesEvery spares the API server a caller that loops faster than CA does.
	pausesEvery = 500 * time.Millisecond
)

// pauseReader keeps the scaler's pauses current.
type pauseReader struct {
	store   ledger.Store // nil where there is none
	reading bool
	// loopedAt is when a loop last began a read.
	loopedAt time.Time
	failure  error
}

// ReadPauses reads them afresh, and returns when that has ended or ctx has.
func (p *Provider) ReadPauses(ctx context.Context) {
	p.await(ctx, p.pausesPendingLocked) // A read that is under way may be from before a change.
	p.mu.Lock()
	p.readPausesLocked()
	p.mu.Unlock()
	p.await(ctx, p.pausesPendingLocked)
}

// refreshPauses is for the start of a loop. It waits on real time, whatever the provider's clock, because CA's deadline does.
func (p *Provider) refreshPauses(ctx context.Context) {
	p.mu.Lock()
	if now := p.clock.Now(); now.Sub(p.pauses.loopedAt) >= pausesEvery {
		p.pauses.loopedAt = now
		p.readPausesLocked()
	}
	worthWaiting := p.pauses.reading && !errors.Is(p.pauses.failure, ledger.ErrAway)
	p.mu.Unlock()
	if worthWaiting {
		ctx, cancel := context.WithTimeout(ctx, pausesWait)
		defer cancel()
		p.await(ctx, p.pausesPendingLocked)
	}
}

func (p *Provider) pausesPendingLocked() <-chan struct{} {
	if !p.pauses.reading {
		return nil
	}
	return p.nextProgressLocked()
}

func (p *Provider) readPausesLocked() {
	r := &p.pauses
	if r.store == nil || r.reading {
		return
	}
	r.reading = true
	began := p.charge
	var list []guard.Pause
	var err error
	runner{p}.Go(nil, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, pausesTimeout)
		defer cancel()
		list, err = requests.ReadPauses(ctx, r.store)
	}, func() {
		r.reading = false
		if p.charge != nil && p.charge != began {
			p.readPausesLocked() // This read began before the takeover.
			return
		}
		p.takePausesLocked(list, err)
	})
}

func (p *Provider) takePausesLocked(list []guard.Pause, err error) {
	known := &p.scaler.Pauses
	p.pauses.failure = err
	first := p.charge != nil && !p.charge.pausesRead
	switch {
	case err == nil:
		*known = guard.Pauses{List: list}
	case apierrors.IsForbidden(err):
		known.Unknown = "" // Under RBAC from before there were pauses, Motley must still scale.
	case errors.Is(err, ledger.ErrAway) && !first:
		// Nobody can store a pause meanwhile, so those last read still hold.
	default:
		known.Unknown = fmt.Sprintf("%s cannot be read: %v", p.pauses.store, err)
	}
	if first {
		p.charge.pausesRead = true
		p.startScalerLocked()
		return
	}
	p.applyPausesLocked()
	p.scaler.StartDueWork()
}

// applyPausesLocked stops what waits, and notes in the history which pauses have begun or ended.
func (p *Provider) applyPausesLocked() {
	if !p.charge.started() {
		return
	}
	if p.pauses.failure != nil {
		p.scaler.Pauses.List = p.journal.Pauses() // The ledger has those that were last read, by whichever replica.
	}
	if p.journal.NotePauses(p.scaler.Pauses) {
		p.ledger.Ordered()
	}
	p.scaler.ApplyPauses()
}
