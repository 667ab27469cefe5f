package provider

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/trial"
)

// Install tries rev beside the running revision of the same name, and stages it
// for the next Refresh. On success the provider owns rev.Plugin.
func (p *Provider) Install(ctx context.Context, rev backend.Revision) error {
	p.readVerdicts()
	p.mu.Lock()
	t, began, incumbent := trial.Begin(&rev, p.router), p.inventory.NextSeq(), p.hasRevisionLocked(rev.Name)
	var err error
	// Only the process that had the predecessor before it can judge a revision again.
	if cause := p.verdicts.Against(&rev); cause != "" && (!incumbent || p.verdicts.Inherited(&rev) != "") {
		err = p.objectLocked(&rev, cause)
	}
	p.mu.Unlock()
	if err != nil {
		return err
	}

	if err := t.Run(ctx, began, p.clock.Now(), incumbent); err != nil {
		if errors.Is(err, trial.ErrNode) && ctx.Err() == nil {
			p.recordRejection(&rev, err)
		}
		return err
	}
	if serving, release := p.objector(t); serving != nil {
		t.Recheck(ctx, serving)
		release()
	}
	return p.conclude(ctx, t)
}

// recordRejection is for a fault that the next start could not find again: its trials come before any node is claimed.
func (p *Provider) recordRejection(rev *backend.Revision, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.verdicts.Reject(rev, cause.Error())
	p.ledger.Ordered()
}

func (p *Provider) hasRevisionLocked(name string) bool {
	if t, staged := p.staged[name]; staged {
		return t != nil
	}
	plugin := p.inventory.Plugin(name)
	return plugin != nil && !plugin.Removed
}

// objectionLocked says what speaks against a revision, whether or not an operator has accepted it.
func (p *Provider) objectionLocked(t *trial.Trial) string {
	plugin := p.inventory.Plugin(t.Rev.Name)
	if plugin == nil || !p.hasRevisionLocked(t.Rev.Name) {
		return ""
	}
	return t.Objection(plugin, p.router)
}

// objector returns the serving revision, held open, if what it has listed speaks against the new one.
func (p *Provider) objector(t *trial.Trial) (serving *backend.Revision, release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.objectionLocked(t) == "" || p.verdicts.Accepted(t.Rev) {
		return nil, nil
	}
	serving = p.inventory.Plugin(t.Rev.Name).Rev
	if p.calls[serving] == nil {
		return nil, nil
	}
	return serving, p.holdLocked(serving)
}

func (p *Provider) conclude(ctx context.Context, t *trial.Trial) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := cmp.Or(ctx.Err(), p.ctx.Err()); err != nil {
		return err
	}
	defer p.ledger.Ordered()
	t.Listing.Accepted = p.verdicts.Accepted(t.Rev)
	if cause := p.objectionLocked(t); cause != "" && !t.Listing.Accepted {
		p.verdicts.Reject(t.Rev, cause)
		return p.objectLocked(t.Rev, cause)
	}
	p.verdicts.Pass(t.Rev)
	if p.objections[t.Rev.Name] == t.Rev.Fingerprint {
		delete(p.objections, t.Rev.Name)
	}
	// Cluster Autoscaler may not loop again before a restart.
	if p.charge != nil && t.Listing.Err == nil {
		p.verdicts.Served(t.Rev)
	}
	p.calls[t.Rev] = &sync.WaitGroup{}
	p.stageLocked(t.Rev.Name, t)
	return nil
}

func (p *Provider) objectLocked(rev *backend.Revision, cause string) error {
	if p.objections[rev.Name] != rev.Fingerprint {
		p.journal.Refused(journal.Refusal{Action: journal.PluginRejected, Plugin: rev.Name, Refusal: guard.Refusal{Rule: guard.Trial, Cause: cause}})
	}
	p.objections[rev.Name] = rev.Fingerprint
	return backend.Objection{Cause: cause, Overrule: p.explainer.Commands.Accept(rev.Name)}
}

// Remove withdraws a plugin at the next Refresh. Its machines are kept.
func (p *Provider) Remove(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.verdicts.Withdraw(name)
	p.stageLocked(name, nil)
}

// KnowsLastGood reports false while the ledger is out of reach, so that LastGood's "none" means nothing.
func (p *Provider) KnowsLastGood() bool { return p.readVerdicts() }

// LastGood names the revision of a plugin that a replica in charge last accepted or served, also before a restart.
func (p *Provider) LastGood(name string) (record ledger.Plugin, ok bool) {
	p.readVerdicts()
	p.mu.Lock()
	defer p.mu.Unlock()
	record = p.verdicts.Of(name)
	record.Rejected = nil // The lock guards those.
	return record, record.Fingerprint != ""
}

func (p *Provider) stageLocked(name string, t *trial.Trial) {
	if earlier := p.staged[name]; earlier != nil {
		p.retireLocked(earlier.Rev)
	}
	p.staged[name] = t
	p.publishOnStandbyLocked()
}

func (p *Provider) retireLocked(rev *backend.Revision) {
	calls := p.calls[rev]
	if calls == nil {
		return
	}
	delete(p.calls, rev)
	p.work.Go(func() {
		calls.Wait()
		rev.Plugin.Close()
	})
}

func (p *Provider) swapRevisionsLocked(now time.Time) {
	if len(p.staged) == 0 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(p.staged)) {
		plugin := p.inventory.Plugin(name)
		if plugin != nil {
			p.retireLocked(plugin.Rev)
		}
		if t := p.staged[name]; t != nil {
			p.inventory.SwapIn(t.Rev, t.Listing, now)
			t.HandOverClaims()
		} else if plugin != nil {
			p.inventory.Remove(plugin)
		}
	}
	clear(p.staged)
	p.router.ForgetRetired()
}
