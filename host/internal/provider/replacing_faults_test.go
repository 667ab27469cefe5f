package provider

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/replacer"
	"github.com/motley/motley/sdk/abi"
)

// dieAfter ends the process the moment that it has written the ledger so many more times, and reports whether that has happened.
func (f *fleet) dieAfter(writes int) (dead func() bool) {
	p := f.Provider
	f.ledger.with(func() {
		f.ledger.saved = func() {
			if writes--; writes > 0 {
				return
			}
			f.ledger.with(func() { f.ledger.saveErr, f.ledger.saved = errAway, nil })
			p.mu.Lock()
			defer p.mu.Unlock()
			p.stepDownLocked("it was killed")
		}
	})
	return func() (dead bool) {
		f.ledger.with(func() { dead = f.ledger.saveErr != nil })
		return dead
	}
}

func (f *fleet) revive() {
	f.Close()
	f.ledger.with(func() { f.ledger.saveErr, f.ledger.saved = nil, nil })
	f.restart(f.cloud)
}

func TestReplacingOutlivesAKillAfterEachWrite(t *testing.T) {
	for _, drainFirst := range []bool{false, true} {
		for _, kind := range []string{"created", "resized"} {
			for writes, killed := 1, true; killed; writes++ {
				killed = false
				groups := eachKind(map[bool]int{false: 4, true: 2}[drainFirst])[kind]
				withFleet(t, fmt.Sprintf("%s/drain first %v/write %d", kind, drainFirst, writes), 2, groups, func(f *fleet) {
					dead := f.dieAfter(writes)
					f.replace(ledger.ReplaceOptions{DrainFirst: drainFirst}, f.old[0], abi.Node{Name: "nobody"})
					slices.Reverse(f.requests[0].Nodes)
					for i := 0; i < 40 && !dead() && f.statusOf(f.old[0]).Step != ledger.Replaced; i++ {
						f.step()
					}
					killed = dead()
					f.revive()
					f.reach(f.old[0], ledger.Replaced, "")
					f.stepFor(2 * time.Minute)
					f.has(1, f.old[0])
				})
			}
		}
	}
}

func (f *fleet) markOutdated(how string) {
	f.cloud.with(func() {
		for _, m := range f.cloud.machines {
			m.Outdated = how
		}
	})
}

func TestReplacingOutdatedNodes(t *testing.T) {
	for name, drainFirst := range map[string]bool{"adding first": false, "draining first": true} {
		groups := eachKind(map[bool]int{false: 9, true: 3}[drainFirst])["created"]
		withFleet(t, "ends if the new machine is outdated too/"+name, 3, groups, func(f *fleet) {
			f.markOutdated("its image is a, not b")
			f.relist()
			f.replace(ledger.ReplaceOptions{Outdated: true, DrainFirst: drainFirst}, f.old...)
			for range 100 {
				f.markOutdated("its image is a, not b")
				f.step()
			}
			f.reach(f.old[0], ledger.Failed, "is outdated too: its image is a, not b")
			equal(f.rig, "machines ordered", f.cloud.ordered, 1)
			equal(f.rig, "drained", f.count("taint") > 0, drainFirst)
		})
	}
	withFleet(t, "leaves those that are current again", 3, eachKind(9)["created"], func(f *fleet) {
		f.markOutdated("its image is a, not b")
		f.relist()
		mend := f.block(f.stuck, f.old[0], "a budget")
		f.replace(ledger.ReplaceOptions{Outdated: true}, f.old...)
		f.reach(f.old[0], ledger.Draining, "a budget")
		f.markOutdated("")
		f.cloud.with(func() { f.cloud.groups[0].CannotGrow = &abi.Problem{Cause: "its image is gone", Fix: "Name another."} })
		f.relist()
		mend()
		f.reach(f.old[2], ledger.Waiting, "its image is gone")
		f.cloud.with(func() { f.cloud.groups[0].CannotGrow = nil })
		f.reach(f.old[2], ledger.Skipped, "no longer outdated")
		f.stepFor(5 * time.Minute)
		f.has(1, f.old[0])
	})
}

func TestTheNewMachineOfAGroupThatTheCloudRuns(t *testing.T) {
	// run gives the test a cloud that has been asked for a machine, and launches none by itself.
	run := func(name string, test func(f *fleet)) {
		withFleet(t, name, 3, eachKind(9)["resized"], func(f *fleet) {
			f.replace(plainly, f.old[0])
			f.reach(f.old[0], ledger.Adding, "ordered")
			test(f)
			f.loopFor(20 * time.Minute)
			equal(f.rig, "the step", f.statusOf(f.old[0]).Step, ledger.Failed)
			equal(f.rig, "taints", f.count("taint"), 0)
		})
	}
	run("is not an old one whose Node has registered anew", func(f *fleet) {
		f.loop()
		f.leave(f.old[1])
		f.join(f.old[1])
		f.loop()
		f.restart(f.cloud)
	})
	run("is not the only one that came, when CA wanted one too", func(f *fleet) {
		f.must(f.IncreaseSize("w", 1))
		f.loop()
		f.join(f.cloud.add("w").node())
		f.relist()
		f.cloud.with(func() { f.cloud.groups[0].Failure = &abi.Error{Kind: abi.SoldOut, Message: "no capacity"} })
		f.relist()
	})
}

func TestDrainingFirstNeedsAWayBack(t *testing.T) {
	atMinimum, bare := sizedPool("w", 2), pool("w", 0, 1)
	atMinimum.MinSize, bare.Template = 2, nil
	for why, group := range map[string]*abi.Group{"below its minimum": atMinimum, "no template": bare} {
		withFleet(t, why, group.MaxSize, []*abi.Group{group}, func(f *fleet) {
			f.replace(ledger.ReplaceOptions{DrainFirst: true}, f.old[0])
			f.stepFor(5 * time.Minute)
			f.has(0)
			f.reach(f.old[0], ledger.Waiting, why)
		})
	}
	priced := pool("w", 0, 9)
	priced.HourlyPrice = 1
	withFleet(t, "and waits for the room that the last machine leaves", 2, []*abi.Group{priced}, func(f *fleet) {
		f.replace(ledger.ReplaceOptions{DrainFirst: true}, f.old...)
		mend := f.cloud.intercept(abi.ExportDelete, func(func() error) error { return nil })
		f.reach(f.old[0], ledger.Deleting, "")
		for range 12 {
			f.cloud.with(func() { f.cloud.find(f.old[0].ProviderID).State = abi.Deleting })
			f.loop()
		}
		equal(f.rig, "the first", f.statusOf(f.old[0]).Step, ledger.Replaced)
		equal(f.rig, "taints of the second", f.count("taint "+f.old[1].Name), 0)
		mend()
		f.cloud.with(func() { f.cloud.drop(f.old[0].ProviderID) })
		f.reach(f.old[1], ledger.Adding, "ordered")
		equal(f.rig, "taints of the second", f.count("taint "+f.old[1].Name), 0)
	}, func(c *Config) { c.MaxHourlyCost = new(3.5) })
}

func TestReplacingAmidChanges(t *testing.T) {
	run := func(name string, test func(f *fleet)) { withFleet(t, name, 2, eachKind(4)["created"], test) }
	run("a pause holds one whose deletion is being retried", func(f *fleet) {
		mend := f.cloud.failing(abi.ExportDelete, abi.Transient)
		f.replace(plainly, f.old...)
		f.reach(f.old[0], ledger.Deleting, "not yet deleted")
		resume := f.pause(guard.Pause{Down: true, Reason: "incident"})
		f.stepFor(time.Hour)
		f.reach(f.old[0], ledger.Adding, "paused: incident")
		equal(f.rig, "tainted", f.tainted(f.old[0]), false)
		mend()
		resume()
		f.reach(f.old[1], ledger.Replaced, "")
		f.has(2, f.old...)
	})
	run("a pod that comes while the deletion is retried keeps its machine", func(f *fleet) {
		mend := f.cloud.failing(abi.ExportDelete, abi.Transient)
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Deleting, "not yet deleted")
		f.with(func() { f.late = map[string]string{f.old[0].Name: "default/late"} })
		mend()
		f.reach(f.old[0], ledger.Failed, "the pod default/late has come")
		f.step()
		equal(f.rig, "tainted", f.tainted(f.old[0]), false)
		f.has(1)
	})
	withFleet(t, "a pause does not cost a group the machine that was drained first", 2, eachKind(2)["created"], func(f *fleet) {
		f.replace(ledger.ReplaceOptions{DrainFirst: true}, f.old[0])
		f.reach(f.old[0], ledger.Deleting, "")
		resume := f.pause(guard.Pause{Up: true})
		f.stepFor(time.Hour)
		f.has(0, f.old[0])
		resume()
		f.reach(f.old[0], ledger.Replaced, "")
		f.has(1, f.old[0])
	})
	run("Motley's taint on a Node in no group goes when no drain could last longer", func(f *fleet) {
		stray := abi.Node{Name: "stray", ProviderID: "other://1"}
		f.join(stray)
		f.rig.api.edit(stray.Name, func(n *guard.Node) {
			n.Taint = guard.ReplacementDrain(n.Name, n.UID, time.Now().Add(time.Hour-replacer.Lifetime)).Taint
		})
		f.loopFor(50 * time.Minute)
		equal(f.rig, "tainted within the day", f.tainted(stray), true)
		f.loopFor(20 * time.Minute)
		equal(f.rig, "tainted after it", f.tainted(stray), false)
	})
	run("a drain times out although the ledger cannot be written", func(f *fleet) {
		f.block(f.stuck, f.old[0], "a budget")
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Draining, "a budget")
		f.ledger.with(func() { f.ledger.loadErr = errAway })
		f.stepFor(replacer.DefaultDrainTimeout + time.Minute)
		equal(f.rig, "tainted", f.tainted(f.old[0]), false)
		f.reach(f.old[0], ledger.Failed, "the ledger cannot be written")
	})
	run("a slow listing after a restart does not cut a long wait short", func(f *fleet) {
		f.replace(ledger.ReplaceOptions{DrainSeconds: 7200}, f.old[0])
		f.reach(f.old[0], ledger.Adding, "ordered")
		mend := f.block(f.pods.refusals, f.old[0], "a job")
		f.stepFor(time.Hour)
		f.restart(f.cloud)
		release := f.cloud.holding(abi.ExportGroups)
		f.loopFor(3 * scanInterval)
		release()
		mend()
		f.reach(f.old[0], ledger.Replaced, "")
	})
	run("a new machine that has gone is forgotten", func(f *fleet) {
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Adding, "ordered")
		f.block(f.pods.refusals, f.old[0], "a job")
		f.reach(f.old[0], ledger.Adding, "a job")
		f.pause(guard.Pause{Up: true})
		f.cloud.with(func() { f.cloud.drop(f.nodes[2].ProviderID) })
		f.reach(f.old[0], ledger.Waiting, "paused")
		equal(f.rig, "the Node to check the pods against", f.statusOf(f.old[0]).NewNode, "")
	})
	run("a request that outlives the ledger spares a namesake", func(f *fleet) {
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Replaced, "")
		f.stepFor(time.Hour)
		f.cloud.with(func() { f.cloud.make("w", f.old[0].Name) })
		f.stepFor(5 * time.Minute)
		f.loseLedger(f.cloud)
		f.stepFor(10 * time.Minute)
		f.has(1, f.old[0])
		f.reach(f.old[0], ledger.Skipped, "has joined since")
	})
	run("a record that is damaged drains nothing", func(f *fleet) {
		f.booting = true
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Adding, "has no Ready Node")
		f.Close()
		f.ledger.data = []byte(strings.NewReplacer(`"orderedAt"`, `"a"`, `"order"`, `"b"`, `"earlier"`, `"c"`).Replace(f.ledger.text()))
		f.restart(f.cloud)
		f.reach(f.old[0], ledger.Failed, "damaged")
		equal(f.rig, "taints", f.count("taint"), 0)
	})
}

func TestOverflowBuysEverFewerMachinesInVain(t *testing.T) {
	withFleet(t, "when the drain never ends", 1, []*abi.Group{pool("cheap", 0, 99), sizedPool("dear", 9)}, func(f *fleet) {
		f.block(f.stuck, f.old[0], "a budget")
		f.stepFor(6 * time.Hour)
		f.restart(f.cloud)
		f.stepFor(6 * time.Hour)
		// Each try takes a quarter of an hour, and the pauses are of 10, 20, 40, 80, 160 and 320 minutes.
		f.has(6)
	}, func(c *Config) {
		c.Overflow = replacer.Overflow{Rules: []replacer.Rule{{Preferred: "cheap", Fallbacks: []string{"dear"}}}, Delay: replacer.DefaultDelay}
	})
}
