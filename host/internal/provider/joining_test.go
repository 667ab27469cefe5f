package provider

import (
	"testing"
	"time"

	"github.com/motley/motley/sdk/abi"
)

func TestMachinesThatNeverJoinAreAnError(t *testing.T) {
	order := func(r *rig, c *cloud) (m *machine) {
		r.must(r.IncreaseSize("w", 1))
		r.relist()
		c.with(func() {
			if c.group("w").Size != nil {
				c.make("w", "")
			}
			m = c.machines[len(c.machines)-1]
			m.State = abi.Running
		})
		r.relist()
		return m
	}
	loseOne := func(r *rig, group *abi.Group) *cloud {
		c := newCloud("c", group)
		r.start([]*cloud{c}, c.add("w").node())
		m := order(r, c)
		r.loopFor(15 * time.Minute)
		r.must(r.delete("w", fake(m.ID)))
		r.relist()
		r.reports("error", "never joined the cluster")
		equal(r, "the obstacle", r.Report().Groups[0].Obstacle, "not-joining")
		return c
	}
	for kind, group := range map[string]*abi.Group{"create": pool("w", 0, 5), "resize": sizedPool("w", 5)} {
		inCluster(t, "until one joins after a "+kind, func(r *rig) {
			next := order(r, loseOne(r, group))
			r.reports("error", "never joined the cluster")
			r.join(next.node())
			r.relist()
			equal(r, "the obstacle", r.Report().Groups[0].Obstacle, "")
		})
	}
	inCluster(t, "for an hour", func(r *rig) {
		loseOne(r, pool("w", 0, 5))
		r.loopFor(time.Hour)
		equal(r, "still reported", r.hasProblem("never joined the cluster"), false)
	})
}
