package provider

import (
	"errors"
	"fmt"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/replacer"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/sdk/abi"
)

// From firstReplacingSeed on, an operator also has Nodes replaced, and in every other seed overflow comes back.
const firstReplacingSeed = 2 * firstLimitedSeed

// replacing is zero for the other seeds.
type replacing struct {
	pods     *pods
	overflow replacer.Overflow
	requests []requests.Request
	// emptied counts the deletions that followed a drain of Motley's own. The model's mutex guards it.
	emptied int
}

func (m *model) setReplacing(seed uint64) {
	if seed < firstReplacingSeed || !m.watched {
		return
	}
	m.pods = newPods(m.api)
	if seed%2 == 0 {
		m.overflow = replacer.Overflow{Rules: []replacer.Rule{{Preferred: "a", Fallbacks: []string{"b", "s"}}}, Delay: time.Minute}
	}
}

// drainerOf is the API server as one replica reaches it.
type drainerOf struct {
	*model
	replica *replica
}

func (d drainerOf) observe(call string, move replacer.Move) {
	d.with(func() {
		d.tellLocked("%s %+v, onto %q", call, move.Drain, move.Onto)
		switch {
		case call == "check" && move.Onto == "":
			d.increases += 3 // A replacement may begin, and give its order again after a failover.
		case call == "check":
		case call == "evict" && move.Onto == "" && !move.DrainFirst:
			d.breachLocked(ruleReplace, "%s is drained with no new Node", move.Drain.Node)
		case d.replica != d.ca.replica():
			d.breachLocked(ruleReplace, "a replica that no CA calls drains %s", move.Drain.Node)
		default:
			d.checkPausesLocked(d.replica, d.groupOfNodeLocked(move.Drain.Node), guard.Down, "a drain")
		}
	})
}

func (m *model) groupOfNodeLocked(name string) (group string) {
	for _, c := range m.clouds {
		c.with(func() {
			for _, machine := range c.machines {
				if m.truthOf(machine.Name).node.Name == name {
					group = machine.group
				}
			}
		})
	}
	return group
}

func (m *model) configureReplacing(config *Config, r *replica) {
	if m.pods != nil {
		config.Drainer, config.Overflow = observed{m.pods, drainerOf{m, r}.observe}, m.overflow
	}
}

// replace now and then asks for a replacement, cancels or hinders one, or lets one get on.
func (m *model) replace() {
	if m.pods == nil || !m.oneIn(6) {
		return
	}
	n, _ := pick(m, m.nodes())
	switch roll := m.random.IntN(20); {
	case roll < 7:
		req := requests.Request{Action: requests.Replace, At: time.Now(), ID: fmt.Sprint("r", len(m.requests)), Nodes: []string{n.Name}}
		req.Options.DrainFirst = m.oneIn(2)
		m.requests = append(m.requests, req)
		m.tell("replace %s: %+v", n.Name, req.Options)
	case roll < 8:
		if req, ok := pick(m, m.requests); ok {
			req.Action = requests.CancelReplace
			m.requests = append(m.requests, req)
			m.tell("cancel the replacement of %s", req.Nodes)
		}
	case roll < 9:
		m.tell("the pod of %s cannot be evicted", n.Name)
		m.pods.with(func() { m.pods.stuck[n.Name] = errors.New("a budget forbids it") })
	case roll < 12:
		m.interfere(roll == 9)
	default:
		m.getOn()
	}
	m.grantRequests()
}

func (m *model) grantRequests() {
	for _, r := range m.replicas {
		for _, req := range m.requests {
			r.Grant(req)
		}
	}
}

// interfere lifts Motley's taint by hand, or has CA ask for a Node that it began to drain at the same moment as Motley.
func (m *model) interfere(lift bool) {
	for _, n := range m.nodes() {
		object, _ := m.api.get(n.Name)
		g, inGroup := m.ca.replica().NodeGroupForNode(m.t.Context(), n)
		switch {
		case !object.Drain().Replacing():
		case lift:
			m.tell("someone lifts Motley's taint from %s", n.Name)
			m.api.edit(n.Name, func(n *guard.Node) { n.Taint = "" })
		case inGroup:
			_ = m.ca.delete(g.ID, n) // Either answer is fine, if the rules hold.
		}
	}
}

// getOn is a few loops in which every call works, and machines launch and join. Without it, trouble would end nearly every replacement early.
func (m *model) getOn() {
	if m.oneIn(2) {
		m.resumeAll()
	}
	m.calm()
	for range 1 + m.random.IntN(6) {
		m.grantRequests()
		m.ca.loop()
		if m.oneIn(3) {
			m.interfere(false)
		}
		for _, c := range m.clouds {
			m.with(func() { c.with(func() { m.bringUpLocked(c) }) })
		}
	}
	m.with(func() { m.steady = false })
}

func (m *model) bringUpLocked(c *liar) {
	for _, g := range c.groups {
		if g.Size != nil && *g.Size > len(c.in(g.Name)) {
			m.tellLocked("the cloud launches %s", c.make(g.Name, "").ID)
		}
		for _, machine := range c.in(g.Name) {
			if t := m.truthOf(machine.Name); !t.everJoined && !t.stopped {
				machine.State, t.node, t.everJoined = abi.Running, machine.node(), true
				m.api.add(t.node)
				m.tellLocked("%s joins as %s", machine.ID, t.node.Name)
			}
		}
	}
}

func (m *model) checkDrainedLocked(id string, object guard.Node) {
	m.emptied++
	if !m.pods.empty(object.Drain()) || object.Ignored {
		m.breachLocked(ruleReplace, "%s is deleted, and its Node %+v has a pod", id, object)
	}
}

// stopReplacing lets no further drain begin. It adds to the quiet time, since two steps may have to time out in turn.
func (m *model) stopReplacing() {
	if m.pods == nil {
		return
	}
	m.pods.with(func() { m.pods.refusals[""] = errors.New("the story is over") })
	for range 20 * time.Minute / scanInterval {
		m.ca.loop()
	}
}

func (m *model) checkReplacementsEnded() {
	for _, x := range m.ca.replica().Report().Replacements {
		// A cloud that never finishes a deletion is waited for longer than the model runs.
		if x.Step.UnderWay() && x.Step != ledger.Deleting && !m.ledgerDown {
			m.broken(ruleStranded, "%+v has not ended", x)
		}
	}
	for name, t := range m.truths {
		if object, _ := m.api.get(t.node.Name); object.Drain().Replacing() && !t.stopped && !m.ledgerDown {
			m.broken(ruleStranded, "%s still has Motley's taint", name)
		}
	}
}
