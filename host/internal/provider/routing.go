package provider

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/sdk/abi"
)

const (
	ignoreKey = "motley/ignore"

	// CA makes fake nodes for instances that have no Node, and upcoming ones for a scale-up under way.
	fakeNodeAnnotation     = "k8s.io/cluster-autoscaler/fake-node-reason"
	upcomingNodeAnnotation = "cluster-autoscaler.k8s.io/upcoming-node"
	upcomingNodePrefix     = "template-node-for-"

	// A node is forgotten only after both, so that a few aborted loops do not make it look gone.
	forgetAfterLoops = 3
	forgetAfter      = time.Minute
)

type nodeKey struct{ name, providerID string }

// node is a real Node that CA has asked about.
type node struct {
	abi.Node
	version   int // counts changes to its labels and annotations
	askedLoop int
	askedAt   time.Time
	firstSeen time.Time

	ignored bool
	answers []answer
	// claimFailures counts failed claims in a row.
	claimFailures int
	asking        chan struct{} // closed when the claim under way ends
	route         route
	// lastClaim still finds its instance while no plugin can be heard about it.
	lastClaim route

	instance *instance
	tie      tie
}

type outcome int

const (
	unclaimed outcome = iota
	claimed
	quarantined
	waiting // for route.member to be asked
)

// route is what asking the plugins in order came to.
type route struct {
	outcome  outcome
	member   *member
	instance string
	pinned   bool
	reason   string // the plugin's, or the cause of the quarantine
}

func isFake(n abi.Node) bool {
	_, annotated := n.Annotations[fakeNodeAnnotation]
	return annotated || strings.HasPrefix(n.ProviderID, placeholderScheme)
}

func isUpcoming(n abi.Node) bool {
	_, annotated := n.Annotations[upcomingNodeAnnotation]
	return annotated || strings.HasPrefix(n.Name, upcomingNodePrefix)
}

func isIgnored(n abi.Node) bool {
	return strings.EqualFold(n.Labels[ignoreKey], "true") || strings.EqualFold(strings.TrimSpace(n.Annotations[ignoreKey]), "true")
}

// NodeGroupForNode names the group that lists the node's instance, if one does.
// The provider keeps the node's maps; the caller must not change them afterwards.
func (p *Provider) NodeGroupForNode(ctx context.Context, asked abi.Node) (NodeGroup, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isFake(asked) || isUpcoming(asked) {
		if g := p.groupOfSynthetic(asked.ProviderID); g != nil {
			return g.heard(), true
		}
		return NodeGroup{}, false
	}
	n := p.observe(asked)
	if n.route.outcome == waiting {
		p.claimWithinBudget(ctx, n)
	}
	switch {
	case n.instance == nil:
		return NodeGroup{}, false
	case p.whyPinned(n) != "":
		return n.instance.group.heardPinned(), true
	default:
		return n.instance.group.heard(), true
	}
}

// groupOfSynthetic never names a group that is not listed: CA would crash on it.
func (p *Provider) groupOfSynthetic(providerID string) *group {
	if in := p.byProviderID[providerID]; in != nil {
		return in.group
	}
	if id, ok := placeholderGroup(providerID); ok {
		return p.groups[id]
	}
	if d, ok := p.departed[providerID]; ok && d.group.id != "" {
		return d.group
	}
	return nil
}

// observe records that a real Node exists and looks like this.
func (p *Provider) observe(asked abi.Node) *node {
	key := nodeKey{asked.Name, asked.ProviderID}
	n := p.nodes[key]
	switch {
	case n == nil:
		// The cloud controller has given a Node its provider ID.
		if uninitialised := p.nodes[nodeKey{name: asked.Name}]; uninitialised != nil && asked.Name != "" {
			p.forget(uninitialised)
		}
		n = &node{Node: asked, firstSeen: p.clock.Now()}
		p.nodes[key] = n
		if n.Name != "" {
			p.nodeNames[strings.ToLower(n.Name)]++
		}
		p.reroute(n)
	case !equalMaps(n.Labels, asked.Labels) || !equalMaps(n.Annotations, asked.Annotations):
		// A node that keeps changing and keeps failing must not escape its back-off.
		n.Node, n.answers = asked, slices.DeleteFunc(n.answers, func(a answer) bool { return a.failure == nil || n.claimFailures < unclassifiedTries })
		n.version++
		p.reroute(n)
	}
	n.askedLoop, n.askedAt = p.loop, p.refreshedAt
	return n
}

// equalMaps does not read a map that is handed in again, as an unchanged node's is: in a large cluster each entry is a cache miss.
func equalMaps(a, b map[string]string) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer() || maps.Equal(a, b)
}

func (p *Provider) forgetNodes(now time.Time) {
	for _, n := range p.nodes {
		if p.loop-n.askedLoop > forgetAfterLoops && now.Sub(n.askedAt) > forgetAfter && now.Sub(n.firstSeen) > forgetAfter {
			p.forget(n)
		}
	}
}

func (p *Provider) forget(n *node) {
	n.unbind()
	delete(p.nodes, nodeKey{n.Name, n.ProviderID})
	name := strings.ToLower(n.Name)
	if p.nodeNames[name]--; p.nodeNames[name] <= 0 {
		delete(p.nodeNames, name)
	}
}

// resolve walks the plugins in order, as far as their answers are known.
func (p *Provider) resolve(n *node) route {
	// An ignored node is put to a plugin only to learn whether it is a listed machine
	// in another spelling. That machine would otherwise be deleted as unregistered.
	if n.ignored && p.byProviderID[n.ProviderID] != nil && len(n.answers) == 0 {
		return route{outcome: unclaimed}
	}
	for _, m := range p.members {
		if m.removed || !AskedAbout(m.rev.Prefixes, n.ProviderID) || (n.ignored && len(m.instances) == 0) {
			continue
		}
		switch a := n.answerOf(m.rev); {
		case a == nil:
			return route{outcome: waiting, member: m}
		case a.failure != nil:
			// Asking the next plugin could hand the node to the wrong owner.
			return route{outcome: quarantined, member: m, reason: a.failure.Message}
		case a.claim.Claimed:
			return route{outcome: claimed, member: m, instance: cmp.Or(a.claim.Instance, n.ProviderID), pinned: a.claim.Pinned, reason: a.claim.Reason}
		}
	}
	return route{outcome: unclaimed}
}
