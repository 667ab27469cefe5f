package inventory

import (
	"slices"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

// resizeState is the state of a group that the cloud runs. What the cloud owes,
// its size less its machines, equals the requested placeholders plus writtenOff.
type resizeState struct {
	// Raising is set until the outcome of a raise is known, and Lowering while a lowering is under way.
	Raising, Lowering bool

	size int
	// writtenOff is owed capacity that CA has cancelled, and that is still to be taken out of the size.
	writtenOff int
	// settled is set while the last listing is newer than every change.
	settled bool
	lastWrites

	// unfilled is the highest size that the group has had, since unfilledSince, without a listing that has the machines to match.
	// Those may exist all the same. It is zero if there is none, and unfilledAt is when it was last so high.
	unfilled                  int
	unfilledSince, unfilledAt time.Time
	// surge is how many machines beyond the size Motley has seen launched, and failedSurges how many such in a row never joined.
	surge, failedSurges int

	// owedEarlier is what the cloud owed a predecessor, since owedSince, until its machines have been looked for.
	owedEarlier int
	owedSince   time.Time
}

// mostFailedSurges ends the deletion of machines that no order explains: they may be strangers that a wrong listing lets in, a few at a time.
const mostFailedSurges = 3

// Sized reports whether the cloud runs the group.
func (g *Group) Sized() bool { return g.Entry.Size != nil }

// Size is the number of machines that the cloud is believed to aim for.
func (g *Group) Size() int { return g.size }

// WrittenOff is the part of the size that CA no longer wants.
func (g *Group) WrittenOff() int { return g.writtenOff }

// Settled reports whether the size comes from a listing that is newer than every change.
func (g *Group) Settled() bool { return g.settled }

// Surge is how many of its machines are beyond the size because the cloud is replacing some.
func (g *Group) Surge() int { return g.surge }

// Unseen returns how many machines the cloud may have launched, and since when, that no listing has shown.
func (g *Group) Unseen() (count int, since time.Time) {
	return max(g.unfilled-g.filled(), 0), g.unfilledSince
}

// filled counts the places in the size that machines take. One that the listing lacks still takes its place, or cancelling that would cost a machine.
func (g *Group) filled() (count int) {
	for _, in := range g.Instances {
		if in.State != abi.Deleting && !in.Deleted() {
			count++
		}
	}
	return count
}

func (g *Group) noteUnfilled(size int, since, now time.Time) {
	if g.unfilled == 0 {
		g.unfilledSince = since
	}
	if size >= g.unfilled {
		g.unfilled, g.unfilledAt = size, now
	}
}

// noteVacated is for a machine that leaves the inventory with no word that it is gone, and whose Node may date from since.
// Under another ID, it may be what fills its own place later.
func (g *Group) noteVacated(since, now time.Time) {
	g.noteUnfilled(g.size, since, now)
	g.unfilledSince = earlier(g.unfilledSince, since)
}

// owedFrom is the earliest that a machine which fills one of these placeholders may have had a Node.
func (g *Group) owedFrom(since time.Time, placeholders []*Placeholder) time.Time {
	for _, ph := range placeholders {
		since = earlier(since, ph.addedAt)
	}
	if g.unfilled > 0 {
		// Capacity that was owed before Motley looked may have been filled, unlisted, at any time.
		since = earlier(since, g.unfilledSince)
	}
	return since
}

// shrunk notes that Motley has deleted one of its machines.
func (g *Group) shrunk(in *Instance, now time.Time) {
	g.noteLowered(g.size, now)
	g.size, g.unfilled = max(g.size-1, 0), max(g.unfilled-1, 0)
	if in.surplus {
		g.failedSurges++
	}
}

// Request marks the placeholders that the cloud has not been asked for as asked for, and returns them.
func (g *Group) Request() (batch []*Placeholder) {
	for _, ph := range g.Placeholders {
		if ph.requestedSeq == 0 && ph.Failure == nil {
			ph.requestedSeq = g.Plugin.inventory.NextSeq()
			batch = append(batch, ph)
		}
	}
	return batch
}

// Unrequest undoes Request for those of a batch that are left, and returns them.
// If the cloud took the order after all, the next listing brings new ones.
func (g *Group) Unrequest(batch []*Placeholder) []*Placeholder {
	left := slices.DeleteFunc(slices.Clone(batch), func(ph *Placeholder) bool { return !slices.Contains(g.Placeholders, ph) })
	for _, ph := range left {
		ph.requestedSeq = 0
	}
	return left
}

// Resized notes a resize that worked.
func (g *Group) Resized(req abi.ResizeRequest, now time.Time) {
	g.size = req.To
	if req.To > req.From {
		g.raisedFrom, g.raisedAt, g.raiseListed = req.From, now, false
		g.noteUnfilled(req.To, now, now)
		return
	}
	g.unfilled = min(g.unfilled, req.To)
	g.writtenOff = max(g.writtenOff-(req.From-req.To), 0)
	g.noteLowered(req.From, now)
}

func (g *Group) requested() []*Placeholder {
	return slices.DeleteFunc(slices.Clone(g.Placeholders), func(ph *Placeholder) bool { return ph.requestedSeq == 0 })
}

// explainArrivals gives evidence to the machines that the cloud has launched, unless they are more than it would.
func (g *Group) explainArrivals(e backend.Entry, arrivals []*Instance, watched bool, lastListed time.Time) {
	requested := g.requested()
	since := g.owedFrom(lastListed, requested)
	owed, live := len(requested)+g.writtenOff, countLive(e.Instances)
	unordered := max(len(arrivals)-owed, 0)
	// The size comes from the same listing, so it explains only a few machines that the last one did not.
	plausible := live <= guard.SurgeLimit(max(g.size, g.unfilled)) ||
		(live <= guard.SurgeLimit(min(*e.Size, e.MaxSize)) && !guard.Many(unordered, live-unordered))
	if !plausible || (unordered > 0 && (!watched || g.Surprise != "")) {
		return
	}
	beyond := min(unordered, max(g.filled()-*e.Size, 0))
	g.surge += beyond
	for i, in := range arrivals {
		in.surplus = i >= len(arrivals)-beyond
		if beyond > 0 && g.failedSurges >= mostFailedSurges {
			continue
		}
		in.unexplained = false
		// One that an earlier listing had is no launch, and its Node may be of any age.
		if !g.Plugin.inventory.listedBefore(in) {
			in.Evidence, in.Since = guard.Launched, since
			in.Birth = birthAmong(requested, i, owed)
		}
	}
}

// birthAmong says why the cloud launched the ith of a listing's new machines.
func birthAmong(requested []*Placeholder, i, owed int) *Birth {
	switch {
	case i >= owed || (i < len(requested) && requested[i].unasked):
		return &Birth{"the cloud launched it for a size or a replacement that Motley did not ask for"}
	case i < len(requested):
		return &Birth{requested[i].Reason}
	}
	return &Birth{}
}

// fitSurge takes the machines that have gone out of the surge. Those that are awaited do not end it by raising the size.
func (g *Group) fitSurge(size, awaited int) {
	if beyond := g.filled() - size; beyond > 0 {
		g.surge = min(g.surge, beyond+awaited)
	} else {
		g.surge = 0
	}
}

func countLive(instances []abi.Instance) (live int) {
	for _, in := range instances {
		if in.State != abi.Deleting {
			live++
		}
	}
	return live
}

// reconcileSize fits the placeholders to a listing.
func (g *Group) reconcileSize(e backend.Entry, arrivals int, m *merge) {
	began, now := m.Began, m.now
	requested := g.requested()
	filled := min(arrivals, len(requested))
	for _, ph := range requested[:filled] {
		g.dropPlaceholder(ph)
	}
	// An arrival that has itself failed is no sign of recovery.
	if filled > 0 && !slices.ContainsFunc(e.Instances, func(in abi.Instance) bool { return in.Error != nil }) {
		g.LastFailure = nil
	}
	requested = requested[filled:]
	g.fitSurge(*e.Size, len(requested))
	g.writtenOff = max(g.writtenOff-(arrivals-filled), 0)

	lagging := g.lags(*e.Size, now) || slices.ContainsFunc(g.Instances, func(in *Instance) bool { return in.Deleted() && in.State != abi.Deleting })
	if g.Raising || g.changing > 0 || g.changedSeq > began || lagging {
		return
	}
	g.size, g.settled, g.raiseListed = *e.Size, true, true
	unasked := m.watched && g.raisedTo == 0
	if g.listedWellAfter(g.doubtedAt) {
		g.raisedTo = 0
	}
	owed := max(g.size-g.filled(), 0)
	switch {
	case owed > 0 && m.watched:
		g.noteUnfilled(g.size, m.lastListed, now)
	case owed > 0:
		g.noteUnfilled(g.size, time.Time{}, now)
	case g.filled() >= g.unfilled || now.Sub(g.unfilledAt) > g.ProvisionTime():
		g.unfilled = 0
	}
	g.writtenOff = min(g.writtenOff, max(owed-len(requested), 0))
	// A raise that a surge hides is still awaited. Otherwise CA would repeat it in every loop.
	for len(requested) > max(owed, g.size+g.surge-g.filled()) {
		g.takeBack(requested[0], e.Failure, now)
		requested = requested[1:]
	}
	for len(requested)+g.writtenOff < owed && len(g.Placeholders) < backend.MaxPlaceholders {
		ph := g.addPlaceholder(now)
		ph.requestedSeq, ph.unasked = began, unasked
		requested = append(requested, ph)
	}
	if e.Failure != nil && len(requested) > 0 {
		for _, ph := range requested {
			ph.Fail(e.Failure, now)
		}
		g.NoteFailure(e.Failure, now)
	}
}

// takeBack is for a placeholder that the cloud no longer owes. If a failure is why, CA must hear of it, or it would order from the same group again.
func (g *Group) takeBack(ph *Placeholder, failure *abi.Error, now time.Time) {
	if failure == nil || ph.Failure != nil {
		g.dropPlaceholder(ph)
		return
	}
	ph.requestedSeq = 0
	ph.Fail(failure, now)
	g.NoteFailure(failure, now)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
