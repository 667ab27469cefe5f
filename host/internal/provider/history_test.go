package provider

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/sdk/abi"
)

// hasHistory checks the stored history, whose lines are written as "ACTION GROUP ID: REASON".
func (r *rig) hasHistory(want ...string) {
	r.t.Helper()
	r.loop()
	state, err := ledger.Read(r.t.Context(), r.ledger)
	r.must(err)
	var got []string
	for _, c := range state.History {
		got = append(got, strings.TrimSpace(c.Action+" "+c.Group+" "+c.ID)+": "+c.Reason)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the history is %q, want %q", got, want)
	}
}

func TestTheHistoryHasEachMachineOnce(t *testing.T) {
	const created, deleted = "created w c://1: Cluster Autoscaler scaled the group up", "deleted w c://1: Cluster Autoscaler drained its Node"
	inCluster(t, "from its order to its drain", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		m := r.order(c)
		r.restart(c)
		r.join(m.node())
		r.relist()
		r.api.taint(m.Name)
		r.must(r.delete("w", m.node()))
		r.relist()
		r.hasHistory(created, deleted)
	})
	inCluster(t, "when only a listing tells that a create or a delete worked", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		lose := func(effect func() error) error {
			return errors.Join(effect(), &abi.Error{Kind: abi.Transient, RetryAfterSeconds: 100})
		}
		c.intercept(abi.ExportCreate, lose)
		m := r.order(c)
		r.join(m.node())
		r.relist()
		c.intercept(abi.ExportDelete, lose)
		r.api.taint(m.Name)
		r.must(r.delete("w", m.node()))
		r.leave(m.node())
		r.relist()
		r.hasHistory(created, deleted)
	})
	inCluster(t, "when CA restarts in the middle of a create", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5))
		r.start([]*cloud{c})
		release := c.holding(abi.ExportCreate)
		r.must(r.IncreaseSize("w", 1))
		r.redial()
		r.relist()
		release()
		r.hasHistory("ScaleUpRefused w: the orders for 1 machines ended with the connection that gave them", created)
	})
	inCluster(t, "in a group that the cloud runs", func(r *rig) {
		c := newCloud("c", sizedPool("w", 5))
		r.start([]*cloud{c})
		r.must(r.IncreaseSize("w", 1))
		r.join(c.add("w").node())
		r.relist()
		r.join(c.add("w").node())
		r.relist()
		r.hasHistory("resized w: from 0 to 1: Cluster Autoscaler scaled the group up", created,
			"created w c://2: the cloud launched it for a size or a replacement that Motley did not ask for")
	})
	inCluster(t, "but not one that was there before", func(r *rig) {
		c := newCloud("c", pool("w", 0, 5), sizedPool("s", 5))
		r.start([]*cloud{c}, c.add("w").node(), c.add("s").node())
		r.relist()
		r.hasHistory()
	})
}

func TestTheHistoryKeepsItsLastLines(t *testing.T) {
	inBubble(t, "", func(r *rig) {
		c := newCloud("c", pool("w", 0, 600))
		r.start([]*cloud{c})
		// The creates of one scale-up end in any order.
		for _, machines := range []int{1, 509} {
			r.must(r.IncreaseSize("w", machines))
			time.Sleep(time.Minute)
		}
		history := r.History()
		equal(r, "lines", len(history), 500)
		equal(r, "has the first", slices.ContainsFunc(history, func(c ledger.Change) bool { return c.ID == "c://1" }), false)
	})
}
