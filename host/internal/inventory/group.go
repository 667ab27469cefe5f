package inventory

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

// Group is a set of like machines.
type Group struct {
	// ID is empty while another group has every ID that it could take.
	ID     string
	Plugin *PluginState

	// Entry is the last one listed, without its instances. Template, Promised and Options are the last good ones.
	Entry    backend.Entry
	Template *corev1.Node
	// Promised holds the labels that the plugin put in the template.
	Promised map[string]string
	Options  *backend.Options
	// Copied stands in for a Template. It is made from one of the group's Nodes.
	Copied struct {
		Template *corev1.Node
		TriedAt  time.Time
	}

	// Leaving says why it is being withdrawn.
	Leaving string
	Frozen  *Freeze
	// Surprise says what has been implausible about its listing since SurprisedAt.
	Surprise    string
	SurprisedAt time.Time

	Instances    []*Instance
	Placeholders []*Placeholder
	// LastFailure is why a scale-up failed not long ago.
	LastFailure *abi.Error
	failedAt    time.Time
	// NeverJoined names the last machine that was given up on not long ago, unless a new one has joined since.
	NeverJoined   string
	neverJoinedAt time.Time

	// unconfirmed holds the creates that may have made a machine, and that no placeholder waits for.
	unconfirmed []*Order

	// target is what CA is told it has, and beside is what else counts against its maximum.
	target, beside int
	awaited        int // machines in the target that have yet to join
	changing       int // changes under way
	changedSeq     Seq

	formerMembers
	resizeState
	costState
}

// Bounds is a group as CA hears it.
type Bounds struct {
	ID               string
	MinSize, MaxSize int
}

// Recount derives the target from what CA is shown. Were the two to differ, CA
// would try to mend the difference in every loop instead of scaling.
func (g *Group) Recount() {
	g.target, g.beside, g.awaited = len(g.Placeholders), 0, 0
	g.billed, g.outdated = 0, 0
	for _, in := range g.Instances {
		if in.ShadowedBy == nil {
			g.billed++
			if in.isOutdated() {
				g.outdated++
			}
		}
		switch {
		case in.ShadowedBy != nil:
		case !in.ShownDeleting():
			g.target++
			if !in.Joined && in.Evidence != guard.NoEvidence {
				g.awaited++
			}
		case in.countsWhileShownDeleting():
			g.beside++
		}
	}
	for _, o := range g.unconfirmed {
		if o.InFlight {
			g.beside++
		}
	}
}

// Target is the number of machines and placeholders that CA does not hear as deleting.
func (g *Group) Target() int { return g.target }

// Growing reports whether a Node is expected to join.
func (g *Group) Growing() bool { return g.awaited+len(g.Placeholders) > 0 }

// Count is what is held against the maximum: the target, and what CA cannot be shown as part of it.
func (g *Group) Count() int { return g.target + g.beside }

// NoTemplate is why a group without a template or a running machine cannot grow.
var NoTemplate = &abi.Problem{Cause: "it has neither a template nor a running machine, so Cluster Autoscaler cannot know what would fit", Fix: backend.FixPlugin}

// CannotGrow says why the group can only shrink, or is nil.
func (g *Group) CannotGrow() *abi.Problem {
	// CA needs no template while it has a real node to copy.
	if g.Entry.CannotGrow == nil && g.Template == nil && !slices.ContainsFunc(g.Instances, (*Instance).up) {
		return NoTemplate
	}
	return g.Entry.CannotGrow
}

// Bounds returns the sizes between which CA may move the group.
func (g *Group) Bounds() Bounds {
	switch {
	case g.Frozen != nil:
		return Bounds{g.ID, g.target, g.target}
	case g.CannotGrow() != nil:
		return Bounds{g.ID, min(g.Entry.MinSize, g.target), g.target}
	default:
		most := max(g.Entry.MaxSize-g.beside, min(g.target, g.Entry.MaxSize))
		return Bounds{g.ID, min(g.Entry.MinSize, most), most}
	}
}

// PinnedBounds is the group for a node that must stay: CA drains no node of a group at its minimum.
func (g *Group) PinnedBounds() Bounds {
	size := max(g.Bounds().MaxSize, g.target)
	return Bounds{g.ID, size, size}
}

// ProvisionTime is how long a machine has to join.
func (g *Group) ProvisionTime() time.Duration {
	if g.Options != nil && g.Options.MaxNodeProvisionTime != nil {
		return *g.Options.MaxNodeProvisionTime
	}
	return g.Plugin.inventory.ProvisionTime
}

// Changing is how many calls that change the group are under way.
func (g *Group) Changing() int { return g.changing }

// BeginChange notes that one is, until EndChange.
func (g *Group) BeginChange() { g.changing++ }

// EndChange is the counterpart of BeginChange.
func (g *Group) EndChange() { g.changing-- }

// NoteChange makes listings that began earlier stale for g, and brings the next one forward.
func (g *Group) NoteChange(now time.Time) {
	g.changedSeq, g.settled = g.Plugin.inventory.NextSeq(), false
	g.Plugin.changedSeq, g.Plugin.changedAt = g.changedSeq, now
}

// NoteFailure keeps the cause of a failed scale-up for status.
func (g *Group) NoteFailure(err *abi.Error, now time.Time) { g.LastFailure, g.failedAt = err, now }
