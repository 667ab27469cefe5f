package provider

import (
	"context"
	"testing"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// startPaced runs a cloud whose listings cost so many of 1,000 requests an hour, until its first credit is spent.
func (r *rig) startPaced(cost int) *cloud {
	c := newCloud("c", pool("w", 0, 500))
	c.listingCost = cost
	rev := c.revision()
	rev.ListRequestsPerHour = 1000
	r.install(rev)
	r.start(nil)
	r.loopFor(20 * time.Minute)
	return c
}

func (c *cloud) listingsDuring(work func()) int {
	before := c.count(abi.ExportGroups)
	work()
	return c.count(abi.ExportGroups) - before
}

func TestListingsKeepTheirPace(t *testing.T) {
	inBubble(t, "cheap ones come as often as without it", func(r *rig) {
		c := r.startPaced(3)
		equal(r, "listings in an hour", c.listingsDuring(func() { r.loopFor(time.Hour) }), 60)
	})

	inBubble(t, "dear ones are spread, and leave credit for a scale-up", func(r *rig) {
		c := r.startPaced(50)
		equal(r, "listings in an idle hour", c.listingsDuring(func() { r.loopFor(time.Hour) }), 20)
		for range 3 {
			equal(r, "listings in the loop after an order", c.listingsDuring(func() {
				r.must(r.IncreaseSize("w", 1))
				r.loopFor(scanInterval)
			}), 1)
		}
		equal(r, "listings in an hour of orders", c.listingsDuring(func() {
			for range 120 {
				r.must(r.IncreaseSize("w", 1))
				r.loopFor(3 * scanInterval)
			}
		}), 20)
		equal(r, "creates", c.count(abi.ExportCreate), 123)
	})

	inBubble(t, "failed ones count", func(r *rig) {
		c := r.startPaced(50)
		c.with(func() {
			c.around = func(context.Context, string, func() error) error {
				return &abi.Error{Kind: abi.Transient, Message: "the last page failed"}
			}
		})
		if listings := c.listingsDuring(func() { r.loopFor(time.Hour) }); listings < 20 || listings > 24 {
			r.t.Errorf("%d listings in an hour, want 20 and the credit of at most 4", listings)
		}
	})

	inBubble(t, "no group goes stale for it, and a takeover lists at once", func(r *rig) {
		c := r.startPaced(5000)
		equal(r, "listings in an hour", c.listingsDuring(func() {
			for range 360 {
				r.loopFor(scanInterval)
				r.unfrozen()
			}
		}), 15)
		for range 2 {
			equal(r, "listings at a takeover", c.listingsDuring(func() {
				r.redial()
				r.loop()
			}), 1)
			r.unfrozen()
		}
	})
}
