package provider

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/sdk/abi"
)

// The rules that the model checks. soak_test.go breaks each in the provider, and looks for its name in the failure.
const (
	ruleDrain    = "no Node's machine is deleted but under the drain that ordered it"
	ruleStranded = "no drained Node is left stranded"
	ruleStall    = "CA's loop never stalls"
	ruleEvidence = "no machine that Motley has no evidence for is deleted"
	ruleMaximum  = "no create starts past the maximum"
	ruleListed   = "no unlisted group is named"
	ruleJoined   = "no joined machine carries a create error"
	ruleDoubled  = "no more is ordered than was asked for"
	rulePaused   = "no change starts under a pause"
	ruleCap      = "nothing is bought past the cap"
	ruleReplace  = "a Node is replaced only in order"
	ruleAgree    = "the cloud and Motley agree in the end"
)

// breachLocked is for a plugin's goroutine. The next check fails the test.
func (m *model) breachLocked(rule, format string, args ...any) {
	if m.breach == "" {
		m.breach = fmt.Sprintf("broken rule: %s: %s\nthe steps:\n%s", rule, fmt.Sprintf(format, args...), strings.Join(m.story, "\n"))
	}
}

func (m *model) broken(rule, format string, args ...any) {
	problems := m.ca.replica().Report().Problems
	m.with(func() { m.breachLocked(rule, format, args...) })
	m.t.Fatalf("%s\nthe problems: %v\nthe ledger: %.1500s", m.breach, problems, m.ledger.text())
}

func (m *model) checkDeleteLocked(r *replica, id string, t *truth) {
	object, hasNode := m.api.get(t.node.Name)
	connection, ordered := t.ordered[object.Drain()]
	switch {
	case t.stranger:
		m.breachLocked(ruleEvidence, "%s is another cluster's", id)
	case !hasNode || t.stopped:
	case !m.watched && !r.shown[object.Name]:
		// Without an API server, Motley cannot know of a Node before CA asks about it.
	case object.Drain().Replacing():
		m.checkDrainedLocked(id, object)
	case !ordered || object.Taint == "" || object.Ignored:
		m.breachLocked(ruleDrain, "%s has the Node %+v", id, object)
	case !m.watched && connection != m.ca.connection:
		m.breachLocked(ruleDrain, "the CA that drained %s has gone", id)
	}
}

func (m *model) checkCreateLocked(p plugin, req abi.CreateRequest) {
	counted := map[string]bool{req.Name: true}
	for name, group := range p.replica.creating {
		counted[name] = counted[name] || group == req.Group
	}
	exists := false
	p.with(func() {
		for _, machine := range p.in(req.Group) {
			exists = exists || machine.Name == req.Name
			counted[machine.Name] = counted[machine.Name] || m.mustCount(p.replica, m.truthOf(machine.Name))
		}
	})
	maps.DeleteFunc(counted, func(_ string, counts bool) bool { return !counts })
	if most := p.replica.maximums[req.Group]; !exists && len(counted) > most {
		m.breachLocked(ruleMaximum, "%s may have %d, and would have %q", req.Group, most, slices.Sorted(maps.Keys(counted)))
	}
}

// mustCount reports whether the replica can know of a machine: from every listing of its time in charge, or from the ledger and the Nodes.
func (m *model) mustCount(r *replica, t *truth) bool {
	switch {
	case t.stopped:
		return false
	case !t.visibleSince.IsZero() && t.visibleSince.Before(r.inChargeSince):
		return true
	case t.forgotten:
		return false
	default:
		return (t.proven && m.watched) || (!t.everJoined && time.Since(t.orderedAt) < provisionTime)
	}
}

func (m *model) check() {
	var breach string
	m.with(func() { breach = m.breach })
	if breach != "" {
		m.t.Fatal(breach)
	}
	m.checkReads(m.ca.replica())
	ordered, asked := 0, 0
	for _, c := range m.clouds {
		c.with(func() { ordered += c.ordered })
	}
	m.with(func() { asked = m.increases })
	if ordered > asked {
		m.broken(ruleDoubled, "%d ordered, %d asked for", ordered, asked)
	}
}

// checkReads holds the answers to what CA needs: whatever a target counts is an instance, and is answered with that group.
func (m *model) checkReads(r *replica) {
	listed, holder := map[string]bool{}, map[string]string{}
	for _, g := range r.NodeGroups() {
		listed[g.ID], r.heard[g.ID] = true, true
		if g.MinSize > g.MaxSize || g.MinSize < 0 {
			m.broken(ruleStall, "%+v is no range of sizes", g)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.heard)) {
		m.checkGroup(r, id, holder)
	}
	for _, id := range m.ca.known[max(len(m.ca.known)-40, 0):] {
		g, ok := r.NodeGroupForNode(m.t.Context(), fake(id))
		if ok && !listed[g.ID] {
			m.broken(ruleListed, "the fake node %s is in %q", id, g.ID)
		}
		if holder[id] != "" && g.ID != holder[id] {
			m.broken(ruleStall, "the fake node %s is in %q, but its instance in %q", id, g.ID, holder[id])
		}
	}
	for _, n := range m.nodes() {
		if !r.shown[n.Name] {
			continue
		}
		g, ok := r.NodeGroupForNode(m.t.Context(), n)
		if ok && !listed[g.ID] {
			m.broken(ruleListed, "the node %s is in %q", n.Name, g.ID)
		}
		if n.ProviderID != "" && g.ID != holder[n.ProviderID] {
			m.broken(ruleStall, "the node %s is in %q, but its instance in %q", n.ProviderID, g.ID, holder[n.ProviderID])
		}
	}
}

func (m *model) checkGroup(r *replica, id string, holder map[string]string) {
	target, sizeErr := r.TargetSize(id)
	instances, listErr := r.Instances(id)
	_, templateErr := r.TemplateNode(id)
	_, optionsErr := r.Options(id, Defaults{ProvisionTime: provisionTime})
	if err := cmp.Or(sizeErr, listErr, templateErr, optionsErr); err != nil {
		m.broken(ruleStall, "a read fails: %v", err)
	}
	for _, in := range instances {
		if holder[in.ID] != "" {
			m.broken(ruleStall, "%s is listed twice", in.ID)
		}
		holder[in.ID] = id
		if in.State != abi.Deleting {
			target--
		}
		if !slices.Contains(m.ca.known, in.ID) {
			m.ca.known = append(m.ca.known, in.ID)
		}
		if in.Error != nil && slices.ContainsFunc(m.nodes(), func(n abi.Node) bool { return n.ProviderID == in.ID && r.shown[n.Name] }) {
			m.broken(ruleJoined, "%s has %v", in.ID, in.Error.Kind)
		}
	}
	if target != 0 {
		m.broken(ruleStall, "the target of %s is off by %d", id, target)
	}
}

// settle ends the trouble, and then expects each group to list exactly the cloud's machines, and no taint to be left.
func (m *model) settle() {
	if m.oneIn(2) {
		m.tell("the machines of drained Nodes are protected from now on")
		m.with(func() { m.protecting = true })
		m.ca.drain()
		m.ca.drain()
	}
	m.tell("all is well again")
	m.resumeAll()
	m.with(func() {
		for _, c := range m.clouds {
			c.lie = honest
		}
	})
	m.api.with(func() { m.api.away = false })
	m.calm()
	m.ca.endHungOnes()
	m.ca.abandonDrains()
	for _, c := range m.clouds {
		// A reload can be refused while the inventory is stale.
		for m.load(m.ca.replica(), c) != nil {
			m.ca.loop()
		}
	}
	m.stopReplacing()
	for range 20 * time.Minute / scanInterval {
		m.ca.loop()
	}
	m.checkReplacementsEnded()
	for _, n := range m.nodes() {
		if m.watched && m.api.tainted(n.Name) && m.wasOrdered(n) {
			m.broken(ruleStranded, "%s still has its taint", n.Name)
		}
	}
	for _, c := range m.clouds {
		for _, g := range c.groups {
			m.checkAgreement(c, g.Name)
		}
	}
}

// wasOrdered reports whether CA asked to delete the Node under its present drain, and the cloud has not begun to.
func (m *model) wasOrdered(n abi.Node) bool {
	object, _ := m.api.get(n.Name)
	return slices.ContainsFunc(slices.Collect(maps.Values(m.truths)), func(t *truth) bool { return t.ordered[object.Drain()] != nil && !t.stopped })
}

func (m *model) checkAgreement(c *liar, group string) {
	var want, got []string
	for _, machine := range c.in(group) {
		t, id := m.truthOf(machine.Name), machine.ID
		if t.node.Name == machine.Name {
			id = cmp.Or(t.node.ProviderID, id)
		}
		want = append(want, id)
		if t.stopped && !slices.ContainsFunc(m.ca.replica().Report().Problems, func(p diagnose.Problem) bool {
			return strings.Contains(p.Cause, "deleting for over") || p.Topic == "machine kept"
		}) {
			m.broken(ruleAgree, "%s is half deleted, and status does not say so", machine.ID)
		}
		if t.stopped && !t.forgotten && !t.everHidden && !t.refused {
			m.broken(ruleAgree, "%s is still half deleted", machine.ID)
		}
	}
	instances, _ := m.ca.replica().Instances(group) // check has seen that this does not fail.
	kept := m.ca.replica().Report().Kept
	for _, in := range instances {
		// The cloud of the model launches nothing by itself.
		owed := strings.HasPrefix(in.ID, backend.PlaceholderScheme) && c.group(group).Size != nil
		// An ordered machine that was never listed cannot be known to be gone while some Node could be it.
		doubted := c.find(in.ID) == nil && slices.ContainsFunc(kept, func(k diagnose.KeptMachine) bool { return k.ID == in.ID }) &&
			slices.ContainsFunc(m.nodes(), func(n abi.Node) bool { return strings.HasPrefix(n.Name, "other-") })
		if !owed && !doubted {
			got = append(got, in.ID)
		}
	}
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		m.broken(ruleAgree, "%s lists %q, the cloud has %q", group, got, want)
	}
}
