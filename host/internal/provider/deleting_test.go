package provider

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/sdk/abi"
)

// drainedDuringAnOutage returns a node whose deletion is acknowledged and being retried, and what ends the outage.
func drainedDuringAnOutage(r *rig) (*cloud, abi.Node, func()) {
	c := newCloud("c", pool("w", 0, 5))
	n := c.add("w").node()
	r.start([]*cloud{c}, n)
	mend := c.failing("delete", abi.Transient)
	r.must(r.drain(n))
	return c, n, mend
}

func TestDeletionUnderADrain(t *testing.T) {
	inCluster(t, "a Node without the taint stays", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		r.refuses(r.delete("w", n), "does not have the taint")
		r.deleted(c)
		r.announced(journal.DeletionRefused, guard.UnderDrain)
	})

	for name, change := range map[string]func(*rig, abi.Node){
		"the taint is lifted":     func(r *rig, n abi.Node) { r.api.untaint(n.Name) },
		"another drain begins":    func(r *rig, n abi.Node) { r.api.taint(n.Name) },
		"the Node registers anew": func(r *rig, n abi.Node) { r.api.add(n) },
	} {
		inCluster(t, "it is called off when "+name, func(r *rig) {
			c, n, mend := drainedDuringAnOutage(r)
			change(r, n)
			before, _ := r.api.get(n.Name)
			mend()
			r.loopFor(time.Minute)
			r.deleted(c)
			r.lists("w", "c://1 running")
			r.reports("deletion called off", n.Name)
			r.announced(journal.DeletionEnded, guard.UnderDrain)
			after, _ := r.api.get(n.Name)
			equal(r, "the Node", after, before)
		})
	}

	inCluster(t, "it waits while no CA is connected, and a successor resumes it", func(r *rig) {
		c, _, mend := drainedDuringAnOutage(r)
		r.redial()
		mend()
		time.Sleep(time.Minute)
		r.deleted(c)
		r.restart(c)
		r.loop()
		r.deleted(c, "c://1")
	})

	inCluster(t, "it waits while the API server is away", func(r *rig) {
		c, _, mend := drainedDuringAnOutage(r)
		r.api.with(func() { r.api.away = true })
		mend()
		r.loopFor(time.Minute)
		r.deleted(c)
		r.reports("cannot watch the Nodes")
		r.api.with(func() { r.api.away = false })
		r.loopFor(time.Minute)
		r.deleted(c, "c://1")
	})

	inBubble(t, "without an API server it ends with the connection", func(r *rig) {
		c, _, mend := drainedDuringAnOutage(r)
		r.redial()
		mend()
		r.loopFor(time.Minute)
		r.deleted(c)
		r.lists("w", "c://1 running")
	})

	for name, giveUp := range map[string]func(*rig, *cloud){
		"the cloud refuses":       func(_ *rig, c *cloud) { c.failing("delete", abi.Unauthorized) },
		"the plugin is removed":   func(r *rig, _ *cloud) { r.Remove("c") },
		"the cloud only pretends": func(_ *rig, c *cloud) { c.intercept("delete", func(func() error) error { return nil }) },
	} {
		inCluster(t, "Motley lifts the taint when "+name, func(r *rig) {
			c, n, _ := drainedDuringAnOutage(r)
			giveUp(r, c)
			r.loopFor(5 * time.Minute)
			equal(r, "tainted", r.api.tainted(n.Name), false)
		})
	}

	inCluster(t, "a deletion is called off if its Node is gone, and a new one could be the machine under another name", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		mend := c.failing(abi.ExportDelete, abi.Transient)
		r.api.taint(n.Name)
		r.must(r.delete("w", n))
		r.loop()
		r.leave(n)
		r.join(abi.Node{Name: "renamed", ProviderID: "k3s://renamed"})
		mend()
		r.relist()
		equal(r, "deleted", len(c.deleted), 0)
		r.announced(journal.DeletionEnded, guard.UnderDrain)
	})
	inCluster(t, "a taint that a lost ledger leaves behind is lifted, after the time that a drain takes", func(r *rig) {
		c, n, _ := drainedDuringAnOutage(r)
		foreign := abi.Node{Name: "another autoscaler's", ProviderID: "z://1"}
		r.join(foreign)
		r.api.taint(foreign.Name)
		r.loseLedger(c)
		r.loopFor(14 * time.Minute)
		equal(r, "tainted", r.api.tainted(n.Name), true)
		r.loopFor(2 * time.Minute)
		equal(r, "tainted, and the other", [2]bool{r.api.tainted(n.Name), r.api.tainted(foreign.Name)}, [2]bool{false, true})
	})

	inCluster(t, "so is that of a Node that outlives its machine's deletion, also after a restart", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		r.must(r.drain(n))
		r.relist()
		r.restart(c)
		r.loopFor(11 * time.Minute)
		equal(r, "tainted", r.api.tainted(n.Name), false)
	})

	inCluster(t, "a delete is not repeated for a machine that has left the listing", func(r *rig) {
		c, n, _ := drainedDuringAnOutage(r)
		c.with(func() { c.drop(n.ProviderID) })
		r.relist()
		calls := c.count("delete")
		r.loopFor(3 * time.Minute)
		equal(r, "further deletes", c.count("delete")-calls, 0)
		equal(r, "its Node, which stays Ready, is tainted", r.api.tainted(n.Name), false)
	})

	inCluster(t, "a listing that called the machine deleting all along does not show that the cloud has begun", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		m.State = abi.Deleting
		r.start([]*cloud{c}, m.node())
		mend := c.failing("delete", abi.Transient)
		r.must(r.drain(m.node()))
		r.api.untaint(m.Name)
		mend()
		r.loopFor(time.Minute)
		r.deleted(c)
	})

	inCluster(t, "an ID that is given out again is not deleted again", func(r *rig) {
		c, n, mend := drainedDuringAnOutage(r)
		c.with(func() { c.machines[0].Name = "successor" })
		r.leave(n)
		r.relist()
		mend()
		r.relist()
		r.deleted(c)
	})
}

func TestSlowDeletion(t *testing.T) {
	for name, firstAnswer := range map[string]error{
		"not done yet": &abi.Error{Kind: abi.InProgress, Message: "stopping"}, "a transient error": &abi.Error{Kind: abi.Transient}, "done": nil,
	} {
		for _, run := range []func(*testing.T, string, func(*rig)){inBubble, inCluster} {
			run(t, "it is finished after a restart, where the first step answered "+name, func(r *rig) {
				c := newCloud("c", pool("w", 0, 5))
				n := c.add("w").node()
				r.start([]*cloud{c}, n)
				mend := c.intercept("delete", func(func() error) error {
					c.with(func() { c.machines[0].State = abi.Deleting })
					return firstAnswer
				})
				r.must(r.drain(n))
				r.restart(c)
				if r.api != nil {
					r.api.untaint(n.Name) // CA has restarted too.
				}
				mend()
				r.loopFor(time.Minute)
				r.deleted(c, "c://1")
			})
		}
	}

	inCluster(t, "one that lingers is reported, and is never given up", func(r *rig) {
		c, _, _ := drainedDuringAnOutage(r)
		c.with(func() { c.machines[0].State = abi.Deleting })
		r.relist()
		mend := c.failing("delete", abi.Unauthorized)
		r.loopFor(6 * time.Minute)
		r.reports("deleting for over five minutes")
		mend()
		r.loopFor(6 * time.Minute)
		r.deleted(c, "c://1")
	})

	inCluster(t, "one that the cloud began, though it answered with an error, is finished once the Node is down", func(r *rig) {
		c, n, _ := drainedDuringAnOutage(r)
		mend := c.failing("delete", abi.Unauthorized)
		r.loopFor(time.Minute)
		c.with(func() { c.machines[0].State = abi.Deleting })
		mend()
		r.relist()
		r.deleted(c)
		r.api.edit(n.Name, func(n *guard.Node) { n.Ready = false })
		r.loop()
		r.deleted(c, "c://1")
	})

	inCluster(t, "a deletion that is never done is reported", func(r *rig) {
		c, _, _ := drainedDuringAnOutage(r)
		c.failing("delete", abi.InProgress)
		r.loopFor(6 * time.Minute)
		r.reports("warning", "deleting for over five minutes")
	})

	inCluster(t, "without a record, it takes a second delete or a release", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		drained, nodeless := c.add("w"), c.add("w")
		drained.State, nodeless.State = abi.Deleting, abi.Deleting
		r.start([]*cloud{c}, drained.node())
		r.loopFor(6 * time.Minute)
		r.deleted(c)
		r.reports("deleting for over five minutes", "motley release w "+nodeless.Name)
		r.must(r.drain(drained.node()))
		r.release(nodeless.ID)
		r.deleted(c, drained.ID, nodeless.ID)
	})
}

func TestDeletionWithoutANode(t *testing.T) {
	controlPlane := abi.Node{Name: "control-plane", ProviderID: "k3s://control-plane"}
	for _, run := range []func(*testing.T, string, func(*rig)){inBubble, inCluster} {
		run(t, "a server that never joins is deleted, also across a restart", func(r *rig) {
			c := newCloud("c", pool("w", 0, 5))
			r.start([]*cloud{c}, controlPlane)
			m := r.order(c)
			r.restart(c)
			r.loopFor(time.Minute)
			r.must(r.delete("w", fake(m.ID)))
			r.deleted(c, m.ID)
		})

		run(t, "it is kept while a younger Node could be it, also one that came while Motley was down", func(r *rig) {
			c := newCloud("c", pool("w", 0, 5))
			r.start([]*cloud{c}, controlPlane)
			m, n := r.order(c), abi.Node{Name: "ip-10-0-0-1", ProviderID: "k3s://ip-10-0-0-1"}
			r.Close()
			r.join(n)
			r.restart(c)
			r.loopFor(time.Minute)
			r.refuses(r.delete("w", fake(m.ID)), "the Node ip-10-0-0-1 could be this machine")
			r.lists("w", "c://1 deleting")
			r.leave(n)
			r.loopFor(time.Minute)
			r.lists("w", "c://1 running")
			r.must(r.delete("w", fake(m.ID)))
		})

		run(t, "a machine whose Node was deleted goes", func(r *rig) {
			c := newCloud("c", pool("w", 0, 5))
			n := c.add("w").node()
			r.start([]*cloud{c}, n)
			r.leave(n)
			r.loopFor(2 * time.Minute)
			r.restart(c)
			r.loop()
			r.must(r.delete("w", fake(n.ProviderID)))
			r.deleted(c, "c://1")
		})

		run(t, "a launch that never joins goes, also one from while Motley was down", func(r *rig) {
			c := newCloud("c", sizedPool("w", 9))
			r.start([]*cloud{c}, c.add("w").node(), controlPlane)
			r.must(r.IncreaseSize("w", 2))
			seen := c.add("w")
			r.relist()
			unseen := c.add("w")
			r.restart(c)
			r.loopFor(time.Minute)
			r.must(r.delete("w", fake(seen.ID), fake(unseen.ID)))
			r.deleted(c, seen.ID, unseen.ID)
		})
	}

	inCluster(t, "a younger Node that another plugin claims, or that is another machine, holds nothing up", func(r *rig) {
		c, other := newCloud("c", pool("w", 0, 5)), newCloud("other")
		r.start([]*cloud{c, other})
		m, sibling := r.order(c), r.order(c)
		r.join(sibling.node(), abi.Node{Name: "dedicated", ProviderID: "other://1"})
		r.loop()
		r.must(r.delete("w", fake(m.ID)))
	})

	inCluster(t, "one without evidence is kept, counts against the maximum, and goes when released", func(r *rig) {
		c := newCloud("c", pool("w", 0, 2))
		r.start([]*cloud{c})
		m := r.order(c)
		r.loseLedger(c)
		r.loop()
		r.refuses(r.delete("w", fake(m.ID)), "no record")
		r.lists("w", "c://1 deleting")
		r.hasGroups(bounds("w", 0, 1))
		r.refuses(r.IncreaseSize("w", 2), "maximum")
		r.announced(journal.MachineKept, guard.OnEvidence)
		r.restart(c)
		r.loop()
		r.reports("kept", "`motley release w "+m.Name+" --namespace ns`")
		equal(r, "a request about another time", r.Grant(requests.Request{Action: requests.Release, Group: "w", Machine: m.ID, Since: time.Now()}), false)
		r.release(m.ID)
		r.deleted(c, m.ID)
	})

	inCluster(t, "a kept machine that joins is an ordinary one", func(r *rig) {
		c := newCloud("c", pool("w", 0, 2))
		m := c.add("w")
		r.start([]*cloud{c})
		r.refuses(r.delete("w", fake(m.ID)), "no record")
		r.join(m.node())
		r.loop()
		r.lists("w", "c://1 running")
		r.hasGroups(bounds("w", 0, 2))
	})

	inCluster(t, "respelled machines of a group that the cloud runs are no launches", func(r *rig) {
		c := newCloud("c", sizedPool("w", 9))
		m := c.add("w")
		r.start([]*cloud{c}, m.node())
		r.relist()
		c.with(func() { m.ID, m.Name = "cc://1", "other" })
		r.relist()
		r.refuses(r.delete("w", fake("cc://1")), "could be this machine")
	})

	inCluster(t, "a machine that create and the listing spell differently is one machine", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		r.must(r.IncreaseSize("w", 1))
		c.with(func() { c.machines[0].ID, c.machines[0].State = "c:///1", abi.Running })
		r.relist()
		r.lists("w", "c:///1 running")
	})

	inCluster(t, "an ordered machine is not deleted by an ID that the listing may have under another", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		rev := c.revision()
		rev.Exports = []string{abi.ExportGroups, abi.ExportCreate, abi.ExportDelete}
		r.install(rev)
		r.start(nil)
		r.must(r.IncreaseSize("w", 1))
		time.Sleep(time.Second)
		c.with(func() { c.machines[0].ID, c.machines[0].Name = "c:///1", "vm-1" })
		r.join(c.machines[0].node())
		r.loopFor(20 * time.Minute)
		equal(r, "deletes", c.count("delete"), 0)
		r.reports("kept", "vm-1 could be this machine")
	})
}

// drain taints a Node of the group w, and asks for its deletion.
func (r *rig) drain(n abi.Node) error {
	if r.api != nil {
		r.api.taint(n.Name)
	}
	return r.delete("w", n)
}

func (r *rig) release(id string) {
	r.t.Helper()
	for _, kept := range r.Report().Kept {
		if kept.ID == id && r.Grant(requests.Request{Action: requests.Release, Group: kept.Group, Machine: id, Since: kept.Since}) {
			synctest.Wait()
			return
		}
	}
	r.t.Fatalf("%s cannot be released; the kept machines are %+v", id, r.Report().Kept)
}

func (r *rig) deleted(c *cloud, want ...string) {
	r.t.Helper()
	synctest.Wait()
	var got string
	c.with(func() { got = strings.Join(c.deleted, " ") })
	equal(r, "deleted", got, strings.Join(want, " "))
}
