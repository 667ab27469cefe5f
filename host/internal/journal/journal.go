// Package journal notes what Motley changed and what it refused to: in the history, the log, Events and metrics.
package journal

import (
	"log/slog"
	"slices"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
)

const (
	mostRefusals = 200
	// refusalShownFor is how long status has a refusal.
	refusalShownFor = 10 * time.Minute
)

// Action is what was done or refused.
type Action string

// The actions. Those in the second block are the reasons of Events.
const (
	Created Action = "created"
	Resized Action = "resized"
	Deleted Action = "deleted"
	Lifted  Action = "untainted"
	Thawed  Action = "thawed"
	Paused  Action = "paused"
	Resumed Action = "resumed"

	ScaleUpRefused  Action = "ScaleUpRefused"
	ResizeRefused   Action = "ResizeRefused"
	DeletionRefused Action = "DeletionRefused"
	DeletionEnded   Action = "DeletionCalledOff"
	MachineKept     Action = "MachineKept"
	PluginRejected  Action = "PluginRejected"
	GroupFrozen     Action = "GroupFrozen"
)

// Refusal is a change that the guard stopped, or a freeze.
type Refusal struct {
	Action         Action
	Plugin         string
	Group, Machine string
	guard.Refusal
	At time.Time
}

// Journal is guarded by the provider's lock.
type Journal struct {
	Log *slog.Logger
	Now func() time.Time
	// Observe, if set, hears of each refusal. It must not wait.
	Observe func(Refusal)
	// Announce, if set, hears of each line of the history. It must not wait.
	Announce func(ledger.Change)

	history  []ledger.Change
	refusals []Refusal
	pauses   []guard.Pause
}

// Refused notes a refusal.
func (j *Journal) Refused(r Refusal) {
	r.At = j.Now()
	j.refusals = j.Refusals()
	earlier := slices.IndexFunc(j.refusals, func(old Refusal) bool {
		return old.Action == r.Action && old.Group == r.Group && old.Machine == r.Machine && old.Rule == r.Rule
	})
	if earlier >= 0 {
		j.refusals[earlier] = r
	} else {
		j.refusals = append(j.refusals[max(len(j.refusals)+1-mostRefusals, 0):], r)
		j.Changed(r.Action, r.Group, r.Machine, r.Cause)
	}
	if j.Observe != nil {
		j.Observe(r)
	}
}

// Refusals returns the recent ones.
func (j *Journal) Refusals() []Refusal {
	return slices.DeleteFunc(slices.Clone(j.refusals), func(r Refusal) bool { return j.Now().Sub(r.At) > refusalShownFor })
}
