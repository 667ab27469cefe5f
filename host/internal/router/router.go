// Package router knows the cluster's nodes, asks plugins to claim them, and matches each with its machine.
//
// It hears of a node from Cluster Autoscaler (CA), which brings its labels, and from the API server, which says whether it is Ready.
// The provider's lock guards all of it.
package router

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/sdk/abi"
)

// A node is forgotten only after both, so that a few aborted loops do not make it look gone.
const (
	forgetAfterLoops = 3
	forgetAfter      = time.Minute
)

// Router is the nodes, and what is known of whose they are.
type Router struct {
	inventory *inventory.Inventory
	run       backend.Runner

	loop, takeoverLoop int // count CA's loops
	loopAt             time.Time

	nodes map[nodeKey]*Node
	// byName has its keys in lower case.
	byName, byProviderID nodeIndex
	view                 view

	nodesOf            map[*inventory.Instance][]*Node
	instanceByID       map[string]*inventory.Instance // by provider ID
	instanceByName     map[string]*inventory.Instance
	catchingUp         map[*inventory.PluginState]bool
	bootingInLoop      map[*inventory.Group]int // the last in which a Node of the group was
	unidentified       []*Node                  // youngest first; nil when it has to be worked out again
	earlierFirstSights map[string]time.Time
}

type nodeKey struct{ name, providerID string }

// New returns a router without nodes. watched is set if the API server will tell it of them too.
func New(inv *inventory.Inventory, run backend.Runner, watched bool) *Router {
	return &Router{
		inventory: inv, run: run, view: view{wanted: watched},
		nodes:          map[nodeKey]*Node{},
		byName:         nodeIndex{},
		byProviderID:   nodeIndex{},
		nodesOf:        map[*inventory.Instance][]*Node{},
		instanceByID:   map[string]*inventory.Instance{},
		instanceByName: map[string]*inventory.Instance{},
		catchingUp:     map[*inventory.PluginState]bool{},
		bootingInLoop:  map[*inventory.Group]int{},
	}
}

// TakeOver notes that a CA has begun to call, which may know of nodes that its predecessor did not ask about.
func (r *Router) TakeOver() { r.takeoverLoop = r.loop }

// BeginLoop forgets the nodes that CA has stopped asking about.
func (r *Router) BeginLoop(now time.Time) {
	r.loop++
	r.loopAt, r.unidentified = now, nil
	maps.DeleteFunc(r.bootingInLoop, func(_ *inventory.Group, last int) bool { return r.loop-last > lateLoops })
	if r.Known() {
		r.earlierFirstSights = nil // A Node of such a name that comes now is another.
	}
	for _, n := range r.nodes {
		if n.Object == nil && r.loop-n.askedLoop > forgetAfterLoops && now.Sub(n.askedAt) > forgetAfter && now.Sub(n.FirstSeen) > forgetAfter {
			r.forgetDeleted(n)
		}
	}
}

// Known reports whether every Node is known: from the API server, or from a whole loop of CA.
func (r *Router) Known() bool { return r.view.current || r.Claimed() }

// Claimed reports whether a whole loop of CA has had plugins asked about the Nodes.
func (r *Router) Claimed() bool { return r.loop-r.takeoverLoop > 1 }

// All returns every node that CA has asked about.
func (r *Router) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, n := range r.nodes {
			if n.Asked && !yield(n) {
				return
			}
		}
	}
}

// Observe records that CA has asked about a real Node that looks like this. It keeps the node's maps.
func (r *Router) Observe(asked abi.Node) *Node {
	n := r.nodes[nodeKey{asked.Name, asked.ProviderID}]
	if n == nil {
		n = r.add(asked.Name, asked.ProviderID)
	}
	n.askedLoop, n.askedAt = r.loop, r.loopAt
	if n.Asked && equalMaps(n.Labels, asked.Labels) && equalMaps(n.Annotations, asked.Annotations) {
		return n
	}
	// A node that keeps changing and keeps failing must not escape its back-off.
	n.answers = slices.DeleteFunc(n.answers, func(a answer) bool { return a.failure == nil || n.claimFailures < backend.UnclassifiedTries })
	n.Node, n.Asked = asked, true
	n.Version++
	r.reroute(n)
	return n
}

// equalMaps does not read a map that is handed in again, as an unchanged node's is: in a large cluster each entry is a cache miss.
func equalMaps(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || maps.Equal(a, b)
}

func (r *Router) add(name, providerID string) *Node {
	now := r.run.Now()
	n := &Node{Node: abi.Node{Name: name, ProviderID: providerID}, FirstSeen: now, Born: now, arrived: r.Known()}
	if seen, ok := r.earlierFirstSights[name]; ok {
		n.Born = seen
	}
	// The cloud controller has given a Node its provider ID.
	if uninitialised := r.nodes[nodeKey{name: name}]; uninitialised != nil && name != "" {
		n.Born = uninitialised.Born
		r.forget(uninitialised)
	}
	r.byName.add(strings.ToLower(name), n)
	r.byProviderID.add(providerID, n)
	r.nodes[nodeKey{name, providerID}] = n
	return n
}

func (r *Router) knows(n *Node) bool { return r.nodes[nodeKey{n.Name, n.ProviderID}] == n }

// forgetDeleted is for a Node that has left the cluster, which is evidence that its machine was this cluster's.
func (r *Router) forgetDeleted(n *Node) {
	in, how := n.Instance, n.Match
	r.forget(n)
	if in != nil && len(r.nodesOf[in]) == 0 && !n.Ignored && !n.Route.Pinned && n.Route.Outcome != Quarantined {
		in.LoseNode(how != ByName, n.Born)
	}
}

func (r *Router) forget(n *Node) {
	r.unbind(n)
	delete(r.nodes, nodeKey{n.Name, n.ProviderID})
	r.byName.remove(strings.ToLower(n.Name), n)
	r.byProviderID.remove(n.ProviderID, n)
}

// nodeIndex finds nodes by a key that is not empty.
type nodeIndex map[string][]*Node

func (index nodeIndex) add(key string, n *Node) {
	if key != "" {
		index[key] = append(index[key], n)
	}
}

func (index nodeIndex) remove(key string, n *Node) {
	index[key] = slices.DeleteFunc(index[key], func(other *Node) bool { return other == n })
	if len(index[key]) == 0 {
		delete(index, key)
	}
}
