package provider

import (
	"fmt"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

// A machine that the listing has lost leaves a place in its group's size, and seems a launch when it comes back under another ID.
func TestAMachineThatComesBackRespelled(t *testing.T) {
	// No plugin claims these Nodes, so only their age can tell that they may be the machine.
	first, second := abi.Node{Name: "c-w-1", ProviderID: "k3s://c-w-1"}, abi.Node{Name: "worker", ProviderID: "k3s://worker"}
	setReady := func(r *rig, ready bool) {
		r.api.edit(first.Name, func(n *guard.Node) { n.Ready = ready })
		r.syncView()
	}
	histories := map[string]func(r *rig, hide func()){
		"its Node registered anew": func(r *rig, hide func()) {
			r.join(first)
			r.relist()
			hide()
			r.leave(first)
			time.Sleep(2 * time.Second)
			r.join(second)
		},
		"its Node was down for a while": func(r *rig, hide func()) {
			r.join(first)
			r.relist()
			setReady(r, false)
			hide()
			setReady(r, true)
		},
		"its Node was never known as its own": func(r *rig, hide func()) {
			r.join(second)
			r.relist()
			hide()
		},
	}
	for name, history := range histories {
		for _, restart := range []bool{false, true} {
			inCluster(t, fmt.Sprintf("is kept if %s, with a restart: %v", name, restart), func(r *rig) {
				c := newCloud("c", sizedPool("w", 9))
				m := c.add("w")
				r.start([]*cloud{c})
				history(r, func() {
					c.with(func() { c.drop(m.ID) })
					r.loopFor(3 * time.Minute)
				})
				r.loopFor(3 * time.Minute)
				r.must(r.IncreaseSize("w", 1))
				r.relist()
				c.with(func() { m.ID, m.Name, c.machines = "cc://1", "other", append(c.machines, m) })
				if restart {
					r.restart(c)
				}
				r.relist()
				r.refuses(r.delete("w", fake(m.ID)), "could be this machine")
				r.deleted(c)
			})
		}
	}

	for _, restart := range []bool{false, true} {
		inCluster(t, fmt.Sprint("is no reason to keep the successor of one that died, with a restart: ", restart), func(r *rig) {
			c := newCloud("c", sizedPool("w", 9))
			r.start([]*cloud{c}, abi.Node{Name: "control-plane", ProviderID: "k3s://control-plane"})
			r.relist()
			r.must(r.IncreaseSize("w", 1))
			m := c.add("w")
			r.join(m.node())
			r.relist()
			c.with(func() { c.drop(m.ID) })
			r.leave(m.node())
			r.loopFor(3 * time.Minute)
			successor := c.add("w")
			if restart {
				r.restart(c)
			}
			r.relist()
			r.must(r.delete("w", fake(successor.ID)))
			r.deleted(c, successor.ID)
		})
	}
}
