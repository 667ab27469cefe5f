package provider

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/sdk/abi"
)

// pause stores one, and runs the loop in which it must take effect.
func (r *rig) pause(p guard.Pause) {
	r.t.Helper()
	p.Since = time.Now()
	r.must(requests.Pause(r.t.Context(), &r.pauseStore, p))
	r.loop()
}

func (r *rig) resume() {
	r.t.Helper()
	_, _, err := requests.Resume(r.t.Context(), &r.pauseStore, time.Now(), "", true, true)
	r.must(err)
	r.loop()
}

func (r *rig) failPauses(err error) { r.pauseStore.with(func() { r.pauseStore.loadErr = err }) }

func TestAPauseOfScaleUp(t *testing.T) {
	inCluster(t, "shows as a group at its maximum, and leaves the rest alone", func(r *rig) {
		c := newCloud("c", pool("w", 2, 5), pool("x", 0, 5))
		n := c.add("w").node()
		r.start([]*cloud{c}, n)
		r.pause(guard.Pause{Group: "w", Up: true, Reason: "a bad image"})
		r.hasGroups(bounds("w", 1, 1), bounds("x", 0, 5))
		r.refuses(r.IncreaseSize("w", 1), "scale-up is paused: a bad image")
		r.announced(journal.ScaleUpRefused, guard.Paused)
		r.reports("warning", "a bad image", "motley resume w --namespace ns")
		equal(r, "advice on the minimum", r.hasProblem("enforce-node-group-min-size"), false)
		r.must(r.IncreaseSize("x", 1))
		r.resume()
		r.hasGroups(bounds("w", 2, 5), bounds("x", 0, 5))
		equal(r, "still called paused", r.hasProblem("is paused"), false)
	})
	inCluster(t, "cancels the queue, and lets the creates in flight land", func(r *rig) {
		c := newCloud("c", pool("w", 0, 50))
		r.start([]*cloud{c})
		release := c.holding(abi.ExportCreate)
		r.must(r.IncreaseSize("w", 40))
		r.pause(guard.Pause{Up: true})
		r.hasGroups(bounds("w", 0, maxGroupChanges))
		release()
		r.resume()
		r.relist()
		equal(r, "creates", c.count(abi.ExportCreate), maxGroupChanges)
		equal(r, "instances", len(r.instances("w")), maxGroupChanges)
	})
	for export, group := range map[string]func() *abi.Group{
		abi.ExportCreate: func() *abi.Group { return pool("w", 0, 5) },
		abi.ExportResize: func() *abi.Group { return sizedPool("w", 5) },
	} {
		inCluster(t, "ends the retries of a "+export+" without an error that CA would back off from", func(r *rig) {
			c := newCloud("c", group())
			r.start([]*cloud{c})
			mend := c.intercept(export, func(func() error) error { return &abi.Error{Kind: abi.Transient, RetryAfterSeconds: 100} })
			r.must(r.IncreaseSize("w", 1))
			r.pause(guard.Pause{Up: true})
			r.lists("w")
			mend()
			r.resume()
			r.loopFor(3 * time.Minute)
			equal(r, "calls", c.count(export), 1)
		})
	}
	inCluster(t, "still counts a resize whose answer was lost", func(r *rig) {
		c := newCloud("c", sizedPool("w", 5))
		r.start([]*cloud{c})
		c.intercept(abi.ExportResize, func(effect func() error) error {
			return errors.Join(effect(), &abi.Error{Kind: abi.Transient, RetryAfterSeconds: 100})
		})
		r.must(r.IncreaseSize("w", 2))
		r.pause(guard.Pause{Up: true})
		r.relist()
		r.lists("w", "placeholder creating", "placeholder creating")
	})
	inCluster(t, "ends by itself", func(r *rig) {
		r.start([]*cloud{newCloud("c", pool("w", 0, 5))})
		r.pause(guard.Pause{Up: true, Until: time.Now().Add(time.Minute)})
		r.hasGroups(bounds("w", 0, 0))
		r.loopFor(time.Minute)
		r.hasGroups(bounds("w", 0, 5))
		r.hasHistory("paused: scale-up of all groups is paused until 2000-01-01T00:01:10Z", "resumed: the pause of scale-up of all groups has run out")
	})
}

func TestAPauseOfScaleDown(t *testing.T) {
	drained := func(r *rig) (*cloud, *machine) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		r.start([]*cloud{c}, m.node())
		r.api.taint(m.Name)
		return c, m
	}
	inCluster(t, "pins every Node, and refuses a drain that was under way", func(r *rig) {
		c, m := drained(r)
		r.pause(guard.Pause{Down: true})
		r.hears(m.node(), bounds("w", 5, 5))
		r.hasGroups(bounds("w", 0, 5))
		r.refuses(r.delete("w", m.node()), "scale-down of all groups is paused")
		r.must(r.IncreaseSize("w", 1))
		equal(r, "deletes", c.count(abi.ExportDelete), 0)
	})
	inCluster(t, "calls off a deletion that is being retried, and lifts the taint", func(r *rig) {
		c, m := drained(r)
		mend := c.intercept(abi.ExportDelete, func(func() error) error { return &abi.Error{Kind: abi.Transient, RetryAfterSeconds: 600} })
		r.must(r.delete("w", m.node()))
		r.pause(guard.Pause{Down: true})
		mend()
		r.loopFor(2 * scanInterval)
		equal(r, "tainted", r.api.tainted(m.Name), false)
		r.announced(journal.DeletionEnded, guard.Paused)
		r.resume()
		r.loopFor(15 * time.Minute)
		r.lists("w", m.ID+" running")
	})
	inCluster(t, "finishes a deletion that the plugin has begun", func(r *rig) {
		c, m := drained(r)
		mend := c.failing(abi.ExportDelete, abi.InProgress)
		r.must(r.delete("w", m.node()))
		r.pause(guard.Pause{Down: true})
		r.loopFor(3 * time.Minute)
		mend()
		r.loopFor(time.Minute)
		equal(r, "deleted", len(c.deleted), 1)
	})
	inCluster(t, "finishes one that a failed call had begun, without lifting the taint", func(r *rig) {
		c, m := drained(r)
		mend := c.intercept(abi.ExportDelete, func(func() error) error {
			c.with(func() { m.State = abi.Deleting })
			return &abi.Error{Kind: abi.Transient, RetryAfterSeconds: 30}
		})
		r.must(r.delete("w", m.node()))
		mend()
		r.pause(guard.Pause{Down: true})
		r.loopFor(time.Minute)
		equal(r, "deleted", len(c.deleted), 1)
		equal(r, "tainted", r.api.tainted(m.Name), true)
	})
	inCluster(t, "finishes one that shows as begun only after an outage", func(r *rig) {
		c, m := drained(r)
		c.with(func() {
			c.around = func(context.Context, string, func() error) error { return &abi.Error{Kind: abi.Transient} }
			m.State = abi.Deleting
		})
		r.must(r.delete("w", m.node()))
		r.pause(guard.Pause{Down: true})
		r.loopFor(time.Minute)
		equal(r, "tainted", r.api.tainted(m.Name), false)
		r.api.edit(m.Name, func(n *guard.Node) { n.Ready = false })
		c.with(func() { c.around = nil })
		r.relist()
		equal(r, "deleted", len(c.deleted), 1)
	})
	inCluster(t, "keeps a machine that never joined, and CA asks for it only once", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		m := r.order(c)
		r.pause(guard.Pause{Down: true})
		r.refuses(r.delete("w", fake(m.ID)), "paused")
		r.relist()
		r.lists("w", m.ID+" deleting")
		r.resume()
		r.lists("w", m.ID+" running")
		r.must(r.delete("w", fake(m.ID)))
		equal(r, "deleted", len(c.deleted), 1)
	})
	inCluster(t, "lets an operator release a machine", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		r.start([]*cloud{c})
		r.pause(guard.Pause{Down: true})
		r.refuses(r.delete("w", fake(m.ID)), "no record")
		equal(r, "granted", r.Grant(requests.Request{Action: requests.Release, Group: "w", Machine: m.ID, Since: r.Report().Kept[0].Since}), true)
		synctest.Wait()
		equal(r, "deleted", len(c.deleted), 1)
	})
	inCluster(t, "lets CA cancel a placeholder, and lowers the size afterwards", func(r *rig) {
		c := newCloud("c", sizedPool("w", 5))
		r.start([]*cloud{c})
		r.must(r.IncreaseSize("w", 1))
		r.pause(guard.Pause{Down: true})
		r.must(r.delete("w", fake(r.instances("w")[0].ID)))
		r.relist()
		r.lists("w")
		equal(r, "size", *c.group("w").Size, 1)
		r.resume()
		equal(r, "size", *c.group("w").Size, 0)
	})
}

func TestPausesOutlastTheProcess(t *testing.T) {
	inCluster(t, "a successor reads them before it resumes a deletion or sends an order", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		m := c.add("w")
		r.start([]*cloud{c}, m.node())
		r.api.taint(m.Name)
		mend := c.failing(abi.ExportDelete, abi.Transient)
		r.must(r.delete("w", m.node()))
		r.restart(c)
		mend()
		r.must(requests.Pause(r.t.Context(), &r.pauseStore, guard.Pause{Up: true, Down: true}))
		r.must(r.IncreaseSize("w", 1)) // CA has redialled in the middle of a loop.
		r.relist()
		r.lists("w", m.ID+" running")
		equal(r, "creates", c.count(abi.ExportCreate), 0)
		equal(r, "tainted", r.api.tainted(m.Name), false)
	})
	inCluster(t, "the history has each once, and they do not depend on the ledger", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		r.pause(guard.Pause{Group: "w", Up: true, Down: true})
		r.restart(c)
		r.loop()
		_, _, err := requests.Resume(r.t.Context(), &r.pauseStore, time.Now(), "w", false, true)
		r.must(err)
		r.loop()
		r.hasHistory("paused w: scaling is paused", "resumed w: an operator resumed scale-down")
		r.loseLedger(c)
		r.loop()
		r.hasGroups(bounds("w", 0, 0))
	})
}

func TestPausesThatCannotBeRead(t *testing.T) {
	away := fmt.Errorf("%w: %w", ledger.ErrAway, errAway)
	for name, spoil := range map[string]func(*rig, *cloud){
		"damaged":          func(r *rig, _ *cloud) { r.pauseStore.with(func() { r.pauseStore.data = []byte("paused: yes") }) },
		"in a closed file": func(r *rig, _ *cloud) { r.failPauses(fs.ErrPermission) },
		"away at a takeover": func(r *rig, c *cloud) {
			r.failPauses(away)
			r.restart(c)
		},
	} {
		inCluster(t, "stop everything when "+name, func(r *rig) {
			c := newCloud("c", pool("w", 0, 5))
			n := c.add("w").node()
			r.start([]*cloud{c}, n)
			spoil(r, c)
			r.relist()
			r.hasGroups(bounds("w", 0, 1))
			r.hears(n, bounds("w", 5, 5))
			r.refuses(r.IncreaseSize("w", 1), "it may be paused")
			r.reports("error", "changes no group", "motley resume")
			r.failPauses(nil)
			r.resume()
			r.must(r.IncreaseSize("w", 1))
		})
	}
	for name, spoil := range map[string]func(*rig, *cloud){
		"away later": func(r *rig, _ *cloud) { r.failPauses(away) },
		"forbidden": func(r *rig, c *cloud) {
			r.failPauses(apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "motley-requests", errors.New("RBAC")))
			r.restart(c)
		},
	} {
		inCluster(t, "stay as they were last read when "+name, func(r *rig) {
			c := newCloud("c", pool("w", 0, 5), pool("x", 0, 5))
			r.start([]*cloud{c})
			r.pause(guard.Pause{Group: "w", Up: true})
			spoil(r, c)
			r.relist()
			r.hasGroups(bounds("w", 0, 0), bounds("x", 0, 5))
		})
	}
}
