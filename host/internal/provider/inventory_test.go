package provider

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/sdk/abi"
)

func TestListings(t *testing.T) {
	inBubble(t, "only Refresh and changes fail before Motley is ready", func(r *rig) {
		r.install(newCloud("c", pool("w", 0, 5)).revision())
		equal(r, "Refresh", r.Refresh(), ErrNotReady)
		equal(r, "IncreaseSize", r.IncreaseSize("w", 1), ErrNotReady)
		r.lists("w")
		_, err := r.TargetSize("never")
		equal[error](r, "an unknown group", err, inventory.UnknownGroupError("never"))
	})

	inBubble(t, "a listing becomes visible only at Refresh", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		c.add("w")
		for before := c.count("groups"); c.count("groups") == before; {
			r.loop()
		}
		r.lists("w")
		r.loop()
		r.lists("w", "c://1 running")
	})

	inBubble(t, "listings come every minute, sooner during a change, and every ten minutes on a standby", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.install(c.revision())
		time.Sleep(time.Hour + time.Second)
		equal(r, "listings in a standby's hour", c.count("groups"), 1+6)
		r.start(nil)
		r.loopFor(10*time.Minute - scanInterval)
		equal(r, "listings after ten active minutes", c.count("groups"), 7+10)
		r.must(r.IncreaseSize("w", 1))
		r.loopFor(3 * scanInterval)
		equal(r, "listings after three busy loops", c.count("groups"), 17+3)
	})

	inBubble(t, "a standby that takes over freezes until it has listed", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.install(c.revision())
		r.MarkReady()
		time.Sleep(takeoverSlack)
		c.add("w")
		release := c.holding("groups")
		r.loop()
		r.hasGroups(bounds("w", 0, 0))
		release()
		r.loop()
		r.hasGroups(bounds("w", 0, 5))
		r.lists("w", "c://1 running")
	})

	inBubble(t, "a listing that began before a change does not undo it", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		old := c.add("w").node()
		r.start([]*cloud{c}, old)
		release := c.holding("groups")
		r.relist()
		r.must(r.IncreaseSize("w", 1))
		r.must(r.delete("w", old))
		release()
		synctest.Wait()
		r.loop()
		r.lists("w", "c://1 deleting", "c://2 creating")
		equal(r, "finishes, as for a machine gone missing", c.count("finish"), 0)
	})

	inBubble(t, "a cloud that is down freezes its groups after five minutes, and no others", func(r *rig) {
		down, up := newCloud("a", pool("v", 0, 5)), newCloud("b", pool("w", 0, 5))
		n := down.add("v").node()
		r.start([]*cloud{down, up}, n)
		mend := down.failing("groups", abi.Transient)
		r.loopFor(4 * time.Minute)
		r.hasGroups(bounds("v", 0, 5), bounds("w", 0, 5))
		r.reports("listing failed", "the cloud says transient")
		r.loopFor(2 * time.Minute)
		r.hasGroups(bounds("v", 1, 1), bounds("w", 0, 5))
		r.hears(n, bounds("v", 1, 1))
		r.lists("v", "a://1 running")
		r.refuses(r.IncreaseSize("v", 1), "frozen")
		r.refuses(r.delete("v", n), "frozen")
		mend()
		r.loopFor(3 * scanInterval)
		r.hasGroups(bounds("v", 0, 5), bounds("w", 0, 5))
	})

	inBubble(t, "a plugin that crashes when it lists freezes at once", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		c.failing("groups", backend.Crashed)
		r.relist()
		r.hasGroups(bounds("w", 0, 0))
	})

	inBubble(t, "a plugin that cannot scale has frozen groups", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		c.add("w")
		rev := c.revision()
		rev.Exports = []string{abi.ExportGroups}
		r.install(rev)
		r.hasGroups(bounds("w", 1, 1))
		r.reports("no create or delete")
	})

	inBubble(t, "a group that cannot grow can shrink, and keeps its last template", func(r *rig) {
		c := newCloud("c", pool("w", 1, 5), pool("empty", 3, 5))
		a, b := c.add("w").node(), c.add("w").node()
		c.group("empty").Template = nil
		r.start([]*cloud{c}, a, b)
		c.with(func() {
			c.group("w").Template, c.group("w").CannotGrow = nil, &abi.Problem{Cause: "retired", Fix: "pick another"}
		})
		r.relist()
		r.hasGroups(bounds("w", 1, 2), bounds("empty", 0, 0))
		r.reports("w", "retired", "pick another")
		r.refuses(r.IncreaseSize("w", 1), "retired")
		r.must(r.delete("w", a))
		for group, pods := range map[string]int64{"w": 110, "empty": 0} {
			template, err := r.TemplateNode(group)
			r.must(err)
			equal(r, "pods on the template of "+group, template.Status.Allocatable.Pods().Value(), pods)
		}
	})

	inBubble(t, "a group without a template grows while CA has a node to copy", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		c.group("w").Template = nil
		r.start([]*cloud{c}, c.add("w").node())
		r.must(r.IncreaseSize("w", 1))
	})

	inBubble(t, "the incumbent keeps a contested ID", func(r *rig) {
		r.start([]*cloud{newCloud("b", pool("w", 0, 5))})
		r.install(newCloud("a", pool("w", 0, 7)).revision())
		r.loop()
		r.hasGroups(bounds("a/w", 0, 7), bounds("w", 0, 5))
		r.reports("had the ID w first")
	})

	inBubble(t, "at start a contested ID goes by order, whoever listed first", func(r *rig) {
		r.start([]*cloud{newCloud("b", pool("w", 0, 5)), newCloud("a", pool("w", 0, 7))})
		r.hasGroups(bounds("w", 0, 7), bounds("b/w", 0, 5))
	})

	inBubble(t, "status names the flag for a group below its minimum", func(r *rig) {
		r.start([]*cloud{newCloud("c", pool("w", 6, 9))})
		r.reports("w", "--enforce-node-group-min-size")
		r.must(r.IncreaseSize("w", 6))
		equal(r, "still reported", r.hasProblem("--enforce"), false)
	})

	inBubble(t, "an optional label may be absent, but not differ", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		c.group("w").Template.Labels = map[string]string{"pool": "w", "zone": "a"}
		c.group("w").Template.OptionalLabels = []string{"pool", "zone"}
		r.start([]*cloud{c}, labelled(c.add("w").node(), "zone", "b"))
		r.reports("zone=a")
		equal(r, "pool is reported", r.hasProblem("pool=w"), false)
	})

	inBubble(t, "a node that lacks a promised label is reported", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		c.group("w").Template.Labels = map[string]string{"tier": "batch", "zone": "a"}
		r.start([]*cloud{c}, labelled(c.add("w").node(), "zone", "a"))
		r.reports("tier=batch")
		equal(r, "zone is reported", r.hasProblem("zone=a"), false)
	})
}

func TestInvalidEntryFreezesOnlyItsGroup(t *testing.T) {
	for cause, spoil := range map[string]func(*abi.Group, *machine){
		"not a range":        func(g *abi.Group, _ *machine) { g.MinSize = 9 },
		"maxSize 9999999999": func(g *abi.Group, _ *machine) { g.MaxSize = 9999999999 },
		"is negative":        func(g *abi.Group, _ *machine) { g.Size = new(-1) },
		"ID is empty":        func(_ *abi.Group, m *machine) { m.ID = "" },
		"listed twice":       func(_ *abi.Group, m *machine) { m.ID = "c://1" },
		"reserved":           func(_ *abi.Group, m *machine) { m.ID = "motley://w/1" },
		"has the state":      func(_ *abi.Group, m *machine) { m.State = "melting" },
	} {
		inBubble(t, cause, func(r *rig) {
			c := newCloud("c", pool("good", 0, 5), pool("w", 0, 5))
			c.add("good")
			m := c.add("w")
			r.start([]*cloud{c})
			c.with(func() { spoil(c.group("w"), m) })
			r.relist()
			r.hasGroups(bounds("good", 0, 5), bounds("w", 1, 1))
			r.lists("w", "c://2 running")
			r.reports("w", cause)
		})
	}
}

func TestRevisions(t *testing.T) {
	inBubble(t, "a swap waits for Refresh, and work under way finishes on the old revision", func(r *rig) {
		old, next := newCloud("c", pool("w", 0, 5)), newCloud("c", pool("w", 0, 9))
		r.start([]*cloud{old})
		release := old.holding("create")
		r.must(r.IncreaseSize("w", 1))
		r.install(next.revision())
		r.hasGroups(bounds("w", 0, 5))
		r.loop()
		r.hasGroups(bounds("w", 0, 9))
		r.lists("w", "placeholder creating")
		equal(r, "old revision closed", old.closed, 0)
		release()
		r.lists("w", "c://1 creating")
		equal(r, "old revision closed, and creates on the new", [2]int{old.closed, next.count("create")}, [2]int{1, 0})
	})

	for cause, spoil := range map[string]func(next *cloud){
		"listing its groups failed": func(next *cloud) { next.failing("groups", abi.Transient) },
		"boom":                      func(next *cloud) { next.claim = func(abi.Node) (abi.Claim, error) { return abi.Claim{}, errTrap } },
		`"c://1" became "1"`: func(next *cloud) {
			next.claim = func(abi.Node) (abi.Claim, error) { return abi.Claim{Claimed: true, Instance: "1"}, nil }
		},
		`"c://1" became "c:///1"`:   func(next *cloud) { next.machines[0].ID = "c:///1" },
		`"c://1" became "nameless"`: func(next *cloud) { next.machines[0].ID, next.machines[0].Name = "nameless", "" },
	} {
		inBubble(t, "rejected: "+cause, func(r *rig) {
			old, next := newCloud("c", pool("w", 0, 5)), newCloud("c", pool("w", 0, 9))
			n := old.add("w").node()
			next.add("w")
			r.start([]*cloud{old}, n)
			spoil(next)
			r.refuses(r.Install(r.t.Context(), next.revision()), cause)
			r.loop()
			r.hears(n, bounds("w", 0, 5))
		})
	}

	inBubble(t, "a first revision is taken even while its cloud is down, but not if it crashes", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		c.failing("groups", backend.Crashed)
		equal(r, "to be tried again", errors.Is(r.Install(r.t.Context(), c.revision()), backend.ErrTryAgain), true)
		mend := c.failing("groups", abi.Transient)
		r.start([]*cloud{c})
		equal(r, "state", r.route(abi.Node{ProviderID: "c://1"}).State, diagnose.Fixed)
		mend()
		r.loopFor(2 * scanInterval)
		r.hasGroups(bounds("w", 0, 5))
	})

	inBubble(t, "a removed plugin's group fails its placeholders, and then goes", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		c.failing("create", abi.Transient)
		r.must(r.IncreaseSize("w", 1))
		r.Remove("c")
		r.loopFor(time.Minute)
		r.hasGroups(bounds("w", 2, 2))
		r.lists("w", "c://1 running", "placeholder misconfigured")
		r.refuses(r.delete("w", n), "frozen")
		placeholder := fake(r.instances("w")[1].ID)
		r.must(r.delete("w", placeholder))
		r.loop()
		r.hasGroups()
		r.hears(n, none)
		r.hears(placeholder, none)
		r.lists("w")
		r.reports("kept", "c://1")
		equal(r, "machines, and closes", [2]int{len(c.machines), c.closed}, [2]int{1, 1})
	})

	inBubble(t, "the machines of a group that is no longer listed are reported", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		c.add("w")
		r.start([]*cloud{c})
		c.with(func() { c.groups = nil })
		r.relist()
		r.hasGroups()
		r.reports("no longer lists it", "c://1")
	})

	inBubble(t, "a new prefix renames the groups", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		rev := c.revision()
		rev.GroupPrefix = "p"
		r.install(rev)
		r.loop()
		r.hears(n, bounds("p/w", 0, 5))
		r.lists("w")
	})
}
