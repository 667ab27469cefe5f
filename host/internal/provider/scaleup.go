package provider

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/sdk/abi"
)

const firstFinishPause = 2 * time.Second

// IncreaseSize raises the group's target at once, with one placeholder for each machine. The plugin works in the background.
func (p *Provider) IncreaseSize(id string, delta int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.groupToChange(id)
	switch {
	case err != nil:
		return err
	case delta <= 0:
		return fmt.Errorf("an increase must be positive, not %d", delta)
	case g.frozen != nil:
		return fmt.Errorf("group %s is frozen: %s", id, g.frozen.Cause)
	case g.cannotGrow() != nil:
		return fmt.Errorf("group %s cannot grow: %s", id, g.cannotGrow().Cause)
	case g.target+delta > g.entry.MaxSize:
		return fmt.Errorf("group %s has %d machines, and %d more would pass its maximum of %d", id, g.target, delta, g.entry.MaxSize)
	case len(g.placeholders)+delta > maxPlaceholders:
		return fmt.Errorf("group %s can wait for at most %d machines at a time", id, maxPlaceholders)
	}
	p.noteChange(g, p.clock.Now())
	for range delta {
		ph := g.addPlaceholder()
		if g.writtenOff > 0 && !g.lowering() {
			// The cloud still owes this one.
			g.writtenOff--
			ph.requestedAt = g.changedAt
		}
	}
	g.recount()
	p.log.Info("scaling up", "group", id, "by", delta, "target", g.target)
	p.drive(g.member)
	return nil
}

// DecreaseTargetSize cancels up to -delta placeholders, and never a machine.
// Having too few is no error, since one would abort CA's loop.
func (p *Provider) DecreaseTargetSize(id string, delta int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.groupToRead(id)
	if err != nil {
		return err
	}
	if delta >= 0 {
		return fmt.Errorf("a decrease must be negative, not %d", delta)
	}
	// Those least likely to become machines go first.
	hope := func(ph *placeholder) int {
		switch {
		case ph.failure != nil:
			return 0
		case ph.tries == 0 && ph.requestedAt == 0:
			return 1
		default:
			return 2
		}
	}
	doomed := slices.SortedStableFunc(slices.Values(g.placeholders), func(a, b *placeholder) int { return cmp.Compare(hope(a), hope(b)) })
	p.cancelPlaceholders(g, doomed[:min(-delta, len(doomed))])
	return nil
}

func (p *Provider) cancelPlaceholders(g *group, doomed []*placeholder) {
	if len(doomed) == 0 {
		return
	}
	for _, ph := range doomed {
		g.cancel(ph)
	}
	g.recount()
	p.noteChange(g, p.clock.Now())
	p.log.Info("cancelled placeholders", "group", g.id, "count", len(doomed), "target", g.target)
}

func (p *Provider) groupToChange(id string) (*group, error) {
	if !p.ready {
		return nil, ErrNotReady
	}
	if _, ok := p.withdrawn[id]; ok {
		return nil, fmt.Errorf("group %s was withdrawn", id)
	}
	return p.groupToRead(id)
}

func (p *Provider) startCreate(g *group) bool {
	next := slices.IndexFunc(g.placeholders, func(ph *placeholder) bool { return ph.name != "" && ph.failure == nil && !ph.creating })
	// While creates fail, one at a time finds out whether they still do.
	if next < 0 || (g.creates.failures > 0 && g.creates.running > 0) || !p.due(g.member, &g.creates) {
		return false
	}
	ph := g.placeholders[next]
	req := abi.CreateRequest{Group: g.entry.Name, Name: ph.name, Retry: ph.tries > 0}
	ph.creating = true
	ph.tries++
	failuresBefore := g.creates.failures
	var made abi.Instance
	p.change(g, &g.creates, func(plugin Plugin) (err error) {
		if made, err = plugin.Create(p.ctx, req); err != nil {
			return err
		}
		made.Name = cmp.Or(made.Name, req.Name)
		made.State = cmp.Or(made.State, abi.Creating)
		return checkReply(&made)
	}, func(err *abi.Error, now time.Time) {
		ph.creating = false
		if err == nil {
			p.created(g, ph, made, now)
			return
		}
		// Creates that fail side by side are one failure, as far as back-off goes.
		if g.creates.failures != failuresBefore && g.creates.last != nil && err.Kind == g.creates.last.Kind {
			return
		}
		if !g.creates.failed(err, now) {
			g.giveUpCreates(err, now)
		} else if len(g.placeholders) == 0 {
			g.creates.reset()
		}
	})
	return true
}

func (p *Provider) created(g *group, ph *placeholder, made abi.Instance, now time.Time) {
	g.dropPlaceholder(ph)
	g.creates.reset()
	g.lastFailure = nil
	p.log.Info("created a machine", "group", g.id, "name", made.Name, "id", made.ID)
	// A listing may have been quicker than the reply, and knows at least as much.
	if g.member.instances[made.ID] != nil || p.departed[made.ProviderID].name == made.Name {
		return
	}
	in := g.adopt(made, now)
	in.fresh, in.changedAt = true, g.changedAt
	in.finishing.notBefore = now.Add(firstFinishPause)
	p.reindex()
}

// giveUpCreates fails every create that is not under way: they would meet the same answer.
func (g *group) giveUpCreates(err *abi.Error, now time.Time) {
	for _, ph := range g.placeholders {
		if !ph.creating {
			ph.fail(err, now)
		}
	}
	g.creates.reset()
	g.noteFailure(err, now)
}

func (p *Provider) startFinish(g *group) bool {
	if !g.member.rev.Has(abi.ExportFinish) {
		return false
	}
	for _, in := range g.instances {
		if in.Unfinished && in.failure == nil && !in.deleting() && in.shadowedBy == nil && in.finishing.running == 0 && p.due(g.member, &in.finishing) {
			p.finish(in)
			return true
		}
	}
	return false
}

func (p *Provider) finish(in *instance) {
	ref := in.ref()
	var reported abi.Instance
	p.change(in.group, &in.finishing, func(plugin Plugin) (err error) {
		if reported, err = plugin.Finish(p.ctx, ref); err != nil {
			return err
		}
		reported.ID = ref.ID
		return checkReply(&reported)
	}, func(err *abi.Error, now time.Time) {
		in.changedAt = in.group.changedAt
		if err != nil {
			if !in.finishing.failed(err, now) {
				in.fail(err, now)
			}
			return
		}
		reported.ProviderID, reported.Adopted = in.ProviderID, in.Adopted
		in.update(reported, now)
		in.finishSteps++
		in.finishing.reset()
		in.finishing.notBefore = now.Add(doubled(firstFinishPause, (in.finishSteps+1)/2, longestBackoff))
	})
}
