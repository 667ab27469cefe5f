package router

import (
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/sdk/abi"
)

// CA makes fake nodes for instances that have no Node, and upcoming ones for a scale-up under way.
const (
	fakeNodeAnnotation     = "k8s.io/cluster-autoscaler/fake-node-reason"
	upcomingNodeAnnotation = "cluster-autoscaler.k8s.io/upcoming-node"
	upcomingNodePrefix     = "template-node-for-"
)

// Node is a real Node.
type Node struct {
	// Node has labels and annotations only if Asked, which is set once CA has asked about it.
	abi.Node
	Asked bool
	// Version counts changes to its labels and annotations.
	Version int
	// Object is the API server's word, or nil.
	Object *guard.Node
	// Born is the latest that it can date from.
	Born, FirstSeen time.Time

	Ignored  bool
	Route    Route
	Instance *inventory.Instance
	Match    MatchKind

	askedLoop int
	askedAt   time.Time
	answers   []answer
	// claimFailures counts failed claims in a row.
	claimFailures int
	asking        *question
	// lastClaim still finds its instance while no plugin can be heard about it.
	lastClaim Route
	// shared is set if its machine may have another Node.
	shared bool
	// arrived is set if it was not there when this replica first knew every Node.
	arrived bool
	// outlived is set once Motley has deleted its machine.
	outlived bool
}

// notBefore holds whoever looks: Born moves back when the API server is first heard, and differs between replicas.
func (n *Node) notBefore() time.Time {
	if n.Object == nil {
		return time.Time{}
	}
	return slices.MinFunc([]time.Time{n.Born, n.Object.Created}, time.Time.Compare).Add(-time.Second)
}

// Outcome is how far asking the plugins about a node has come.
type Outcome int

// The outcomes.
const (
	Unclaimed Outcome = iota
	Claimed
	Quarantined
	// Waiting is for Route.Plugin to be asked.
	Waiting
)

// Route is what asking the plugins in order came to.
type Route struct {
	Outcome  Outcome
	Plugin   *inventory.PluginState
	Instance string
	Pinned   bool
	// Reason is the plugin's, or the cause of the quarantine.
	Reason string
}

// MatchKind is how a node came to be matched with its instance.
type MatchKind int

// The kinds of match. A name is only a guess.
const (
	ByClaim MatchKind = iota
	ByListedID
	ByName
)

// IsFake reports whether CA made the node up for an instance that has no Node.
func IsFake(n abi.Node) bool {
	_, annotated := n.Annotations[fakeNodeAnnotation]
	return annotated || strings.HasPrefix(n.ProviderID, backend.PlaceholderScheme)
}

// IsUpcoming reports whether CA made the node up for a scale-up under way.
func IsUpcoming(n abi.Node) bool {
	_, annotated := n.Annotations[upcomingNodeAnnotation]
	return annotated || strings.HasPrefix(n.Name, upcomingNodePrefix)
}
