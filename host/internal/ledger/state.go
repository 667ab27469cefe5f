// Package ledger keeps what Motley must know after a restart or a failover. Losing it only makes Motley more careful.
package ledger

import (
	"time"

	"github.com/motley/motley/host/internal/guard"
)

// State is the ledger's content.
type State struct {
	Version int `json:"version"`
	// Holder is the process that is in charge, or was last.
	Holder  string            `json:"holder"`
	Groups  []Group           `json:"groups,omitempty"`
	Plugins map[string]Plugin `json:"plugins,omitempty"`
	// Nodes says when each Node in no group was first seen, where no API server can say.
	Nodes map[string]time.Time `json:"nodes,omitempty"`
	// Abandoned holds the drains whose deletion was given up, until their taints are lifted.
	Abandoned []guard.Drain `json:"abandoned,omitempty"`
	// Outlived holds those whose machines are said to be deleted, until their Nodes are gone too.
	Outlived []guard.Drain `json:"outlived,omitempty"`
	History  []Change      `json:"history,omitempty"`
	// Pauses are those that were last read. They are stored elsewhere, and these stand in for them while that cannot be read.
	Pauses       []guard.Pause `json:"pauses,omitempty"`
	Replacements Replacements  `json:"replacements,omitzero"`
}

// Group is what is recorded of one group.
type Group struct {
	Plugin string `json:"plugin"`
	Name   string `json:"name"`
	// AbsentSince is set while no plugin lists the group.
	AbsentSince time.Time `json:"absentSince,omitzero"`
	// Orders are the creates that may have been sent, and whose machines are not known yet.
	Orders []Order `json:"orders,omitempty"`
	// Owed is how many machines a group that the cloud runs has been asked for, and has not listed. Their Nodes date from OwedSince or later.
	Owed      int       `json:"owed,omitempty"`
	OwedSince time.Time `json:"owedSince,omitzero"`
	// Unfilled is the highest size that such a group has had, since UnfilledSince, without the machines to match.
	Unfilled      int       `json:"unfilled,omitempty"`
	UnfilledSince time.Time `json:"unfilledSince,omitzero"`
	// Surge is how many of its machines are beyond its size because the cloud is replacing some.
	Surge int `json:"surge,omitempty"`
	// Raise is its last, for as long as reads may lag behind that.
	Raise    *Raise    `json:"raise,omitempty"`
	Machines []Machine `json:"machines,omitempty"`
	// Members has five bytes for each machine that has joined: the start of the SHA-256 of its provider ID or, if its Node has another, of its ID.
	// Disowned has the same for those that an operator has taken out of the count.
	Members  []byte `json:"members,omitempty"`
	Disowned []byte `json:"disowned,omitempty"`
	Cost     *Cost  `json:"cost,omitempty"`
}

// Cost lets a group count against the cap while its cloud cannot be listed.
type Cost struct {
	// Machines has the ordered ones too, and Hourly is what they all cost.
	Machines int     `json:"machines"`
	Hourly   float64 `json:"hourly"`
	// Price is the plugin's last for one machine, and FormerPrice what an outdated one may cost.
	Price       float64 `json:"price"`
	FormerPrice float64 `json:"formerPrice,omitempty"`
}

// Raise is a resize upwards. To is the size that the group has had since.
type Raise struct {
	From int       `json:"from"`
	To   int       `json:"to"`
	At   time.Time `json:"at"`
}

// Order is a create.
type Order struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
	// Reason is empty for Cluster Autoscaler's.
	Reason string `json:"reason,omitempty"`
}

// Machine is one that needs watching.
type Machine struct {
	ID         string `json:"id"`
	ProviderID string `json:"providerID,omitempty"`
	Name       string `json:"name,omitempty"`
	// Evidence holds as of Since: a Node that is older cannot be this machine.
	Evidence guard.Evidence `json:"evidence,omitempty"`
	Since    time.Time      `json:"since,omitzero"`
	Joined   bool           `json:"joined,omitempty"`
	// OrderedFor names the group that it was created for, until it has joined and is listed there.
	OrderedFor string `json:"orderedFor,omitempty"`
	// NeverListed is for one that only a create has told of, and Missing for one that the last listing lacked.
	NeverListed bool      `json:"neverListed,omitempty"`
	Missing     bool      `json:"missing,omitempty"`
	Unexplained bool      `json:"unexplained,omitempty"`
	Kept        *Kept     `json:"kept,omitempty"`
	Deletion    *Deletion `json:"deletion,omitempty"`
}

// Kept is a refusal to delete a machine that has no Node.
type Kept struct {
	guard.Refusal
	At time.Time `json:"at"`
}

// Deletion is an order to delete a machine.
type Deletion struct {
	At time.Time `json:"at"`
	// Name is the machine's when the order was given.
	Name string `json:"name,omitempty"`
	// Reason is for the history.
	Reason string `json:"reason,omitempty"`
	// WasDeleting is set if the listing called the machine so before the order.
	WasDeleting bool `json:"wasDeleting,omitempty"`
	// Drain is nil for a machine without a Node.
	Drain *guard.Drain `json:"drain,omitempty"`
	// Drained is set if that drain was Motley's own, and left no pod to evict.
	Drained bool `json:"drained,omitempty"`
	// InProgressAt is when the plugin first answered "not done yet", and AcceptedAt when it last answered "done".
	InProgressAt time.Time `json:"inProgressAt,omitzero"`
	AcceptedAt   time.Time `json:"acceptedAt,omitzero"`
}

// Plugin is what is recorded of a plugin's revisions.
type Plugin struct {
	// Fingerprint, Digest and ImageDigest are those of the last good one.
	Fingerprint string    `json:"fingerprint,omitempty"`
	Digest      string    `json:"digest,omitempty"`
	ImageDigest string    `json:"imageDigest,omitempty"`
	Rejected    []Verdict `json:"rejected,omitempty"`
}

// Verdict is the rejection of a revision that would lose or respell machines.
type Verdict struct {
	Fingerprint string `json:"fingerprint"`
	Cause       string `json:"cause"`
}

// Change is a line of the history.
type Change struct {
	At      time.Time `json:"at"`
	Action  string    `json:"action"`
	Group   string    `json:"group,omitempty"`
	Machine string    `json:"machine,omitempty"`
	// ID is that of a machine that was created or deleted. ProviderID is set if it differs.
	ID         string `json:"id,omitempty"`
	ProviderID string `json:"providerID,omitempty"`
	Reason     string `json:"reason,omitempty"`
}
