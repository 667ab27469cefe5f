package provider

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing/synctest"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

// provisionTime is the model's --max-node-provision-time.
const provisionTime = 3 * time.Minute

// autoscaler is one CA process, as far as it drains, deletes and cleans up.
type autoscaler struct {
	*model
	index      int
	connection *Connection
	// hung holds the connections of predecessors that have not exited.
	hung []*Connection

	// draining holds the Nodes that it has tainted, and has not asked to delete yet.
	draining     map[string]bool
	unregistered map[string]time.Time
	// refusals counts, by instance, the loops in a row whose clean-up it ended.
	refusals map[string]int
	// known holds every instance ID that it has heard of.
	known []string
}

func (m *model) startAutoscaler(index int) {
	ca := &autoscaler{model: m, index: index, draining: map[string]bool{}, unregistered: map[string]time.Time{}, refusals: map[string]int{}}
	if m.ca != nil {
		ca.hung = append(slices.Clone(m.ca.hung), m.ca.connection)
	}
	m.ca = ca
	// CA lifts old taints once, and only from the nodes that are in a group at that moment.
	if !m.oneIn(3) {
		m.tell("the new CA lifts every taint")
		for _, n := range m.nodes() {
			m.api.untaint(n.Name)
		}
	}
	ca.dial()
	ca.loop()
}

func (ca *autoscaler) replica() *replica { return ca.replicas[ca.index] }

func (ca *autoscaler) dial() {
	ca.connection = ca.replica().Connect()
	ca.with(func() { ca.replica().inChargeSince = time.Now() })
	if !ca.replica().Report().Active {
		ca.bind(ca.replica())
	}
}

func (ca *autoscaler) endHungOnes() {
	for _, connection := range ca.hung {
		connection.Close()
	}
	ca.hung = nil
	synctest.Wait()
}

func (m *model) nodes() (nodes []abi.Node) {
	m.with(func() {
		for _, t := range m.truths {
			if t.node.Name != "" {
				nodes = append(nodes, t.node)
			}
		}
	})
	// Machines' names are random, and their provider IDs are not.
	slices.SortFunc(nodes, func(a, b abi.Node) int {
		return cmp.Or(cmp.Compare(a.ProviderID, b.ProviderID), cmp.Compare(a.Name, b.Name))
	})
	return nodes
}

// collectNodes does the work of the node controller: a Node whose machine is gone or stopped goes unready, and later away.
func (m *model) collectNodes() {
	m.mu.Lock()
	defer m.mu.Unlock()
	exists := map[string]bool{}
	for _, c := range m.clouds {
		c.with(func() {
			for _, machine := range c.machines {
				exists[machine.Name] = true
			}
		})
	}
	for name, t := range m.truths {
		switch object, ok := m.api.get(t.node.Name); {
		case !ok || (exists[name] && !t.stopped):
		case object.Ready:
			m.api.edit(object.Name, func(n *guard.Node) { n.Ready = false })
		case !exists[name]:
			m.removeNodeLocked(t)
		}
	}
}

func (ca *autoscaler) loop() {
	time.Sleep(scanInterval)
	ca.tell("loop")
	ca.collectNodes()
	ca.syncViews()
	r := ca.replica()
	if err := ca.connection.Refresh(ca.t.Context()); err != nil {
		ca.broken(ruleStall, "Refresh fails: %v", err)
	}
	registered := map[string]bool{}
	for _, n := range ca.nodes() {
		r.NodeGroupForNode(ca.t.Context(), n)
		registered[n.ProviderID] = true
		ca.with(func() { r.shown[n.Name] = true })
	}
	synctest.Wait()
	ca.bind(r)
	ca.noteProven(r)
	ca.check()
	ca.cleanUp(r, registered)
}

// noteProven marks the machines that the replica has now seen both listed and joined under their own provider IDs.
func (ca *autoscaler) noteProven(r *replica) {
	for _, route := range r.Routes() {
		ca.with(func() {
			for _, t := range ca.truths {
				if t.node.Name == route.Name && t.node.Labels == nil && strings.HasPrefix(route.Reason, "listed in group") {
					t.proven = true
				}
			}
		})
	}
}

// cleanUp deletes the instances that have failed, or have had no Node for the provision time.
func (ca *autoscaler) cleanUp(r *replica, registered map[string]bool) {
	unregistered, refusals := map[string]time.Time{}, map[string]int{}
	for _, g := range r.NodeGroups() {
		_, _ = r.Options(g.ID, Defaults{ProvisionTime: provisionTime}) // check has seen that these do not fail.
		instances, _ := r.Instances(g.ID)
		for _, in := range instances {
			if registered[in.ID] || in.State == abi.Deleting {
				continue
			}
			unregistered[in.ID] = cmp.Or(ca.unregistered[in.ID], time.Now())
			if (in.Error != nil || time.Since(unregistered[in.ID]) > provisionTime) && ca.delete(g.ID, fake(in.ID)) != nil {
				refusals[in.ID] = ca.refusals[in.ID] + 1
			}
			if refusals[in.ID] > 3 {
				ca.broken(ruleStall, "%s ends the clean-up in every loop", in.ID)
			}
		}
	}
	ca.unregistered, ca.refusals = unregistered, refusals
}

func (ca *autoscaler) increase(group string, delta int) {
	ca.with(func() { ca.increases += delta })
	err := ca.connection.IncreaseSize(group, delta)
	ca.tell("increase %s by %d: %v", group, delta, err)
	if err != nil {
		ca.with(func() { ca.increases -= delta })
	}
}

// drain takes a Node one step: it taints it, or asks for its deletion, and lifts the taint if that is refused.
func (ca *autoscaler) drain() {
	nodes := ca.nodes()
	if underWay := slices.DeleteFunc(slices.Clone(nodes), func(n abi.Node) bool { return !ca.draining[n.Name] }); len(underWay) > 0 {
		nodes = underWay
	}
	n, ok := pick(ca.model, nodes)
	if !ok || (ca.api.tainted(n.Name) && !ca.draining[n.Name]) {
		return
	}
	if !ca.draining[n.Name] {
		ca.tell("taint %s", n.Name)
		ca.api.taint(n.Name)
		ca.draining[n.Name] = true
		return
	}
	delete(ca.draining, n.Name)
	object, _ := ca.api.get(n.Name)
	ca.with(func() {
		for _, t := range ca.truths {
			if t.node.Name == n.Name {
				t.ordered[object.Drain()] = ca.connection
			}
		}
		ca.replica().shown[n.Name] = true
	})
	g, ok := ca.replica().NodeGroupForNode(ca.t.Context(), n)
	// The Node may have registered anew since it was tainted, which only an API server can show.
	if !ok || (!ca.watched && object.Taint == "") || ca.delete(g.ID, n) != nil {
		ca.api.untaint(n.Name)
	}
}

// deleteFromStaleCache takes for unregistered an instance that CA once heard of.
func (ca *autoscaler) deleteFromStaleCache(group string) {
	if id, ok := pick(ca.model, ca.known[max(len(ca.known)-20, 0):]); ok {
		_ = ca.delete(group, fake(id)) // Either answer is fine, if the rules hold.
	}
}

func (ca *autoscaler) delete(group string, n abi.Node) error {
	ca.tell("CA asks to delete %s (%s) from %s", n.Name, n.ProviderID, group)
	err := ca.connection.DeleteNodes(ca.t.Context(), group, []abi.Node{n})
	synctest.Wait()
	ca.tell("  %v", err)
	return err
}

// abandonDrains lifts the taints of the drains under way, as CA does when they fail.
func (ca *autoscaler) abandonDrains() {
	for _, name := range slices.Sorted(maps.Keys(ca.draining)) {
		ca.api.untaint(name)
	}
	clear(ca.draining)
}
