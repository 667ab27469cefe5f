package provider

import (
	"testing"
	"time"

	"github.com/motley/motley/sdk/abi"
)

func (e *edited) setSize(size int) { e.with(func() { *e.group("w").Size = size }) }

func TestReadsThatLagBehindASize(t *testing.T) {
	for name, between := range map[string]func(*rig, *edited){
		"a second raise": func(r *rig, _ *edited) { r.must(r.IncreaseSize("w", 1)) },
		"a delete":       func(r *rig, e *edited) { r.must(r.drain(e.machines[0].node())) },
	} {
		inCluster(t, "the size from before a raise is not built on after "+name, func(r *rig) {
			e := r.startFull(sizedPool("w", 20), 3)
			r.must(r.IncreaseSize("w", 5))
			between(r, e)
			e.setSize(3)
			r.must(r.IncreaseSize("w", 1))
			time.Sleep(10 * time.Second)
			equal(r, "the size, as read", *e.group("w").Size, 3)
		})
	}

	for _, restart := range []bool{false, true} {
		inCluster(t, "a raise that no listing has shown holds for minutes", func(r *rig) {
			e := r.startFull(sizedPool("w", 20), 3)
			r.must(r.IncreaseSize("w", 5))
			e.setSize(3)
			r.loopFor(2 * time.Minute)
			if restart {
				r.restartWith(e)
			}
			r.must(r.IncreaseSize("w", 1))
			r.loop()
			equal(r, "the size, as read", *e.group("w").Size, 3)
			e.setSize(8)
			r.loopFor(time.Minute)
			equal(r, "the size", *e.group("w").Size, 9)
		})
	}

	for name, wait := range map[string]func(*rig, *edited){
		"after a listing has shown the raise": func(r *rig, e *edited) {
			r.loopFor(time.Minute)
			e.setSize(3)
		},
		"in the end": func(r *rig, e *edited) {
			e.setSize(3)
			r.loopFor(6 * time.Minute)
		},
	} {
		inCluster(t, "a size that someone else lowered is believed "+name, func(r *rig) {
			e := r.startFull(sizedPool("w", 20), 3)
			r.must(r.IncreaseSize("w", 5))
			wait(r, e)
			r.relist()
			r.must(r.IncreaseSize("w", 1))
			equal(r, "the size", *e.group("w").Size, 4)
		})
	}

	inCluster(t, "the size from before deletes is not built on", func(r *rig) {
		e := r.startFull(sizedPool("w", 20), 6)
		r.must(r.drain(e.machines[0].node()))
		r.must(r.drain(e.machines[0].node()))
		e.setSize(6)
		r.must(r.IncreaseSize("w", 1))
		time.Sleep(10 * time.Second)
		equal(r, "the size, as read", *e.group("w").Size, 6)
		e.setSize(4)
		r.loopFor(time.Minute)
		equal(r, "the size", *e.group("w").Size, 5)
	})
}

func TestRaisesDuringASurge(t *testing.T) {
	launch := func(r *rig, e *edited, count int) {
		e.with(func() {
			for range count {
				e.make("w", "")
			}
		})
		r.relist()
	}
	target := func(r *rig) int {
		size, err := r.TargetSize("w")
		r.must(err)
		return size
	}

	inCluster(t, "a raise is awaited, and the next builds on it", func(r *rig) {
		e := r.startFull(sizedPool("w", 20), 4)
		launch(r, e, 4)
		r.must(r.IncreaseSize("w", 3))
		r.loopFor(time.Minute)
		equal(r, "the target", target(r), 11)
		launch(r, e, 3)
		r.must(r.IncreaseSize("w", 1))
		equal(r, "the size", *e.group("w").Size, 8)
	})

	inCluster(t, "a raise that the surge absorbs is awaited no longer than that lasts", func(r *rig) {
		e := r.startFull(sizedPool("w", 20), 4)
		launch(r, e, 4)
		r.must(r.IncreaseSize("w", 1))
		e.with(func() { e.machines = e.machines[:5] })
		r.relist()
		r.relist()
		r.relist()
		equal(r, "the target", target(r), 5)
	})

	inCluster(t, "a successor knows of the surge", func(r *rig) {
		e := r.startFull(sizedPool("w", 20), 4)
		launch(r, e, 4)
		r.restartWith(e)
		r.must(r.IncreaseSize("w", 1))
		equal(r, "the size", *e.group("w").Size, 5)
	})
}

// Each deletion lowers the size, so one of a machine that the cloud was about to end would cost a second, undrained.
func TestNoNodeIsDrainedDuringASurge(t *testing.T) {
	inCluster(t, "until it ends", func(r *rig) {
		e := r.startFull(sizedPool("w", 20), 4)
		var successor *machine
		e.with(func() { successor = e.make("w", "") })
		r.relist()
		r.join(successor.node())
		r.loop()
		r.hears(e.machines[0].node(), bounds("w", 20, 20))
		r.hasGroups(bounds("w", 0, 20))
		r.reports("w", "is replacing machines")

		r.leave(e.machines[0].node())
		e.with(func() { e.machines = e.machines[1:] })
		r.relist()
		r.relist()
		r.relist()
		r.hears(successor.node(), bounds("w", 0, 20))
	})
}

func TestAFailedRaiseThatTheCloudTakesBack(t *testing.T) {
	inCluster(t, "CA hears of the failure", func(r *rig) {
		e := r.startFull(sizedPool("w", 20), 1)
		r.must(r.IncreaseSize("w", 2))
		r.loop()
		e.setSize(1)
		e.with(func() { e.group("w").Failure = &abi.Error{Kind: abi.SoldOut, Message: "none left"} })
		r.loopFor(2 * time.Minute)
		r.lists("w", "c://1 running", "placeholder sold-out", "placeholder sold-out")
		r.reports("none left")
		for _, in := range r.instances("w")[1:] {
			r.must(r.delete("w", fake(in.ID)))
		}
		r.relist()
		r.lists("w", "c://1 running")
		equal(r, "the resizes", e.count(abi.ExportResize), 1)
	})
}

func TestAProviderIDThatTheCloudReuses(t *testing.T) {
	for name, joins := range map[string]bool{"a launch follows an evicted Node": true, "a stranger stays one under a new ID": false} {
		inCluster(t, name, func(r *rig) {
			e := r.startFull(sizedPool("w", 20), 3)
			r.restart()
			first := e.add("w")
			e.with(func() { first.ProviderID = "c://reused" })
			node := abi.Node{Name: first.Name, ProviderID: first.ProviderID}
			if joins {
				r.join(node)
			}
			r.restartWith(e)
			r.relist()
			e.with(func() { e.machines = e.machines[:3] })
			e.setSize(3)
			r.leave(node)
			r.loopFor(3 * time.Minute)

			r.must(r.IncreaseSize("w", 1))
			e.with(func() {
				next := e.make("w", first.Name)
				next.ProviderID, next.Error = first.ProviderID, &abi.Error{Kind: abi.SoldOut, Message: "none left"}
			})
			r.relist()
			err := r.delete("w", fake(first.ProviderID))
			equal(r, "deleted", err == nil && e.count(abi.ExportDelete) == 1, joins)
		})
	}
}

func TestAMachineThatHoldsItsPlaceCountsAgainstTheMaximum(t *testing.T) {
	inCluster(t, "while it is being deleted", func(r *rig) {
		e := r.startFull(sizedPool("w", 4), 3)
		e.with(func() { e.machines[0].State, e.machines[0].HoldsPlace = abi.Deleting, true })
		e.setSize(2)
		r.relist()
		r.target(2)
		r.hasGroups(bounds("w", 0, 3))
		r.refuses(r.IncreaseSize("w", 2), "maximum")
		r.must(r.IncreaseSize("w", 1))
		equal(r, "the size", *e.group("w").Size, 3)
	})
}
