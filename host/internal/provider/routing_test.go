package provider

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

func claimAll(abi.Node) (abi.Claim, error) { return abi.Claim{Claimed: true}, nil }

func TestRouting(t *testing.T) {
	workers, pinned := bounds("w", 0, 5), bounds("w", 5, 5)

	inBubble(t, "plugins are asked by order, then by name, and only about their prefixes", func(r *rig) {
		late, tieB, tieA, other := newCloud("aaa"), newCloud("b"), newCloud("a"), newCloud("other")
		for _, c := range []*cloud{late, tieB, tieA} {
			c.claim = claimAll
			rev := c.revision()
			rev.Prefixes = nil
			if c == late {
				rev.Order = 101
			}
			r.install(rev)
		}
		first := other.revision()
		first.Order = 1
		r.install(first)
		equal(r, "owner", r.route(abi.Node{ProviderID: "x://1"}).Plugin, "a")
		equal(r, "claims put to the others", late.count("claim")+tieB.count("claim")+other.count("claim"), 0)
	})

	inBubble(t, "every node ends in one state", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		c.claim = func(n abi.Node) (abi.Claim, error) {
			if n.ProviderID == "c://bad" {
				return abi.Claim{}, errTrap
			}
			return abi.Claim{Claimed: true}, nil
		}
		m := c.add("w")
		r.start([]*cloud{c})
		for n, want := range map[*abi.Node]diagnose.State{
			new(m.node()): diagnose.Managed, {ProviderID: "c://99"}: diagnose.Fixed, {ProviderID: "c://bad"}: diagnose.Quarantined, {ProviderID: "z://1"}: diagnose.Unmanaged, {Name: "new"}: diagnose.Unmanaged,
			{ProviderID: "c://98", Annotations: map[string]string{guard.IgnoreKey: "True"}}: diagnose.Unmanaged,
		} {
			route := r.route(*n)
			equal(r, "state of "+n.ProviderID, route.State, want)
			equal(r, "has a reason", route.Reason != "", true)
		}
	})

	inBubble(t, "an answer is remembered until the node or the revision changes", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		r.loopFor(5 * time.Minute)
		equal(r, "claims", c.count("claim"), 1)
		r.nodes[0] = labelled(n, "a", "b")
		r.loopFor(time.Minute)
		equal(r, "claims after a new label", c.count("claim"), 2)
		r.install(c.revision())
		r.loopFor(time.Minute)
		equal(r, "claims after a reload, the trial's included", c.count("claim"), 3)
	})

	inBubble(t, "a node that CA stops asking about is forgotten", func(r *rig) {
		r.start(nil, abi.Node{Name: "a"}, abi.Node{Name: "b"})
		r.nodes = r.nodes[:1]
		r.loopFor(2 * time.Minute)
		equal(r, "routes", len(r.Routes()), 1)
	})

	inBubble(t, "a quarantined node is pinned, kept from later plugins, and retried with back-off", func(r *rig) {
		c, later := newCloud("c", pool("w", 0, 5)), newCloud("later")
		c.claim, later.claim = func(abi.Node) (abi.Claim, error) { return abi.Claim{}, errTrap }, claimAll
		rev := later.revision()
		rev.Prefixes = nil
		r.install(rev)
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		r.hears(n, pinned)
		r.refuses(r.delete("w", n), "quarantined")
		r.loop()
		logged := r.logged()
		r.loopFor(5 * time.Minute)
		equal(r, "claims, after 0, 10, 30, 70, 150 and 310 seconds", c.count("claim"), 6)
		equal(r, "claims put to the later plugin", later.count("claim"), 0)
		equal(r, "lines logged by retries", r.logged(), logged)
		r.reports("boom", n.Name)

		c.with(func() { c.claim = nil })
		r.loopFor(longestQuarantine)
		r.hears(n, workers)
	})

	inBubble(t, "a node that keeps changing does not escape its back-off", func(r *rig) {
		c := newCloud("c")
		c.claim = func(abi.Node) (abi.Claim, error) { return abi.Claim{}, errTrap }
		r.start([]*cloud{c})
		for i := range 30 {
			r.nodes = []abi.Node{labelled(abi.Node{ProviderID: "c://1"}, "beat", fmt.Sprint(i))}
			r.loop()
		}
		equal(r, "at most six claims", c.count("claim") <= 6, true)
	})

	inBubble(t, "a listed node that is ignored, must stay, or is another plugin's, is pinned", func(r *rig) {
		c, thief := newCloud("c", pool("w", 0, 5)), newCloud("a")
		ignored, stolen, stays, free := labelled(c.add("w").node(), guard.IgnoreKey, "true"), c.add("w").node(), c.add("w").node(), c.add("w").node()
		c.claim = func(n abi.Node) (abi.Claim, error) {
			return abi.Claim{Claimed: true, Pinned: n.Name == stays.Name}, nil
		}
		thief.claim = func(n abi.Node) (abi.Claim, error) { return abi.Claim{Claimed: n.Name == stolen.Name}, nil }
		rev := thief.revision()
		rev.Prefixes = nil
		r.install(rev)
		r.start([]*cloud{c}, ignored, stolen, stays, free)
		for _, n := range []abi.Node{ignored, stolen, stays} {
			r.hears(n, pinned)
			r.refuses(r.delete("w", n), "pinned")
		}
		r.hears(free, workers)
		r.hasGroups(workers)
		equal(r, "deletes", c.count("delete"), 0)
	})

	inBubble(t, "an instance is listed in its Node's spelling", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		c.claim = func(abi.Node) (abi.Claim, error) { return abi.Claim{Claimed: true, Instance: m.ID}, nil }
		n := abi.Node{Name: "n", ProviderID: "c:///zone/1"}
		r.start([]*cloud{c}, n)
		r.hears(n, workers)
		r.lists("w", "c:///zone/1 running")

		// Its claim is not forgotten while the plugin cannot be heard.
		r.hears(labelled(n, guard.IgnoreKey, "true"), pinned)
		r.lists("w", "c:///zone/1 running")
	})

	inBubble(t, "a machine that joins under a foreign ID is pinned, reported and not deleted", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		n := abi.Node{Name: m.Name + ".example.org", ProviderID: "k3s://" + m.Name}
		r.start([]*cloud{c}, n)
		r.hears(n, pinned)
		r.lists("w", n.ProviderID+" running")
		r.reports("foreign provider ID", "k3s://")
		r.refuses(r.delete("w", fake(m.ID)), "a Node of this cluster")
		r.refuses(r.delete("w", fake(n.ProviderID)), "a Node of this cluster")
		r.refuses(r.delete("w", n), "pinned")
	})

	inBubble(t, "a foreign ID is reported only late while the listing has the machine as creating", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		m.State = abi.Creating
		r.start([]*cloud{c}, abi.Node{Name: m.Name, ProviderID: "k3s://" + m.Name})
		r.hears(r.nodes[0], pinned)
		equal(r, "reported at once", r.hasProblem("foreign provider ID"), false)
		r.loopFor(3 * time.Minute)
		r.reports("foreign provider ID")
	})

	inBubble(t, "a Node without a provider ID protects its machine until it has one", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		r.start([]*cloud{c}, abi.Node{Name: m.Name})
		r.hears(r.nodes[0], pinned)
		r.lists("w", "c://1 running")
		r.refuses(r.delete("w", fake(m.ID)), "a Node of this cluster")
		r.hears(m.node(), workers)
	})

	inBubble(t, "a namesake is not taken for a machine that has its own Node", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		namesake := abi.Node{Name: m.Name + ".other", ProviderID: "robot://1"}
		r.start([]*cloud{c}, namesake, m.node())
		r.hears(namesake, none)
		r.hears(m.node(), workers)
		r.lists("w", "c://1 running")
	})

	inBubble(t, "a stale Node cannot get a live one's machine deleted", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		live := c.add("w").node()
		stale := abi.Node{Name: "old-name", ProviderID: live.ProviderID}
		r.start([]*cloud{c}, live, stale)
		r.hears(stale, pinned)
		r.refuses(r.delete("w", stale), "another Node")
	})

	inBubble(t, "synthetic nodes never reach claim, and teach nothing", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		upcoming := abi.Node{Name: "template-node-for-w-1", ProviderID: m.ID}
		r.start([]*cloud{c}, fake(m.ID), fake("c://404"), upcoming)
		r.hears(fake(m.ID), workers)
		r.hears(fake("c://404"), none)
		r.refuses(r.delete("w", upcoming), "a copy")
		equal(r, "claims", c.count("claim"), 0)
		equal(r, "routes", len(r.Routes()), 0)
	})

	inBubble(t, "claims get two seconds a loop, and a slow plugin starves no other", func(r *rig) {
		slow, quick := newCloud("slow"), newCloud("quick", pool("w", 0, 5))
		slow.claim = func(abi.Node) (abi.Claim, error) {
			time.Sleep(900 * time.Millisecond)
			return abi.Claim{Claimed: true}, nil
		}
		n := quick.add("w").node()
		r.start([]*cloud{slow, quick})
		started := time.Now()
		for i := range 100 {
			r.nodes = append(r.nodes, abi.Node{Name: fmt.Sprint(i), ProviderID: fmt.Sprint("slow://", i)})
			r.hears(r.nodes[i], none)
		}
		r.hears(n, pinned)
		equal(r, "time spent", time.Since(started), claimBudget)
		r.nodes = append(r.nodes, n)
		r.loop()
		r.hears(n, workers)
		r.loopFor(2 * time.Minute)
		equal(r, "fixed nodes", r.Report().Nodes[diagnose.Fixed], 100)
	})

	inBubble(t, "plugins that share a module own what each lists", func(r *rig) {
		first, second := newCloud("c", pool("w", 0, 5)), newCloud("c", pool("v", 0, 5))
		second.nextID = 100
		rev := second.revision()
		rev.Name = "c2"
		r.install(rev)
		n := second.add("v").node()
		r.start([]*cloud{first}, n)
		r.relist()
		r.hears(n, bounds("v", 0, 5))
		equal(r, "owner", r.route(n).Plugin, "c2")
		r.must(r.delete("v", n))
		equal(r, "deletes in the first and second", [2]int{first.count("delete"), second.count("delete")}, [2]int{0, 1})
	})

	inBubble(t, "a machine that two plugins list counts only for its Node's owner", func(r *rig) {
		lister, owner := newCloud("a", pool("v", 0, 5)), newCloud("c", pool("w", 0, 5))
		m := owner.add("w")
		lister.add("v").ProviderID = m.ID
		r.start([]*cloud{lister, owner}, m.node())
		r.hears(m.node(), workers)
		r.lists("w", "c://1 running")
		r.lists("v")
		r.reports("also listed in group w")
	})

	inBubble(t, "a fault on many nodes is summed up", func(r *rig) {
		c := newCloud("c")
		c.claim = func(abi.Node) (abi.Claim, error) { return abi.Claim{}, errTrap }
		for i := range 500 {
			r.nodes = append(r.nodes, abi.Node{Name: fmt.Sprint(i), ProviderID: fmt.Sprint("c://", i)})
		}
		r.start([]*cloud{c}, r.nodes...)
		r.loop()
		r.reports("480 more")
		r.reports("500 of 500 nodes", "--max-total-unready-percentage")
		equal(r, "lines logged", strings.Count(r.logged(), "quarantined\""), maxAlike+1)
	})
}
