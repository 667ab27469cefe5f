package provider

import (
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/sdk/abi"
)

const lowerRetryEvery = time.Minute

// cloudRun is the state of a group that the cloud runs. What the cloud owes,
// its size less its machines, equals the requested placeholders plus writtenOff.
type cloudRun struct {
	size int
	// writtenOff is owed capacity that CA has cancelled, and that is still to be taken out of the size.
	writtenOff int
	changedAt  moment
	// settled is set while the last listing is newer than every change.
	settled bool

	resize     *resize
	raisedFrom int
	raisedAt   time.Time
	lowers     attempts
}

// resize is one move of the size. After an error the same move is repeated, so it cannot count twice.
type resize struct {
	attempts
	from, by int
	batch    []*placeholder
}

func (g *group) sized() bool    { return g.entry.Size != nil }
func (g *group) lowering() bool { return g.lowers.running > 0 }

func (g *group) requested() []*placeholder {
	return slices.DeleteFunc(slices.Clone(g.placeholders), func(ph *placeholder) bool { return ph.requestedAt == 0 })
}

// reconcileSize fits the placeholders to a listing.
func (g *group) reconcileSize(e entry, arrivals int, began moment, now time.Time) {
	requested := g.requested()
	filled := min(arrivals, len(requested))
	for _, ph := range requested[:filled] {
		g.dropPlaceholder(ph)
	}
	// An arrival that has itself failed is no sign of recovery.
	if filled > 0 && !slices.ContainsFunc(e.Instances, func(in abi.Instance) bool { return in.Error != nil }) {
		g.lastFailure = nil
	}
	requested = requested[filled:]
	g.writtenOff = max(g.writtenOff-(arrivals-filled), 0)

	lagging := *e.Size == g.raisedFrom && now.Sub(g.raisedAt) < listingLag ||
		slices.ContainsFunc(e.Instances, func(listed abi.Instance) bool {
			d := g.member.instances[listed.ID].deletion
			return d != nil && d.done && listed.State != abi.Deleting
		})
	if g.resize != nil || g.running > 0 || g.changedAt > began || lagging {
		return
	}
	g.size, g.settled = *e.Size, true
	owed := g.size
	for _, in := range e.Instances {
		if in.State != abi.Deleting {
			owed--
		}
	}
	owed = max(owed, 0)
	g.writtenOff = min(g.writtenOff, max(owed-len(requested), 0))
	for len(requested) > owed {
		g.dropPlaceholder(requested[0])
		requested = requested[1:]
	}
	for len(requested)+g.writtenOff < owed && len(g.placeholders) < maxPlaceholders {
		ph := g.addPlaceholder()
		ph.requestedAt = began
		requested = append(requested, ph)
	}
	if g.writtenOff == 0 {
		g.lowers.reset()
	}
	if e.Failure != nil && len(requested) > 0 {
		for _, ph := range requested {
			ph.fail(e.Failure, now)
		}
		g.noteFailure(e.Failure, now)
	}
}

func (p *Provider) startResize(g *group) bool {
	if !g.sized() {
		return false
	}
	if g.resize == nil {
		batch := slices.DeleteFunc(slices.Clone(g.placeholders), func(ph *placeholder) bool { return ph.requestedAt != 0 || ph.failure != nil })
		if len(batch) == 0 {
			return p.startLowering(g)
		}
		for _, ph := range batch {
			ph.requestedAt = p.nextMoment()
		}
		g.resize = &resize{from: g.size, by: len(batch), batch: batch}
	}
	r := g.resize
	if !p.due(g.member, &r.attempts) {
		return false
	}
	req := abi.ResizeRequest{Group: g.entry.Name, From: r.from, To: r.from + r.by}
	var size int
	p.change(g, &r.attempts, func(plugin Plugin) (err error) {
		size, err = plugin.Resize(p.ctx, req)
		return err
	}, func(err *abi.Error, now time.Time) {
		if err == nil && size == req.To {
			g.resize, g.size, g.raisedFrom, g.raisedAt = nil, size, req.From, now
			return
		}
		if err == nil {
			err = g.rebase(size)
		}
		if !r.failed(err, now) {
			g.giveUpResize(err, now)
		}
	})
	return true
}

// rebase handles a size that someone else has moved, and returns the error to count against the resize.
func (g *group) rebase(size int) *abi.Error {
	r := g.resize
	if size < 0 || size+r.by > g.entry.MaxSize {
		return &abi.Error{Kind: abi.Misconfigured, Message: fmt.Sprintf("its size is now %d, so %d more would not fit its maximum of %d", size, r.by, g.entry.MaxSize)}
	}
	err := &abi.Error{Kind: abi.Failed, Message: fmt.Sprintf("its size was %d, not the expected %d", size, r.from)}
	r.from, g.size = size, size
	return err
}

// giveUpResize fails the placeholders. If the cloud took the order after all, the next listing brings new ones.
func (g *group) giveUpResize(err *abi.Error, now time.Time) {
	for _, ph := range g.resize.batch {
		if slices.Contains(g.placeholders, ph) {
			ph.requestedAt = 0
			ph.fail(err, now)
		}
	}
	g.resize = nil
	g.noteFailure(err, now)
}

// startLowering takes cancelled capacity out of the size. It goes only by a listing that is newer
// than every change, and is never repeated blindly: too low a size lets the cloud pick a victim.
func (p *Provider) startLowering(g *group) bool {
	req := abi.ResizeRequest{Group: g.entry.Name, From: g.size, To: max(g.size-g.writtenOff, g.entry.MinSize)}
	if req.To >= req.From || !g.settled || g.frozen != nil || !p.due(g.member, &g.lowers) {
		return false
	}
	var size int
	p.change(g, &g.lowers, func(plugin Plugin) (err error) {
		size, err = plugin.Resize(p.ctx, req)
		return err
	}, func(err *abi.Error, now time.Time) {
		if err == nil && size == req.To {
			g.size, g.writtenOff, g.raisedAt = size, max(g.writtenOff-(req.From-req.To), 0), time.Time{}
			g.lowers.reset()
			return
		}
		g.lowers.last, g.lowers.notBefore = err, now.Add(lowerRetryEvery)
	})
	return true
}
