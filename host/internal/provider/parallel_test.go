package provider

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// startLimited makes each change take a second, and returns the most that have run side by side.
func (r *rig) startLimited(c *cloud, limit int, nodes ...abi.Node) (most func() int) {
	running, highest := 0, 0
	c.around = func(_ context.Context, export string, effect func() error) error {
		if export != abi.ExportGroups {
			c.with(func() { running++; highest = max(highest, running) })
			time.Sleep(time.Second)
			defer c.with(func() { running-- })
		}
		return effect()
	}
	rev := c.revision()
	rev.MaxParallelChanges = limit
	r.install(rev)
	r.start(nil, nodes...)
	return func() (n int) {
		c.with(func() { n = highest })
		return n
	}
}

func TestALimitOnParallelChanges(t *testing.T) {
	inCluster(t, "it holds for all groups and kinds of change together", func(r *rig) {
		c := newCloud("c", pool("a", 0, 9), pool("w", 0, 9), sizedPool("s", 9))
		c.twoSteps = true
		n := c.add("w").node()
		most := r.startLimited(c, 2, n)
		for _, group := range []string{"a", "w", "s"} {
			r.must(r.IncreaseSize(group, 4))
		}
		r.must(r.drain(n))
		r.loopFor(time.Minute)
		r.deleted(c, n.ProviderID)
		equal(r, "creates", c.count(abi.ExportCreate), 8)
		equal(r, "resizes", c.count(abi.ExportResize), 1)
		equal(r, "there were finishes", c.count(abi.ExportFinish) >= 8, true)
		equal(r, "the most at a time", most(), 2)
	})

	inCluster(t, "groups take turns", func(r *rig) {
		c := newCloud("c", pool("a", 0, 9), pool("b", 0, 9))
		r.startLimited(c, 1)
		r.must(r.IncreaseSize("a", 4))
		r.must(r.IncreaseSize("b", 2))
		r.loop()
		var order strings.Builder
		c.with(func() {
			for _, m := range c.machines {
				order.WriteString(m.group)
			}
		})
		equal(r, "the order", order.String(), "ababaa")
	})

	inCluster(t, "a delete that waited is put to the guard when its turn comes", func(r *rig) {
		c := newCloud("c", pool("w", 0, 9))
		n := c.add("w").node()
		r.startLimited(c, 1, n)
		release := c.holding(abi.ExportCreate)
		r.must(r.IncreaseSize("w", 1))
		r.must(r.drain(n))
		r.loop()
		r.api.untaint(n.Name)
		release()
		r.loopFor(time.Minute)
		equal(r, "deletes", c.count(abi.ExportDelete), 0)
		r.reports("deletion called off", n.Name)
	})
}
