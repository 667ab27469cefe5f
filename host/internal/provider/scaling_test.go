package provider

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/sdk/abi"
)

func loseReply(effect func() error) error {
	_ = effect()
	return &abi.Error{Kind: abi.Transient, Message: "connection reset"}
}

func TestScaleUp(t *testing.T) {
	inBubble(t, "it returns at once, and creates run side by side", func(r *rig) {
		c := newCloud("c", pool("My_Pool."+strings.Repeat("x", 80), 0, 40), pool("small", 0, 5))
		big := c.groups[0].Name
		r.start([]*cloud{c})
		release := c.holding("create")
		r.must(r.IncreaseSize(big, 40))
		r.must(r.IncreaseSize("small", 1))
		equal(r, "creates under way", c.count("create"), maxGroupChanges+1)
		r.lists("small", "placeholder creating")
		r.refuses(r.IncreaseSize(big, 1), "maximum")
		r.refuses(r.IncreaseSize("small", 0), "positive")
		release()
		synctest.Wait()
		equal(r, "machines", len(c.machines), 41)
		equal(r, "a valid host name", regexp.MustCompile(`^my-pool-x{38}-[0-9a-f]{16}$`).MatchString(c.in(big)[0].Name), true)
	})

	inBubble(t, "a failure shows on the placeholders, and those still queued cost no request", func(r *rig) {
		c := newCloud("c", pool("w", 0, 50))
		r.start([]*cloud{c})
		c.failing("create", abi.SoldOut)
		r.must(r.IncreaseSize("w", 30))
		r.lists("w", strings.Split(strings.Repeat(",placeholder sold-out", 30), ",")[1:]...)
		equal(r, "creates", c.count("create"), maxGroupChanges)
		r.reports("scale-up failed", "sold-out")

		first := fake(r.instances("w")[0].ID)
		r.must(r.delete("w", first))
		r.must(r.delete("w", first))
		r.hears(first, bounds("w", 0, 50))
		r.must(r.DecreaseTargetSize("w", -100))
		r.lists("w")
	})

	inBubble(t, "an outage is ridden out with one probe at a time", func(r *rig) {
		c := newCloud("c", pool("w", 0, 50))
		r.start([]*cloud{c})
		mend := c.failing("create", abi.Transient)
		r.must(r.IncreaseSize("w", 2))
		time.Sleep(59 * time.Second)
		r.lists("w", "placeholder creating", "placeholder creating")
		equal(r, "creates: two, then after 1, 3, 7, 15, 30 and 45 seconds", c.count("create"), 8)
		mend()
		time.Sleep(backend.LongestBackoff)
		r.lists("w", "c://1 creating", "c://2 creating")
	})

	for kind, after := range map[abi.Kind]time.Duration{abi.Transient: transientPatience, backend.Crashed: 3 * time.Second, abi.Failed: 3 * time.Second} {
		inBubble(t, "it gives up in the end on "+string(kind), func(r *rig) {
			c := newCloud("c", pool("w", 0, 5))
			r.start([]*cloud{c})
			c.failing("create", kind)
			r.must(r.IncreaseSize("w", 1))
			time.Sleep(after - time.Millisecond)
			r.lists("w", "placeholder creating")
			time.Sleep(time.Millisecond)
			r.lists("w", "placeholder "+string(kind))
		})
	}

	inBubble(t, "a wait that would outlast its patience fails the scale-up at once", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		c.intercept("create", func(func() error) error { return &abi.Error{Kind: abi.Transient, RetryAfterSeconds: 600} })
		r.must(r.IncreaseSize("w", 1))
		r.lists("w", "placeholder transient")
	})

	inBubble(t, "a machine whose reply is lost is found by its name", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		c.intercept("create", loseReply)
		r.must(r.IncreaseSize("w", 1))
		r.loopFor(2 * scanInterval)
		r.lists("w", "c://1 creating")
		equal(r, "machines", len(c.machines), 1)
		equal(r, "still said to be retried", r.hasProblem("being retried"), false)
	})

	inBubble(t, "a create that lands after its placeholder was deleted is adopted", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		release := c.holding("create")
		r.must(r.IncreaseSize("w", 1))
		placeholder := fake(r.instances("w")[0].ID)
		r.must(r.delete("w", placeholder))
		r.lists("w")
		release()
		r.lists("w", "c://1 creating")
		r.must(r.delete("w", placeholder))
		r.lists("w", "c://1 creating")
	})

	inBubble(t, "a decrease cancels placeholders only", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		c.add("w")
		r.start([]*cloud{c})
		c.failing("create", abi.Transient)
		r.must(r.IncreaseSize("w", 1))
		r.must(r.DecreaseTargetSize("w", -2))
		r.loopFor(time.Minute)
		r.lists("w", "c://1 running")
		equal(r, "creates", c.count("create"), 1)
	})

	inBubble(t, "a new machine that vanishes is shown as failed, with the reason", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		r.must(r.IncreaseSize("w", 1))
		c.with(func() { c.drop("c://1") })
		r.loopFor(2 * scanInterval)
		r.lists("w", "c://1 sold-out")
		r.must(r.delete("w", fake("c://1")))
		r.loopFor(2 * scanInterval)
		r.lists("w")
	})

	inBubble(t, "a half-made machine is finished after a restart, but not by a standby", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		c.twoSteps = true
		r.start([]*cloud{c})
		r.must(r.IncreaseSize("w", 1))
		r.restart(c)
		time.Sleep(time.Hour)
		equal(r, "finishes", c.count("finish"), 0)
		r.loop()
		equal(r, "unfinished", c.machines[0].Unfinished, false)
	})

	inBubble(t, "a machine that ever joined gets no create error, also after a restart", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		joined, never := r.order(c), r.order(c)
		joined.Error, never.Error = &abi.Error{Kind: abi.Failed}, &abi.Error{Kind: abi.Failed}
		r.restart(c)
		r.must(r.Refresh())
		r.lists("w", "c://1 running", "c://2 running")
		r.join(joined.node())
		r.hears(joined.node(), bounds("w", 0, 5))
		r.loopFor(5 * time.Minute)
		r.lists("w", "c://1 running", "c://2 failed")
	})
}

func TestScaleDown(t *testing.T) {
	inBubble(t, "only exact instances of the named group go, and all or none", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5), pool("v", 0, 5))
		mine, theirs, fixed := c.add("w").node(), c.add("v").node(), abi.Node{Name: "control-plane", ProviderID: "c://99"}
		r.start([]*cloud{c}, mine, theirs, fixed)
		for _, wrong := range []abi.Node{theirs, fixed, {Name: mine.Name, ProviderID: "robot://1"}, {Name: "x"}, fake("c://01"), fake("")} {
			r.refuses(r.delete("w", mine, wrong), "does not list it")
		}
		equal(r, "deletes", c.count("delete"), 0)
		r.must(r.delete("w", mine, mine))
		r.lists("w", "c://1 deleting")
		equal(r, "deleted", strings.Join(c.deleted, " "), "c://1")
	})

	inBubble(t, "a machine that is gone counts as deleted, and resolves for ten minutes", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		c.with(func() { c.drop(n.ProviderID) })
		r.must(r.delete("w", n))
		r.loopFor(9 * time.Minute)
		r.lists("w")
		r.must(r.delete("w", n))
		r.hears(n, none)
		r.hears(fake(n.ProviderID), bounds("w", 0, 5))
		r.loopFor(2 * time.Minute)
		r.hears(fake(n.ProviderID), none)
	})

	inBubble(t, "the minimum holds for real nodes only", func(r *rig) {
		c := newCloud("c", pool("w", 2, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		unregistered := r.order(c)
		r.refuses(r.delete("w", n), "minimum")
		r.must(r.delete("w", fake(unregistered.ID)))
	})

	inBubble(t, "an unregistered machine stays if it may be another cluster's, or before any loop", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		adopted, own := c.add("w"), c.add("w")
		adopted.Adopted = true
		r.restart(c)
		r.refuses(r.delete("w", fake(own.ID)), "just started")
		r.loop()
		r.refuses(r.delete("w", fake(adopted.ID)), "another cluster")
		r.must(r.delete("w", adopted.node()))
	})

	inBubble(t, "an unregistered machine stays while any Node has its name", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		r.start([]*cloud{c}, abi.Node{Name: m.Name, ProviderID: "c://77"})
		r.refuses(r.delete("w", fake(m.ID)), "has its name")
	})

	inBubble(t, "a delete is retried through any outage", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		mend := c.failing("delete", abi.Transient)
		r.must(r.delete("w", n))
		r.loopFor(time.Hour)
		r.lists("w", "c://1 deleting")
		r.reports("deletion is being retried")
		mend()
		r.loopFor(2 * scanInterval)
		equal(r, "machines", len(c.machines), 0)
	})

	inBubble(t, "a machine that joins while its deletion as unregistered is retried stays", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		m := r.order(c)
		mend := c.failing("delete", abi.Transient)
		r.must(r.delete("w", fake(m.ID)))
		r.nodes = []abi.Node{m.node()}
		r.loop()
		mend()
		r.loopFor(time.Minute)
		r.lists("w", "c://1 running")
	})

	inBubble(t, "one unregistered machine that must stay shields no other", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		adopted := c.add("w")
		adopted.Adopted = true
		r.start([]*cloud{c})
		own := r.order(c)
		r.refuses(r.delete("w", fake(adopted.ID), fake(own.ID)), "another cluster")
		equal(r, "deleted", strings.Join(c.deleted, " "), own.ID)
	})

	for name, claimErr := range map[string]error{"ignored": nil, "quarantined": errTrap} {
		inBubble(t, "a machine whose Node is spelled otherwise and "+name+" from the start stays", func(r *rig) {
			c := newCloud("c", pool("w", 0, 5))
			m := c.add("w")
			c.claim = func(abi.Node) (abi.Claim, error) { return abi.Claim{Claimed: true, Instance: m.ID}, claimErr }
			r.start([]*cloud{c}, labelled(abi.Node{Name: "n", ProviderID: "c:///1"}, guard.IgnoreKey, strconv.FormatBool(claimErr == nil)))
			r.refuses(r.delete("w", fake(m.ID)), "refusing")
		})
	}

	inBubble(t, "a refusal reaches CA, and pins the node for a while", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		c.failing("delete", abi.Misconfigured)
		r.refuses(r.delete("w", n), "the cloud says")
		r.lists("w", "c://1 running")
		r.hears(n, bounds("w", 5, 5))
		r.reports("deletion refused")
		r.loopFor(inventory.RememberFor + scanInterval)
		r.hears(n, bounds("w", 0, 5))
		r.refuses(r.delete("w", n), "the cloud says")
		r.loopFor(3 * inventory.RememberFor)
		r.hears(n, bounds("w", 5, 5))
	})

	inBubble(t, "a slow cloud does not make CA time out", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		defer c.holding("delete")()
		started := time.Now()
		r.must(r.delete("w", n))
		equal(r, "waited", time.Since(started), deleteWait)
	})

	inBubble(t, "a delete that is accepted but has no effect is repeated, then reported", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		c.intercept("delete", func(func() error) error { return nil })
		r.must(r.delete("w", n))
		r.loopFor(5 * time.Minute)
		equal(r, "deletes", c.count("delete"), backend.UnclassifiedTries)
		r.lists("w", "c://1 running")
		r.reports("keeps listing it")
	})
}

func TestGroupsThatTheCloudRuns(t *testing.T) {
	inBubble(t, "placeholders stand for what the cloud owes, across a restart", func(r *rig) {
		c := newCloud("c", sizedPool("w", 9))
		r.start([]*cloud{c})
		r.must(r.IncreaseSize("w", 2))
		c.add("w")
		r.loopFor(2 * scanInterval)
		r.lists("w", "c://1 running", "placeholder creating")
		r.restart(c)
		r.lists("w", "c://1 running", "placeholder creating")
	})

	inBubble(t, "a lost reply does not count twice", func(r *rig) {
		c := newCloud("c", sizedPool("w", 9))
		r.start([]*cloud{c})
		mend := c.intercept("resize", loseReply)
		r.must(r.IncreaseSize("w", 2))
		r.loopFor(time.Minute)
		mend()
		r.loopFor(time.Minute)
		equal(r, "size", *c.group("w").Size, 2)
		r.lists("w", "placeholder creating", "placeholder creating")
	})

	inBubble(t, "a size that someone else raised is built on, not lowered", func(r *rig) {
		c := newCloud("c", sizedPool("w", 9))
		r.start([]*cloud{c})
		c.with(func() { *c.group("w").Size = 4 })
		r.must(r.IncreaseSize("w", 1))
		r.loop()
		equal(r, "size", *c.group("w").Size, 5)
	})

	inBubble(t, "a listing that lags behind a resize retires no placeholder", func(r *rig) {
		c := newCloud("c", sizedPool("w", 9))
		r.start([]*cloud{c})
		r.must(r.IncreaseSize("w", 1))
		c.with(func() { *c.group("w").Size = 0 })
		r.loopFor(2 * scanInterval)
		r.lists("w", "placeholder creating")
	})

	inBubble(t, "a listing that lags behind a delete retires no placeholder", func(r *rig) {
		c := newCloud("c", sizedPool("w", 9))
		m := c.add("w")
		r.start([]*cloud{c}, m.node())
		r.must(r.delete("w", m.node()))
		c.with(func() { c.machines = append(c.machines, m) })
		r.must(r.IncreaseSize("w", 1))
		r.loopFor(2 * scanInterval)
		r.lists("w", "c://1 deleting", "placeholder creating")
	})

	inBubble(t, "a placeholder that no listing can fill fails, and its machine is adopted later", func(r *rig) {
		c := newCloud("c", sizedPool("w", 9))
		r.start([]*cloud{c})
		r.must(r.IncreaseSize("w", 1))
		mend := c.failing("groups", abi.Transient)
		c.add("w")
		r.loopFor(staleAfter + scanInterval)
		r.lists("w", "placeholder transient")
		r.must(r.delete("w", fake(r.instances("w")[0].ID)))
		mend()
		r.relist()
		r.lists("w", "c://1 running")
		equal(r, "size", *c.group("w").Size, 1)
	})

	inBubble(t, "a failed launch reaches CA, and its capacity is then cancelled", func(r *rig) {
		c := newCloud("c", sizedPool("w", 9))
		r.start([]*cloud{c}, c.add("w").node())
		r.must(r.IncreaseSize("w", 1))
		c.with(func() { c.group("w").Failure = &abi.Error{Kind: abi.SoldOut, Message: "no capacity"} })
		r.loopFor(2 * scanInterval)
		r.lists("w", "c://1 running", "placeholder sold-out")
		r.must(r.delete("w", fake(r.instances("w")[1].ID)))
		r.loopFor(2 * scanInterval)
		r.lists("w", "c://1 running")
		equal(r, "size", *c.group("w").Size, 1)
	})

	inBubble(t, "capacity that cannot be cancelled is not counted, and is used first", func(r *rig) {
		c := newCloud("c", sizedPool("w", 9))
		r.start([]*cloud{c})
		r.must(r.IncreaseSize("w", 3))
		c.failing("resize", abi.Misconfigured)
		r.must(r.DecreaseTargetSize("w", -3))
		r.loopFor(time.Minute)
		r.lists("w")
		r.reports("still aims for 3")
		c.add("w")
		r.must(r.IncreaseSize("w", 2))
		r.loopFor(time.Minute)
		r.lists("w", "c://1 running", "placeholder creating")
		equal(r, "size", *c.group("w").Size, 3)
	})

	inBubble(t, "deleting a machine leaves no placeholder in its place", func(r *rig) {
		c := newCloud("c", sizedPool("w", 9))
		a, b := c.add("w").node(), c.add("w").node()
		r.start([]*cloud{c}, a, b)
		r.must(r.delete("w", a))
		r.must(r.IncreaseSize("w", 1))
		r.loopFor(time.Minute)
		r.lists("w", "c://2 running", "placeholder creating")
		equal(r, "resizes", c.count("resize"), 1)
	})
}
