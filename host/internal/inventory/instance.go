package inventory

import (
	"cmp"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/sdk/abi"
)

// Instance is one machine. It lives from the first word of it until Motley has deleted it, or neither a listing nor a Node shows it.
type Instance struct {
	abi.Instance // as last reported
	Group        *Group
	// ShadowedBy is the entry that CA hears of, when two are the same machine.
	ShadowedBy *Instance

	// Evidence holds as of Since: a Node that is older cannot be this machine.
	Evidence guard.Evidence
	Since    time.Time
	// Joined is set once it has had a Node.
	Joined bool
	// Alive is set while the listing lacks it and its Node shows that it exists.
	Alive   bool
	Failure *abi.Error
	// DeletingSince is when the listing first called it deleting.
	DeletingSince time.Time

	// Birth is set from when it is known to be new until the history has it.
	Birth *Birth

	Deletion *Deletion
	// InterruptedAt is when a pause called off a deletion that the plugin had been asked for. It is zero once listings show that nothing came of that.
	InterruptedAt time.Time
	// Kept is set once CA has asked in vain to delete it for lacking a Node.
	Kept *ledger.Kept
	// Undeletable is the cloud's refusal to delete it, which has pinned it since PinnedAt.
	Undeletable *abi.Error
	PinnedAt    time.Time
	refusals    int
	pinnedUntil time.Time

	// order is the create that made it, if one of this process did.
	order *Order
	// orderedFor names the group that it was created for, until it has joined and is listed there.
	orderedFor string
	// joinedByProviderID is set once a Node has had the very provider ID that the listing gives.
	joinedByProviderID bool
	// mark is set once it has joined.
	mark mark
	// seenSeq is when Motley first heard of it, and changedSeq when a change to it ended.
	// A listing that began before that knows nothing newer.
	seenSeq, changedSeq Seq
	failedAt            time.Time

	fresh       bool // ordered, and not seen running yet
	listed      bool // by any listing
	guessed     bool // only its Node has told of it, so its ID may be spelled wrongly
	vouched     bool // finish has said that it exists since it was last listed
	unexplained bool // it appeared without an order, and has not joined
	surplus     bool // the cloud launched it beside those that it owed
	misses      int  // listings in a row that lack it
	missingAt   time.Time
}

// Birth says why a machine was made.
type Birth struct {
	// Reason is empty if Cluster Autoscaler asked for it.
	Reason string
}

// Missing reports whether the last listing lacked it.
func (in *Instance) Missing() bool { return in.misses > 0 }

// UnlistedFor is how long listings have lacked it. It is zero if the last had it, or if none ever did.
func (in *Instance) UnlistedFor(now time.Time) time.Duration {
	if !in.Missing() || !in.listed || in.guessed {
		return 0
	}
	return max(now.Sub(in.missingAt), time.Nanosecond)
}

// NeverListed reports whether only a create has told of it.
func (in *Instance) NeverListed() bool { return !in.listed }

// Fresh reports whether Motley ordered it, and has not seen it running yet.
func (in *Instance) Fresh() bool { return in.fresh }

// Gone reports whether it has left the inventory.
func (in *Instance) Gone() bool { return in.Group.Plugin.instances[in.ID] != in }

// ChangedSince reports whether a listing that began then may know less of it than Motley does.
func (in *Instance) ChangedSince(began Seq) bool { return in.changedSeq > began }

// ShownDeleting reports whether CA hears it as deleting, which takes it out of the target.
// A kept machine is shown so because CA would otherwise ask for it in every loop, and end that loop's clean-up at the refusal.
func (in *Instance) ShownDeleting() bool {
	return in.Deletion != nil || in.Kept != nil || in.State == abi.Deleting
}

func (in *Instance) countsWhileShownDeleting() bool {
	// A cloud that runs the group has taken such a machine out of the size already.
	if in.State == abi.Deleting && in.Group.Sized() {
		return in.HoldsPlace
	}
	// One that outlasts its deletion is still billed.
	return !in.Deleted() || in.Deletion.reminders > 0
}

func (in *Instance) up() bool { return in.State == abi.Running && !in.ShownDeleting() }

// Awaited reports whether Motley ordered it, and it has not joined.
func (in *Instance) Awaited() bool { return in.Evidence == guard.Ordered && !in.Joined }

// dueToJoin is Awaited, and true as well for one that the cloud has launched.
func (in *Instance) dueToJoin() bool {
	return in.Awaited() || (in.Evidence == guard.Launched && !in.Joined)
}

// NoteNeverJoined keeps for status that a new machine has not become a Node in time.
func (in *Instance) NoteNeverJoined(now time.Time) {
	if in.dueToJoin() {
		in.Group.NeverJoined, in.Group.neverJoinedAt = in.Label(), now
	}
}

// Lingers reports whether the listing or the plugin has called it deleting for longer than that takes.
func (in *Instance) Lingers(now time.Time) bool {
	const patience = 5 * time.Minute
	since := in.DeletingSince
	if in.Deletion != nil && since.IsZero() {
		since = in.Deletion.InProgressAt
	}
	return !since.IsZero() && now.Sub(since) > patience
}

// Ref names it to its plugin.
func (in *Instance) Ref() abi.InstanceRef {
	return abi.InstanceRef{Group: in.Group.Entry.Name, ID: in.ID, Name: in.Name}
}

// Label names it to people.
func (in *Instance) Label() string { return cmp.Or(in.Name, in.ID) }

// Join notes that it has a Node with this provider ID. exact is false where only their names match.
func (in *Instance) Join(exact bool, providerID string) {
	if in.mark == (mark{}) {
		in.mark = markOf(in.ID)
		if providerID == in.ProviderID {
			in.mark = markOf(providerID)
		}
	}
	if in.surplus {
		in.surplus, in.Group.failedSurges = false, 0
	}
	if in.dueToJoin() {
		in.Group.NeverJoined = ""
	}
	in.Joined, in.unexplained = true, false
	in.joinedByProviderID = in.joinedByProviderID || providerID == in.ProviderID
	if exact || in.Evidence == guard.NodeDeleted || in.Evidence == guard.Released {
		in.Evidence = guard.NoEvidence
	}
}

// LoseNode notes that Motley saw its Node, which dated from born, deleted.
func (in *Instance) LoseNode(exact bool, born time.Time) {
	// A name alone does not make another cluster's machine this one's.
	if exact || in.Evidence != guard.NoEvidence {
		in.Evidence, in.Since = guard.NodeDeleted, born
	}
}

// Finished takes in what finish answered.
func (in *Instance) Finished(reported abi.Instance, now time.Time) {
	reported.ProviderID, reported.Adopted = in.ProviderID, in.Adopted
	in.update(reported, now)
	in.vouched = true
}

// NoteChange makes listings that began before the group's last change stale for it.
func (in *Instance) NoteChange() { in.changedSeq = in.Group.changedSeq }

// Fail notes that it will never come up.
func (in *Instance) Fail(err *abi.Error, now time.Time) {
	in.Failure, in.failedAt = err, now
	if !in.Joined {
		in.Group.NoteFailure(err, now)
	}
}

// update takes in what a listing or a change reported.
func (in *Instance) update(reported abi.Instance, now time.Time) {
	reported.Name = cmp.Or(reported.Name, in.Name)
	in.Instance = reported
	if reported.State != abi.Deleting {
		in.DeletingSince = time.Time{}
	} else if in.DeletingSince.IsZero() {
		in.DeletingSince = now
	}
	if reported.State == abi.Running && !reported.Unfinished && reported.Error == nil {
		in.Failure = nil
	}
	if reported.Error != nil && in.Failure == nil {
		in.Fail(reported.Error, now)
	}
}

// add puts a machine into the group.
func (g *Group) add(reported abi.Instance, now time.Time) *Instance {
	in := &Instance{Group: g, seenSeq: g.Plugin.inventory.NextSeq()}
	in.update(reported, now)
	g.Instances = append(g.Instances, in)
	g.Plugin.instances[in.ID] = in
	return in
}
