package provider

import (
	"time"

	"github.com/motley/motley/sdk/abi"
)

// instance is one machine. It lives from the first word of it until a listing lacks it.
type instance struct {
	abi.Instance // as last reported
	group        *group
	// changedAt is when a change to it ended. A listing that began earlier knows nothing newer.
	changedAt moment

	fresh       bool // made by this process, and not seen running yet
	missingAt   time.Time
	finishing   attempts
	finishSteps int
	failure     *abi.Error

	deletion    *deletion
	undeletable *abi.Error
	refusals    int
	pinnedUntil time.Time

	joined     bool
	nodes      []*node
	shadowedBy *instance // the entry that CA hears of, when two are the same machine
}

func (in *instance) deleting() bool { return in.deletion != nil || in.State == abi.Deleting }

func (in *instance) up() bool { return in.State == abi.Running && !in.deleting() }

// spelling is the ID that CA hears. CA deletes an instance whose ID is not, to the letter, a Node's provider ID.
func (in *instance) spelling() string {
	for _, n := range in.nodes {
		if n.ProviderID != "" {
			return n.ProviderID
		}
	}
	return in.ProviderID
}

func (in *instance) ref() abi.InstanceRef {
	return abi.InstanceRef{Group: in.group.entry.Name, ID: in.ID, Name: in.Name}
}

// update takes in what a listing or a change reported.
func (in *instance) update(reported abi.Instance, now time.Time) {
	if reported.Name == "" {
		reported.Name = in.Name
	}
	in.Instance = reported
	if reported.State == abi.Running && !reported.Unfinished && reported.Error == nil {
		in.failure = nil
	}
	if reported.Error != nil && in.failure == nil {
		in.fail(reported.Error, now)
	}
}

// showsFailure reports whether CA hears that the instance failed. CA deletes
// such an instance at once and undrained, so any doubt keeps the error back.
func (p *Provider) showsFailure(in *instance) bool {
	m := in.group.member
	// Who has joined is known only once CA has asked about every node, in its first loop.
	known := in.fresh || p.loop > 1
	return in.failure != nil && known && !in.joined && !in.Adopted && !p.nodeHasNameOf(in) &&
		in.undeletable == nil && !m.removed && m.rev.Has(abi.ExportDelete)
}

func (in *instance) fail(err *abi.Error, now time.Time) {
	in.failure = err
	if !in.joined {
		in.group.noteFailure(err, now)
	}
}
