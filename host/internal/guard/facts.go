package guard

import (
	"strings"
	"time"
)

const (
	// DeletionTaint is what Cluster Autoscaler puts on a Node before it drains it. Its value is the time.
	DeletionTaint = "ToBeDeletedByClusterAutoscaler"
	// IgnoreKey is the label or annotation by which a Node opts out.
	IgnoreKey = "motley/ignore"
)

// Ignored reports whether a Node with these labels and annotations has opted out.
func Ignored(labels, annotations map[string]string) bool {
	return strings.EqualFold(labels[IgnoreKey], "true") || strings.EqualFold(strings.TrimSpace(annotations[IgnoreKey]), "true")
}

// Evidence says how Motley knows that a machine without a Node is this cluster's.
type Evidence string

// The kinds of evidence.
const (
	NoEvidence Evidence = ""
	// Ordered is for a machine that Motley created, and that never joined.
	Ordered Evidence = "ordered"
	// Launched is for one that appeared in a group that the cloud runs, while Motley watched.
	Launched Evidence = "launched"
	// NodeDeleted is for one whose Node Motley saw deleted.
	NodeDeleted Evidence = "node-deleted"
	// Released is for one that an operator told Motley to delete.
	Released Evidence = "released"
)

// Node is what the API server says of a Node.
type Node struct {
	Name, UID, ProviderID string
	Created               time.Time
	Ready, Ignored        bool
	// Taint is ReplacementTaint or else DeletionTaint, as key=value. It is empty if the Node has neither.
	Taint   string
	Startup Startup
}

// Startup is what Cluster Autoscaler goes by, beside the Ready condition, to tell whether a Node has started.
type Startup struct {
	// Held is set by a condition or a taint that always counts as unready.
	Held, HasGPUs bool
	// OtherTaints has, with spaces between them, the keys of those that a flag could make count.
	OtherTaints string
}

// Drain is one drain of one Node. It has no UID where only Cluster Autoscaler knows of the Node.
type Drain struct {
	Node  string `json:"node"`
	UID   string `json:"uid,omitempty"`
	Taint string `json:"taint,omitempty"`
}

// Drain returns the drain that the Node is under.
func (n *Node) Drain() Drain { return Drain{Node: n.Name, UID: n.UID, Taint: n.Taint} }

// Order is an order to delete a machine.
type Order struct {
	// Drain is nil if the machine was taken to have no Node.
	Drain *Drain
	// Drained is set if the ledger records that drain, one of Motley's own, as complete.
	Drained bool
	// Occupant names a pod that is on the Node all the same. It was read for this attempt.
	Occupant string
	// Node was read from the API server for this attempt: the drained one, or else one with the machine's name.
	Node *Node
	// SameCaller is set while the connection that gave the order lasts.
	SameCaller bool
	// Sent is set once the plugin may have been called, and Answered once it has accepted the order.
	Sent, Answered bool
	// InProgress is set once it has answered "not done yet", which it first did SinceAnswer ago.
	InProgress  bool
	SinceAnswer time.Duration
	// Unsettled is set while a listing is on its way that will show what came of the last call.
	Unsettled bool
}

// Machine is what Motley knows of the machine to delete.
type Machine struct {
	Evidence Evidence
	// Adopted and ListedDeleting are the listing's word. The second is set only if it did not say so before the order.
	Adopted, ListedDeleting bool
	// Replaced is set if the listing gives its ID another name than when the order was given.
	Replaced bool
	// Provisioning is set if its group gives it longer to join than Cluster Autoscaler has.
	Provisioning bool
	// UnlistedFor is how long listings have lacked it, if one had it before.
	UnlistedFor time.Duration
	// Frozen says why its group's listing is not to be acted on.
	Frozen string
	// Paused is nil unless a pause applies to its group's scale-down.
	Paused *Refusal

	// NodesWatched is set where Motley has a view of the Nodes of its own, and NodesKnown while it knows them all.
	NodesWatched, NodesKnown bool
	// Ready and Ignored are about its Nodes.
	Ready, Ignored bool
	// OtherNode names a Node that is this machine, other than the drained one.
	OtherNode string
	// Orphan names a working Node of its group whose machine the listing lacks.
	Orphan string
	// CouldBe names a Ready Node that is younger than the evidence, or than the order that followed a drain, and is not known to be another machine.
	CouldBe string
}
