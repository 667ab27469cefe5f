package provider

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/sdk/abi"
)

// edited is a plugin whose answers are changed on their way.
type edited struct {
	*cloud
	listing func(*backend.Listing)
	made    func(*abi.Instance)
}

func (e *edited) revision() backend.Revision {
	rev := e.cloud.revision()
	rev.Plugin = e
	return rev
}

func (e *edited) Groups(ctx context.Context) (backend.Listing, error) {
	listing, err := e.cloud.Groups(ctx)
	e.with(func() {
		if err == nil && e.listing != nil {
			e.listing(&listing)
		}
	})
	return listing, err
}

func (e *edited) Create(ctx context.Context, req abi.CreateRequest) (abi.Instance, error) {
	made, err := e.cloud.Create(ctx, req)
	if e.made != nil {
		e.made(&made)
	}
	return made, err
}

func (e *edited) lie(listing func(*backend.Listing)) { e.with(func() { e.listing = listing }) }

func listNothing(l *backend.Listing) { l.Groups[0].Instances = nil }

// startFull starts with a group of so many Ready nodes.
func (r *rig) startFull(g *abi.Group, size int) *edited {
	e := &edited{cloud: newCloud("c", g)}
	var nodes []abi.Node
	for range size {
		nodes = append(nodes, e.add(g.Name).node())
	}
	r.install(e.revision())
	r.start(nil, nodes...)
	r.loop()
	return e
}

func (r *rig) restartWith(e *edited) {
	r.restart()
	r.install(e.revision())
	r.loop()
}

// target checks that of the group w.
func (r *rig) target(want int) {
	r.t.Helper()
	got, err := r.TargetSize("w")
	r.must(err)
	equal(r, "the target", got, want)
}

func (r *rig) unfrozen() {
	r.t.Helper()
	for _, refusal := range r.announcements() {
		if refusal.Action == journal.GroupFrozen {
			r.t.Fatalf("a group was frozen: %+v", refusal)
		}
	}
}

func TestCounting(t *testing.T) {
	inCluster(t, "machines that join and are never listed count, also after a restart without the ledger", func(r *rig) {
		e := r.startFull(pool("w", 2, 3), 0)
		e.lie(listNothing)
		r.must(r.IncreaseSize("w", 2))
		r.join(e.machines[0].node(), e.machines[1].node())
		r.loopFor(time.Hour)
		r.target(2)
		r.hears(e.machines[0].node(), bounds("w", 2, 3))
		r.reports("missing from its plugin's listing", "Motley created it", "label")
		r.restartWith(e)
		r.target(2)
		r.Close()
		r.ledger.data = nil
		r.restartWith(e)
		r.target(2)
	})

	inCluster(t, "an ordered machine that is neither listed nor joined is deleted by ID after the provision time", func(r *rig) {
		e := r.startFull(pool("w", 0, 3), 0)
		_, err := r.Options("w", Defaults{ProvisionTime: 5 * time.Minute})
		r.must(err)
		e.lie(listNothing)
		r.must(r.IncreaseSize("w", 1))
		r.loopFor(5 * time.Minute)
		r.lists("w", "c://1 creating")
		equal(r, "finish was asked, and believed", e.count("finish") > 1, true)
		r.loop()
		r.lists("w", "c://1 failed")
		r.loopFor(2 * time.Minute)
		r.deleted(e.cloud, "c://1")
		r.lists("w")
	})

	for name, lie := range map[string]func(*backend.Listing){"an empty group": listNothing, "no group, and then an empty one": nil} {
		inCluster(t, "a listing with "+name+" freezes a full one until it is plausible again", func(r *rig) {
			e := r.startFull(pool("w", 5, 10), 5)
			if lie == nil {
				e.lie(func(l *backend.Listing) { l.Groups = nil })
				r.relist()
			}
			e.lie(listNothing)
			r.relist()
			r.hasGroups(bounds("w", 5, 5))
			r.reports("frozen", "5 of its 5 machines vanished", "`motley thaw w --namespace ns`")
			r.announced(journal.GroupFrozen, guard.Frozen)
			e.lie(nil)
			r.relist()
			r.hasGroups(bounds("w", 5, 10))
			r.target(5)
		})
	}

	inCluster(t, "so does a first listing after a restart", func(r *rig) {
		e := r.startFull(pool("w", 5, 10), 5)
		e.lie(listNothing)
		r.restartWith(e)
		r.hasGroups(bounds("w", 5, 5))
	})

	inCluster(t, "an operator can take such a listing as it is", func(r *rig) {
		e := r.startFull(pool("w", 0, 10), 5)
		e.lie(listNothing)
		r.relist()
		equal(r, "thawed", r.Grant(requests.Request{Action: requests.Thaw, Group: "w", Since: r.Report().Groups[0].SurprisedAt}), true)
		r.loop()
		r.restartWith(e)
		r.hasGroups(bounds("w", 0, 10))
		r.target(0)
	})

	inCluster(t, "machines that the plugin now lists as fixed leave at once", func(r *rig) {
		e := r.startFull(pool("w", 0, 10), 2)
		e.lie(func(l *backend.Listing) {
			l.Groups[0].Instances, l.Fixed = nil, []abi.Fixed{{ID: "c://1"}, {ID: "c://2"}}
		})
		r.relist()
		r.target(0)
		r.unfrozen()
	})

	inCluster(t, "a server deleted by hand stops counting when its Node is no longer Ready", func(r *rig) {
		e := r.startFull(pool("w", 2, 2), 2)
		e.with(func() { e.drop("c://1") })
		r.loopFor(3 * time.Minute)
		r.target(2)
		r.api.edit(r.nodes[0].Name, func(n *guard.Node) { n.Ready = false })
		r.loop()
		r.must(r.IncreaseSize("w", 1))
		r.unfrozen()
	})

	inBubble(t, "without an API server it counts for five minutes", func(r *rig) {
		e := r.startFull(pool("w", 2, 2), 2)
		e.with(func() { e.drop("c://1") })
		r.loopFor(5 * time.Minute)
		r.target(2)
		r.loopFor(time.Minute + scanInterval)
		r.target(1)
	})

	for _, g := range []*abi.Group{pool("w", 0, 5), sizedPool("w", 5)} {
		inCluster(t, "forty strangers freeze a group, also after a restart, and none is deleted", func(r *rig) {
			e := r.startFull(g, 3)
			for range 40 {
				e.add("w")
			}
			r.relist()
			r.restartWith(e)
			r.reports("frozen", "40 machines without Nodes")
			equal(r, "thawed", r.Grant(requests.Request{Action: requests.Thaw, Group: "w", Since: r.Report().Groups[0].SurprisedAt}), true)
			r.refuses(r.delete("w", fake("c://43")), "no record")
		})
	}

	inCluster(t, "a large group, a lowered maximum and an instance refresh freeze nothing", func(r *rig) {
		e := r.startFull(sizedPool("w", 50), 40)
		e.with(func() { e.group("w").MaxSize = 5 })
		r.relist()
		var surge []*machine
		e.with(func() {
			for range 40 {
				surge = append(surge, e.make("w", ""))
			}
		})
		r.relist()
		r.must(r.delete("w", fake(surge[0].ID)))
		r.unfrozen()
	})

	inCluster(t, "a listing that lacks the machines of a group that the cloud runs does not make them cancellable capacity", func(r *rig) {
		e := r.startFull(sizedPool("w", 9), 3)
		e.lie(func(l *backend.Listing) { l.Groups[0].Instances = l.Groups[0].Instances[1:] })
		r.relist()
		r.lists("w", "c://1 running", "c://2 running", "c://3 running")
	})

	inCluster(t, "a size that lies is not built on", func(r *rig) {
		e := r.startFull(sizedPool("w", 9), 5)
		e.with(func() { *e.group("w").Size = 0 })
		r.relist()
		r.must(r.IncreaseSize("w", 1))
		equal(r, "resizes", e.count("resize"), 0)
		r.announced(journal.ScaleUpRefused, guard.Minimum)
	})

	inCluster(t, "a read that lags behind a raise is not built on", func(r *rig) {
		e := r.startFull(sizedPool("w", 20), 3)
		r.must(r.IncreaseSize("w", 5))
		e.with(func() { *e.group("w").Size = 3 })
		r.must(r.IncreaseSize("w", 1))
		time.Sleep(10 * time.Second)
		equal(r, "the size, as read", *e.group("w").Size, 3)
		e.with(func() { *e.group("w").Size = 8 })
		r.loop()
		equal(r, "the size", *e.group("w").Size, 9)
	})
}

func TestMachinesThatGoAstray(t *testing.T) {
	for name, lie := range map[string]func(*backend.Listing){
		"nowhere": listNothing,
		"as fixed": func(l *backend.Listing) {
			for _, in := range l.Groups[0].Instances {
				l.Fixed = append(l.Fixed, abi.Fixed{ID: in.ID})
			}
			listNothing(l)
		},
	} {
		inCluster(t, "new machines count that are listed "+name+", also while their Nodes are not Ready", func(r *rig) {
			e := r.startFull(pool("w", 2, 3), 0)
			e.lie(lie)
			r.must(r.IncreaseSize("w", 2))
			r.join(e.machines[0].node(), e.machines[1].node())
			r.api.edit(e.machines[0].Name, func(n *guard.Node) { n.Ready = false })
			r.loopFor(time.Hour)
			r.target(2)
			r.reports("missing from its plugin's listing", "Motley created it")
		})
	}

	inCluster(t, "a group whose new machines are listed in another is frozen, also after a restart", func(r *rig) {
		e := r.startFull(pool("w", 0, 3), 0)
		e.with(func() { e.groups = append(e.groups, pool("v", 0, 3)) })
		e.lie(func(l *backend.Listing) { l.Groups[0].Instances, l.Groups[1].Instances = nil, l.Groups[0].Instances })
		r.must(r.IncreaseSize("w", 2))
		r.join(e.machines[0].node(), e.machines[1].node())
		r.relist()
		r.restartWith(e)
		r.refuses(r.IncreaseSize("w", 1), "listed in another group")
		equal(r, "thawed", r.Grant(requests.Request{Action: requests.Thaw, Group: "w", Since: r.Report().Groups[0].SurprisedAt}), true)
		r.must(r.IncreaseSize("w", 1))
	})

	inCluster(t, "a missing machine counts again when its Node is Ready again, also after a restart", func(r *rig) {
		e := r.startFull(pool("w", 0, 3), 3)
		e.lie(func(l *backend.Listing) { l.Groups[0].Instances = l.Groups[0].Instances[1:] })
		r.api.edit(r.nodes[0].Name, func(n *guard.Node) { n.Ready = false })
		r.loopFor(3 * time.Minute)
		r.target(2)
		r.restartWith(e)
		r.api.edit(r.nodes[0].Name, func(n *guard.Node) { n.Ready = true })
		r.loop()
		r.target(3)
		e.lie(nil)
		r.relist()
		r.lists("w", "c://2 running", "c://3 running", "c://1 running")
	})

	for _, run := range []func(*testing.T, string, func(*rig)){inBubble, inCluster} {
		run(t, "a first listing that is cut short buys nothing", func(r *rig) {
			e := r.startFull(pool("w", 0, 30), 30)
			e.lie(func(l *backend.Listing) { l.Groups[0].Instances = l.Groups[0].Instances[:25] })
			r.restartWith(e)
			r.refuses(r.IncreaseSize("w", 1), "maximum")
		})
	}

	inCluster(t, "machines that are booting count although listings lose them, also after a restart", func(r *rig) {
		e := r.startFull(pool("w", 0, 1), 0)
		m := r.order(e.cloud)
		e.lie(listNothing)
		r.restartWith(e)
		r.loopFor(5 * time.Minute)
		r.lists("w", "c://1 running")
		e.lie(nil)
		r.relist()
		r.must(r.delete("w", fake(m.ID)))
	})

	inCluster(t, "machines that stay listed as deleting count", func(r *rig) {
		e := r.startFull(pool("w", 0, 1), 0)
		m := r.order(e.cloud)
		e.intercept("delete", func(func() error) error {
			e.with(func() { m.State = abi.Deleting })
			return nil
		})
		r.must(r.delete("w", fake(m.ID)))
		r.loopFor(time.Minute)
		r.refuses(r.IncreaseSize("w", 1), "maximum")
	})

	for name, hiddenFor := range map[string]time.Duration{"at once": 0, "after it was left out": 20 * time.Minute} {
		inCluster(t, "an ignored Node keeps a machine that is respelled "+name, func(r *rig) {
			e := r.startFull(sizedPool("w", 5), 2)
			r.join(labelled(e.add("w").node(), guard.IgnoreKey, "true"))
			r.loopFor(5 * time.Minute)
			e.lie(func(l *backend.Listing) { l.Groups[0].Instances = l.Groups[0].Instances[:2] })
			r.loopFor(hiddenFor)
			e.lie(func(l *backend.Listing) { l.Groups[0].Instances[2] = abi.Instance{ID: "cc://3"} })
			r.loopFor(5 * time.Minute)
			r.restartWith(e)
			r.refuses(r.delete("w", fake("cc://3")), "refusing")
			equal(r, "deletes", e.count("delete"), 0)
		})
	}

	for late := range 9 {
		inCluster(t, "a Node that turns out older than it seemed still keeps its respelled machine", func(r *rig) {
			e := r.startFull(sizedPool("w", 5), 3)
			r.loopFor(10 * time.Minute)
			r.api.with(func() { r.api.away = true })
			r.restartWith(e)
			r.relist()
			e.lie(func(l *backend.Listing) { l.Groups[0].Instances[2] = abi.Instance{ID: "cc://3"} })
			for !slices.ContainsFunc(r.instances("w"), func(in Instance) bool { return in.ID == "cc://3" }) {
				r.loop()
			}
			e.lie(nil)
			r.loopFor(time.Duration(late) * scanInterval)
			r.api.with(func() { r.api.away = false })
			for range 10 {
				r.loop()
				_ = r.delete("w", fake("cc://3")) // The count below says whether each was refused.
			}
			equal(r, "deletes", e.count("delete"), 0)
		})
	}

	inCluster(t, "a respelled machine cannot be released while its Node is up", func(r *rig) {
		e := r.startFull(pool("w", 0, 5), 2)
		e.lie(func(l *backend.Listing) { l.Groups[0].Instances = []abi.Instance{{ID: "cc://1"}, {ID: "cc://2"}} })
		r.relist()
		equal(r, "thawed", r.Grant(requests.Request{Action: requests.Thaw, Group: "w", Since: r.Report().Groups[0].SurprisedAt}), true)
		r.loop()
		r.restartWith(e)
		r.refuses(r.delete("w", fake("cc://1")), "it was this group's")
		equal(r, "machines to release", len(r.Report().Kept), 0)
		r.reports("kept", "Have the plugin list the machine of the Node")
	})
}

func TestSizesThatWouldCostAMachine(t *testing.T) {
	// launchUnlisted has two machines launched and joined that no listing has.
	launchUnlisted := func(r *rig) *edited {
		e := r.startFull(sizedPool("w", 20), 3)
		e.lie(func(l *backend.Listing) { l.Groups[0].Instances = l.Groups[0].Instances[:3] })
		r.must(r.IncreaseSize("w", 2))
		time.Sleep(time.Second)
		r.join(e.add("w").node(), e.add("w").node())
		return e
	}

	inCluster(t, "capacity is not cancelled while Nodes could be what fills it", func(r *rig) {
		e := launchUnlisted(r)
		r.relist()
		r.must(r.DecreaseTargetSize("w", -2))
		r.loopFor(3 * time.Minute)
		equal(r, "resizes", e.count("resize"), 1)
		r.announced(journal.ResizeRefused, guard.Minimum)
	})

	for _, lag := range []time.Duration{0, time.Minute} {
		inCluster(t, "a successor does not build on a size from before the last raise", func(r *rig) {
			e := launchUnlisted(r)
			e.with(func() { *e.group("w").Size = 3 })
			time.Sleep(lag)
			r.restartWith(e)
			r.must(r.IncreaseSize("w", 1))
			time.Sleep(5 * time.Second)
			equal(r, "the size, as read", *e.group("w").Size, 3)
		})
	}

	inCluster(t, "a size that fell is no surge", func(r *rig) {
		e := r.startFull(sizedPool("w", 20), 6)
		e.with(func() { *e.group("w").Size = 3 })
		r.relist()
		r.must(r.IncreaseSize("w", 1))
		equal(r, "resizes", e.count("resize"), 0)
	})

	inCluster(t, "a group grows during a surge", func(r *rig) {
		e := r.startFull(sizedPool("w", 20), 4)
		e.with(func() {
			for range 4 {
				e.make("w", "")
			}
		})
		r.relist()
		r.must(r.IncreaseSize("w", 1))
		equal(r, "the size", *e.group("w").Size, 5)
	})

	inCluster(t, "a size that jumps with its machines explains nothing", func(r *rig) {
		e := r.startFull(sizedPool("w", 100), 3)
		for range 40 {
			e.add("w")
		}
		r.relist()
		r.relist()
		r.hasGroups(bounds("w", 43, 43))
	})

	inCluster(t, "strangers that come a few at a time are not deleted without end", func(r *rig) {
		e := r.startFull(sizedPool("w", 5), 3)
		for range 10 {
			var stranger *machine
			e.with(func() { stranger, *e.group("w").Size = e.make("w", ""), 3 })
			r.relist()
			_ = r.delete("w", fake(stranger.ID)) // The count below says which were refused.
		}
		equal(r, "deleted", len(e.deleted), 3)
	})

	inCluster(t, "a refresh that terminates first freezes nothing", func(r *rig) {
		e := r.startFull(sizedPool("w", 5), 2)
		e.with(func() { e.machines = []*machine{e.make("w", ""), e.make("w", "")} })
		r.relist()
		r.unfrozen()
	})
}

func TestMaximum(t *testing.T) {
	inBubble(t, "a lowered maximum stops the creates that have not begun", func(r *rig) {
		c := newCloud("c", pool("w", 0, 200))
		r.start([]*cloud{c})
		release := c.holding("create")
		r.must(r.IncreaseSize("w", 120))
		c.with(func() { c.group("w").MaxSize = 5 })
		r.install(c.revision())
		release()
		r.loopFor(time.Minute)
		equal(r, "machines", len(c.machines), maxGroupChanges)
		r.target(maxGroupChanges)
		r.reports("scale-up refused", "maximum of 5")
		r.unfrozen()
	})

	inBubble(t, "a plugin that has been removed grows nothing, though CA has yet to hear of it", func(r *rig) {
		e := r.startFull(sizedPool("w", 9), 1)
		mend := e.failing("resize", abi.Transient)
		r.must(r.IncreaseSize("w", 2))
		r.Remove("c")
		mend()
		time.Sleep(time.Minute)
		equal(r, "the size", *e.group("w").Size, 1)
	})

	inBubble(t, "creates that return one ID are errors", func(r *rig) {
		e := r.startFull(pool("w", 0, 9), 0)
		e.made = func(in *abi.Instance) { in.ID = "c://1" }
		r.must(r.IncreaseSize("w", 4))
		r.lists("w", "c://1 creating", "placeholder failed", "placeholder failed", "placeholder failed")
		r.reports("scale-up failed", "duplicate ID c://1")
		r.announced(journal.ScaleUpRefused, guard.Identity)
	})

	inCluster(t, "so is one that returns an older Node's", func(r *rig) {
		e := r.startFull(pool("w", 0, 9), 0)
		r.join(abi.Node{Name: "control-plane", ProviderID: "c://99"})
		r.loop()
		e.made = func(in *abi.Instance) { in.ID = "c://99" }
		r.must(r.IncreaseSize("w", 1))
		r.lists("w", "placeholder failed")
	})

	inCluster(t, "creates end with the connection, and a successor repeats them by name", func(r *rig) {
		e := r.startFull(pool("w", 0, 10), 0)
		e.lie(listNothing)
		mend := e.intercept("create", loseReply)
		r.must(r.IncreaseSize("w", 10))
		r.redial()
		mend()
		calls := e.count("create")
		time.Sleep(time.Minute)
		equal(r, "creates since", e.count("create")-calls, 0)
		r.restartWith(e)
		r.target(0)
		r.must(r.IncreaseSize("w", 10))
		equal(r, "machines", len(e.machines), 10)
	})

	inCluster(t, "a replica whose CA hangs stops when another takes the ledger", func(r *rig) {
		c := newCloud("c", pool("w", 0, 10))
		r.start([]*cloud{c})
		mend := c.failing("create", abi.Transient)
		r.must(r.IncreaseSize("w", 10))
		old, hung := r.Provider, r.Connection
		defer old.Close()
		r.boot()
		r.start([]*cloud{c})
		mend()
		r.loopFor(time.Minute)
		equal(r, "machines, and whether the old replica is active", [2]any{len(c.machines), old.Report().Active}, [2]any{0, false})
		r.refuses(hung.IncreaseSize("w", 1), "not in charge")
	})

	inCluster(t, "a replica that is in charge again lists first", func(r *rig) {
		c := newCloud("c", pool("w", 0, 10))
		r.start([]*cloud{c})
		r.redial()
		for range 10 {
			c.add("w")
		}
		r.must(r.IncreaseSize("w", 10))
		synctest.Wait()
		equal(r, "creates", c.count("create"), 0)
	})
}
