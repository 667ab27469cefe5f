package provider

import (
	"errors"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/sdk/abi"
)

func priced(g *abi.Group, price float64) *abi.Group {
	g.HourlyPrice = price
	return g
}

// capAt must come before start.
func (r *rig) capAt(amount float64) {
	r.Close()
	r.config.MaxHourlyCost = &amount
	r.boot()
}

func (r *rig) costs(want float64) {
	r.t.Helper()
	equal(r, "the hourly cost", r.Report().Cost.Hourly, want)
}

func TestTheCap(t *testing.T) {
	inCluster(t, "of zero buys nothing, and lets groups shrink", func(r *rig) {
		r.capAt(0)
		c := newCloud("c", priced(pool("w", 0, 9), 1), priced(pool("empty", 1, 9), 1e-12))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		r.api.taint(n.Name)
		r.must(r.delete("w", n))
		r.relist()
		r.costs(0)
		r.refuses(r.IncreaseSize("w", 1), "past the --max-hourly-cost of 0")
		r.refuses(r.IncreaseSize("empty", 1), "past the --max-hourly-cost of 0")
	})
	inCluster(t, "leaves CA the cheaper group, and counts orders at once", func(r *rig) {
		r.capAt(10)
		dear, cheap := newCloud("a", priced(pool("dear", 0, 9), 4)), newCloud("b", priced(sizedPool("cheap", 20), 1))
		r.start([]*cloud{dear, cheap})
		r.hasGroups(bounds("dear", 0, 2), bounds("cheap", 0, 10))
		defer dear.holding(abi.ExportCreate)()
		r.must(r.IncreaseSize("dear", 2))
		r.hasGroups(bounds("dear", 0, 2), bounds("cheap", 0, 2))
		r.reports("warning", "dear", "with one more machine, all groups would cost 12 an hour")
		r.refuses(r.IncreaseSize("cheap", 3), "would cost 11 an hour, which is past the --max-hourly-cost of 10")
		r.announced(journal.ScaleUpRefused, guard.Cap)
		r.must(r.IncreaseSize("cheap", 2))
		r.relist()
		r.costs(10)
	})
	inCluster(t, "holds against requests that come at once", func(r *rig) {
		r.capAt(0.7)
		a, b := newCloud("a", priced(pool("w", 0, 50), 0.1)), newCloud("b", priced(sizedPool("s", 50), 0.1))
		r.start([]*cloud{a, b})
		var requests sync.WaitGroup
		for i := range 40 {
			requests.Go(func() { _ = r.IncreaseSize([]string{"w", "s"}[i%2], 1) }) // Most are refused.
		}
		requests.Wait()
		r.relist()
		equal(r, "machines bought", a.ordered+b.ordered, 7)
	})
	inCluster(t, "deletes nothing, and has room again once a machine is gone", func(r *rig) {
		r.capAt(2)
		c := newCloud("c", priced(pool("w", 0, 9), 1), priced(pool("x", 2, 9), 1))
		nodes := []abi.Node{c.add("w").node(), c.add("w").node(), c.add("w").node()}
		r.start([]*cloud{c}, nodes...)
		r.loopFor(20 * time.Minute)
		r.hasGroups(bounds("w", 0, 3), bounds("x", 0, 0))
		r.reports("all groups cost 3 an hour", "deletes nothing")
		equal(r, "deletes", c.count(abi.ExportDelete), 0)
		for _, n := range nodes[:2] {
			r.api.taint(n.Name)
			r.must(r.delete("w", n))
		}
		r.costs(3)
		r.relist()
		r.hasGroups(bounds("w", 0, 2), bounds("x", 1, 1))
	})
	inCluster(t, "frees the share of an order that is sold out at once", func(r *rig) {
		r.capAt(2)
		c := newCloud("c", priced(pool("w", 0, 9), 1))
		r.start([]*cloud{c})
		c.failing(abi.ExportCreate, abi.SoldOut)
		r.must(r.IncreaseSize("w", 2))
		r.costs(0)
	})
	for export, group := range map[string]*abi.Group{abi.ExportCreate: pool("w", 0, 9), abi.ExportResize: sizedPool("w", 9)} {
		inCluster(t, "counts a "+export+" that may have worked until a listing settles it", func(r *rig) {
			r.capAt(2)
			c := newCloud("c", priced(group, 1))
			r.start([]*cloud{c})
			c.failing(export, abi.Transient)
			r.must(r.IncreaseSize("w", 1))
			r.pause(guard.Pause{Up: true})
			r.costs(1)
			r.loopFor(2 * time.Minute)
			r.costs(0)
		})
	}
	inCluster(t, "does not build on a size that someone else has raised", func(r *rig) {
		r.capAt(4)
		c := newCloud("c", priced(sizedPool("s", 9), 1))
		r.start([]*cloud{c})
		c.with(func() { *c.group("s").Size = 3 })
		r.must(r.IncreaseSize("s", 2))
		r.relist()
		equal(r, "size", *c.group("s").Size, 3)
	})
}

func TestPrices(t *testing.T) {
	for name, price := range map[string]float64{"none": 0, "negative": -1, "NaN": math.NaN(), "infinite": math.Inf(1), "absurd": math.MaxFloat64} {
		inCluster(t, "a group whose price is "+name+" does not grow, and stops no other", func(r *rig) {
			r.capAt(3)
			c := newCloud("c", priced(pool("w", 0, 9), price), priced(pool("x", 0, 9), 1))
			r.start([]*cloud{c}, c.add("w").node())
			r.hasGroups(bounds("w", 0, 1), bounds("x", 0, 3))
			r.refuses(r.IncreaseSize("w", 1), "no price")
			r.reports("error", "no price", "overrides.w.hourlyPrice")
			r.costs(0)
		})
	}
	inCluster(t, "without a cap, none is needed", func(r *rig) {
		c := newCloud("c", pool("w", 0, 9), priced(pool("x", 0, 9), 0.5))
		rev := c.revision()
		rev.PriceFactor = 3
		r.install(rev)
		r.start(nil)
		r.must(errors.Join(r.IncreaseSize("w", 1), r.IncreaseSize("x", 2)))
		r.costs(3)
		equal(r, "reported", r.hasProblem("price"), false)
	})
	inCluster(t, "the last one holds for a group's machines when it vanishes, also after a restart", func(r *rig) {
		r.capAt(5)
		c := newCloud("c", priced(pool("w", 0, 9), 2), priced(pool("x", 0, 9), 1))
		r.start([]*cloud{c}, c.add("w").node())
		c.with(func() { c.group("w").HourlyPrice = 0 })
		r.relist()
		r.restart(c)
		r.relist()
		r.hasGroups(bounds("w", 0, 1), bounds("x", 0, 3))
	})
	inCluster(t, "a rise drops the orders that no longer fit", func(r *rig) {
		r.capAt(6)
		c := newCloud("c", priced(pool("w", 0, 9), 1))
		r.start([]*cloud{c})
		mend := c.failing(abi.ExportCreate, abi.Transient)
		r.must(r.IncreaseSize("w", 6))
		c.with(func() { c.group("w").HourlyPrice = 3 })
		r.loopFor(3 * scanInterval)
		mend()
		r.relist()
		if c.ordered > 2 {
			r.t.Fatalf("%d machines were bought at 3 each", c.ordered)
		}
		r.announced(journal.ScaleUpRefused, guard.Cap)
	})
	inCluster(t, "a fall does not apply to outdated machines", func(r *rig) {
		r.capAt(10)
		c := newCloud("c", priced(pool("w", 0, 20), 4))
		old, other := c.add("w"), c.add("w")
		r.start([]*cloud{c}, old.node(), other.node())
		c.with(func() { c.group("w").HourlyPrice, old.Outdated = 1, "its type is large" })
		r.relist()
		r.costs(5)
		r.restart(c)
		r.relist()
		r.costs(5)
	})
}

func TestTheCapCountsWhatIsNotListed(t *testing.T) {
	two := func(r *rig) (down, up *cloud) {
		r.capAt(5)
		down, up = newCloud("a", priced(pool("w", 0, 9), 2)), newCloud("b", priced(pool("x", 0, 9), 1))
		r.start([]*cloud{down, up}, down.add("w").node(), down.add("w").node())
		r.relist()
		return down, up
	}
	inCluster(t, "a cloud that is down after a restart, by the ledger", func(r *rig) {
		down, up := two(r)
		down.failing(abi.ExportGroups, abi.Transient)
		r.restart(down, up)
		r.loopFor(time.Hour)
		r.hasGroups(bounds("x", 0, 1))
	})
	inCluster(t, "and without the ledger, nothing grows until it lists", func(r *rig) {
		down, up := two(r)
		mend := down.failing(abi.ExportGroups, abi.Transient)
		r.loseLedger(down, up)
		r.relist()
		r.hasGroups(bounds("x", 0, 0))
		r.reports("error", "neither a listing nor the ledger")
		mend()
		r.relist()
		r.hasGroups(bounds("w", 0, 2), bounds("x", 0, 1))
	})
	inCluster(t, "a removed plugin's machines, for as long as they have Nodes", func(r *rig) {
		two(r)
		r.Remove("a")
		r.relist()
		r.costs(4)
		r.leave(r.nodes[0])
		r.loop()
		r.costs(2)
	})
	inCluster(t, "what a slow listing will show after a takeover", func(r *rig) {
		slow, up := two(r)
		r.redial()
		slow.with(func() { slow.group("w").HourlyPrice = 2.5 })
		release := slow.holding(abi.ExportGroups)
		r.must(r.IncreaseSize("x", 1))
		r.loop()
		release()
		synctest.Wait()
		r.relist()
		equal(r, "creates", up.count(abi.ExportCreate), 0)
		r.lists("x")
	})
}
