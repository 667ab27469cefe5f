package provider

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/replacer"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/sdk/abi"
)

// fleet is a rig whose cloud launches what it owes, and whose machines join and leave by themselves.
type fleet struct {
	*rig
	*pods
	cloud *cloud
	// old holds the Nodes that were there at the start.
	old      []abi.Node
	requests []requests.Request
	// booting keeps new machines from joining.
	booting bool
	// calls holds those to the API server. The mutex of pods guards it.
	calls []string
}

// withFleet runs a test with these groups, of which the last has so many machines.
func withFleet(t *testing.T, name string, machines int, groups []*abi.Group, test func(f *fleet), configure ...func(*Config)) {
	inCluster(t, name, func(r *rig) {
		f := &fleet{rig: r, pods: newPods(r.api), cloud: newCloud("c", groups...)}
		r.config.Drainer = observed{f.pods, func(call string, move replacer.Move) {
			f.with(func() { f.calls = append(f.calls, call+" "+move.Drain.Node) })
		}}
		for _, change := range configure {
			change(&r.config)
		}
		r.Close()
		r.boot()
		for range machines {
			f.old = append(f.old, f.cloud.add(groups[len(groups)-1].Name).node())
		}
		r.start([]*cloud{f.cloud}, f.old...)
		r.loopFor(2 * scanInterval)
		test(f)
	})
}

func (f *fleet) step() {
	f.t.Helper()
	var running []abi.Node
	f.cloud.with(func() {
		for _, g := range f.cloud.groups {
			for g.Size != nil && len(f.cloud.in(g.Name)) < *g.Size {
				f.cloud.make(g.Name, "")
			}
		}
		for _, m := range f.cloud.machines {
			m.State, running = abi.Running, append(running, m.node())
		}
	})
	among := func(nodes []abi.Node, n abi.Node) bool {
		return slices.ContainsFunc(nodes, func(other abi.Node) bool { return other.Name == n.Name })
	}
	time.Sleep(time.Second)
	for _, n := range running {
		if !among(f.nodes, n) && !f.booting {
			f.join(n)
		}
	}
	for _, n := range f.nodes {
		if !among(running, n) {
			f.leave(n)
		}
	}
	for _, req := range f.requests {
		f.Grant(req)
	}
	f.loop()
}

func (f *fleet) stepFor(d time.Duration) {
	f.t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); {
		f.step()
	}
}

func (f *fleet) replace(options ledger.ReplaceOptions, nodes ...abi.Node) {
	req := requests.Request{Action: requests.Replace, At: time.Now(), ID: fmt.Sprint("r", len(f.requests)), Options: options}
	for _, n := range nodes {
		req.Nodes = append(req.Nodes, n.Name)
	}
	f.requests = append(f.requests, req)
}

func (f *fleet) statusOf(n abi.Node) (last replacer.Status) {
	for _, x := range f.Report().Replacements {
		if x.Node == n.Name {
			last = x
		}
	}
	return last
}

// reach runs loops until the Node's replacement is at this step, with these words in its detail.
func (f *fleet) reach(n abi.Node, step ledger.Step, words string) {
	f.t.Helper()
	for range 300 {
		if x := f.statusOf(n); x.Step == step && strings.Contains(x.Detail, words) {
			return
		}
		f.step()
	}
	f.t.Fatalf("%s never came to %s with %q: %+v", n.Name, step, words, f.Report().Replacements)
}

// has checks how many machines the cloud has ever been asked for, and which Nodes' machines it has deleted.
func (f *fleet) has(ordered int, deleted ...abi.Node) {
	f.t.Helper()
	synctest.Wait()
	var want []string
	for _, n := range deleted {
		want = append(want, n.ProviderID)
	}
	equal(f.rig, "the machines ordered and deleted", fmt.Sprint(f.cloud.ordered, f.cloud.deleted), fmt.Sprint(ordered, want))
}

func (f *fleet) count(call string) (count int) {
	f.with(func() {
		count = len(slices.DeleteFunc(slices.Clone(f.calls), func(made string) bool { return !strings.HasPrefix(made, call) }))
	})
	return count
}

func (f *fleet) tainted(n abi.Node) bool { return f.rig.api.tainted(n.Name) }

func (f *fleet) block(evictions map[string]error, n abi.Node, why string) (mend func()) {
	f.with(func() { evictions[n.Name] = errors.New(why) })
	return func() { f.with(func() { delete(evictions, n.Name) }) }
}

func (f *fleet) pause(pause guard.Pause) (resume func()) {
	pause.Since = time.Now()
	f.must(requests.Pause(f.t.Context(), &f.pauseStore, pause))
	return func() {
		_, _, err := requests.Resume(f.t.Context(), &f.pauseStore, time.Now(), "", true, true)
		f.must(err)
	}
}

var plainly = ledger.ReplaceOptions{}

func eachKind(maxSize int) map[string][]*abi.Group {
	return map[string][]*abi.Group{"created": {pool("w", 0, maxSize)}, "resized": {sizedPool("w", maxSize)}}
}

func TestReplacing(t *testing.T) {
	for kind, groups := range eachKind(4) {
		withFleet(t, "one at a time, and the new Node first/"+kind, 3, groups, func(f *fleet) {
			f.booting = true
			f.replace(plainly, f.old[0], f.old[1])
			f.stepFor(2 * time.Minute)
			f.has(1)
			equal(f.rig, "taints", f.count("taint"), 0)
			f.booting = false
			f.reach(f.old[0], ledger.Replaced, "has taken its place")
			f.has(1, f.old[0])
			f.reach(f.old[1], ledger.Replaced, "has taken its place")
			f.stepFor(time.Hour)
			f.has(2, f.old[0], f.old[1])
			equal(f.rig, "the history has the reason", strings.Contains(f.ledger.text(), "an operator asked to replace "+f.old[1].Name), true)
		})
	}
	for loops := range 12 {
		for kind, groups := range eachKind(4) {
			withFleet(t, fmt.Sprintf("across a restart after %d loops/%s", loops, kind), 2, groups, func(f *fleet) {
				f.replace(plainly, f.old[0])
				for range loops {
					f.step()
				}
				f.restart(f.cloud)
				f.reach(f.old[0], ledger.Replaced, "")
				f.stepFor(5 * time.Minute)
				f.has(1, f.old[0])
			})
		}
		for kind, groups := range eachKind(2) {
			withFleet(t, fmt.Sprintf("draining first, across a restart after %d loops/%s", loops, kind), 2, groups, func(f *fleet) {
				f.replace(ledger.ReplaceOptions{DrainFirst: true}, f.old[0])
				for range loops {
					f.step()
					equal(f.rig, "past the maximum", len(f.cloud.machines) > 2, false)
				}
				f.restart(f.cloud)
				f.reach(f.old[0], ledger.Replaced, "")
				f.has(1, f.old[0])
			})
		}
	}
	withFleet(t, "a full group waits, and says so", 2, []*abi.Group{pool("w", 2, 2)}, func(f *fleet) {
		f.replace(plainly, f.old[0])
		f.stepFor(time.Hour)
		f.reports("its replacement waits", "maximum of 2", "--drain-first", "motley replace --cancel "+f.old[0].Name)
		f.has(0)
		f.cloud.with(func() { f.cloud.groups[0].MaxSize = 3 })
		f.reach(f.old[0], ledger.Replaced, "")
	})
	priced := pool("w", 0, 9)
	priced.HourlyPrice = 1
	withFleet(t, "so does one at the cap", 2, []*abi.Group{priced}, func(f *fleet) {
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Waiting, "--max-hourly-cost")
		f.replace(ledger.ReplaceOptions{DrainFirst: true}, f.old[1])
		f.reach(f.old[1], ledger.Replaced, "")
		f.has(1, f.old[1])
	}, func(c *Config) { c.MaxHourlyCost = new(2.5) })
	withFleet(t, "a Node that cannot be drained costs nothing, and holds up no other", 2, []*abi.Group{pool("w", 0, 4)}, func(f *fleet) {
		f.block(f.pods.refusals, f.old[0], "the pod db is not safe to evict")
		f.replace(plainly, f.old...)
		f.reach(f.old[1], ledger.Replaced, "")
		f.reach(f.old[0], ledger.Waiting, "the pod db is not safe to evict")
		f.has(1, f.old[1])
	})
	withFleet(t, "CA can neither remove the two Nodes, nor make the group too small", 2, []*abi.Group{pool("w", 2, 5)}, func(f *fleet) {
		f.block(f.stuck, f.old[0], "a budget")
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Draining, "a budget")
		f.hears(f.old[0], bounds("w", 5, 5))
		f.hears(f.nodes[2], bounds("w", 5, 5))
		f.hears(f.old[1], bounds("w", 3, 5))
		f.hasGroups(bounds("w", 2, 5))
		f.refuses(f.delete("w", f.old[0]), "Motley is replacing its Node")
		f.has(1)
	})
	withFleet(t, "a Node that CA is removing is left to it", 2, []*abi.Group{pool("w", 0, 5)}, func(f *fleet) {
		f.rig.api.taint(f.old[0].Name)
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Waiting, "Cluster Autoscaler is removing it")
		f.must(f.delete("w", f.old[0]))
		f.reach(f.old[0], ledger.Skipped, "has left")
		f.has(0, f.old[0])
	})
}

func TestReplacingIsUndone(t *testing.T) {
	run := func(name string, test func(f *fleet)) { withFleet(t, name, 2, []*abi.Group{pool("w", 0, 4)}, test) }
	undone := func(f *fleet, ordered int) {
		f.t.Helper()
		f.stepFor(time.Hour)
		equal(f.rig, "tainted", f.tainted(f.old[0]), false)
		f.has(ordered)
		f.hears(f.old[0], bounds("w", 0, 4))
	}
	run("when the drain times out, which ends the request", func(f *fleet) {
		f.block(f.stuck, f.old[0], "a budget")
		f.replace(ledger.ReplaceOptions{DrainSeconds: 120}, f.old...)
		f.reach(f.old[0], ledger.Failed, "draining took over 2m0s: a budget")
		f.reports("warning", "its replacement failed")
		equal(f.rig, "the other", f.statusOf(f.old[1]).Step, ledger.Cancelled)
		f.restart(f.cloud)
		undone(f, 1)
	})
	run("when the new machine never joins", func(f *fleet) {
		f.booting = true
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Failed, "has no Ready Node yet")
		equal(f.rig, "taints", f.count("taint"), 0)
	})
	run("when the type is sold out", func(f *fleet) {
		f.cloud.failing(abi.ExportCreate, abi.SoldOut)
		f.replace(plainly, f.old...)
		f.reach(f.old[0], ledger.Failed, "could not add a machine")
		f.lists("w", "c://1 running", "c://2 running")
		undone(f, 0)
		equal(f.rig, "creates", f.cloud.count(abi.ExportCreate), 1)
	})
	run("when the cloud refuses the deletion", func(f *fleet) {
		f.cloud.failing(abi.ExportDelete, abi.Unauthorized)
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Failed, "called off: the last attempt was refused")
		f.step()
		equal(f.rig, "tainted", f.tainted(f.old[0]), false)
	})
	run("when it is cancelled", func(f *fleet) {
		f.block(f.stuck, f.old[0], "a budget")
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Draining, "a budget")
		f.requests = append(f.requests, requests.Request{Action: requests.CancelReplace, ID: "r0", Nodes: []string{f.old[0].Name}})
		f.reach(f.old[0], ledger.Cancelled, "")
		undone(f, 1)
	})
	run("when someone lifts the taint", func(f *fleet) {
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Draining, "waiting for the pod")
		f.rig.api.edit(f.old[0].Name, func(n *guard.Node) { n.Taint = "" })
		f.reach(f.old[0], ledger.Failed, "lifted")
		undone(f, 1)
	})
	run("when the ledger is lost", func(f *fleet) {
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Draining, "its pods have left")
		f.requests = nil
		f.loseLedger(f.cloud)
		undone(f, 1)
	})
	run("for as long as scale-down is paused", func(f *fleet) {
		mend := f.block(f.stuck, f.old[0], "a budget")
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Draining, "a budget")
		resume := f.pause(guard.Pause{Down: true, Reason: "incident"})
		evictions := f.count("evict")
		mend()
		f.stepFor(time.Hour)
		f.reach(f.old[0], ledger.Adding, "paused: incident")
		equal(f.rig, "evictions", f.count("evict"), evictions)
		equal(f.rig, "tainted", f.tainted(f.old[0]), false)
		resume()
		f.reach(f.old[0], ledger.Replaced, "")
		f.has(1, f.old[0])
	})
	run("and nothing is drained that cannot be recorded", func(f *fleet) {
		f.replace(plainly, f.old[0])
		f.reach(f.old[0], ledger.Draining, "waiting for the pod")
		f.ledger.with(func() { f.ledger.saveErr = errAway })
		f.stepFor(5 * time.Minute)
		f.reach(f.old[0], ledger.Draining, "the ledger cannot be written")
		f.has(1)
		f.ledger.with(func() { f.ledger.saveErr = nil })
		f.reach(f.old[0], ledger.Replaced, "")
	})
}

func TestOverflowComesBack(t *testing.T) {
	run := func(name string, least int, test func(f *fleet)) {
		fallback := sizedPool("dear", 9)
		fallback.MinSize = least
		withFleet(t, name, 3, []*abi.Group{pool("cheap", 0, 9), fallback}, test, func(c *Config) {
			c.Overflow = replacer.Overflow{Rules: []replacer.Rule{{Preferred: "cheap", Fallbacks: []string{"dear"}}}, Delay: replacer.DefaultDelay}
		})
	}
	run("after the delay, and down to the fallback's minimum", 1, func(f *fleet) {
		f.stepFor(9 * time.Minute)
		f.has(0)
		f.reports("does not move back to cheap", "it is new")
		f.stepFor(time.Hour)
		f.has(2, f.old[0], f.old[1])
	})
	run("with ever fewer orders while the cloud is sold out", 0, func(f *fleet) {
		mend := f.cloud.failing(abi.ExportCreate, abi.SoldOut)
		f.stepFor(45 * time.Minute)
		f.restart(f.cloud)
		f.stepFor(2 * time.Hour)
		// They come after 10, 20, 40, 80 and 140 minutes.
		equal(f.rig, "creates", f.cloud.count(abi.ExportCreate), 5)
		f.reports("3 node(s) of its fallbacks do not move back yet", "the next try is at", "sold")
		equal(f.rig, "taints", f.count("taint"), 0)
		mend()
		f.stepFor(time.Hour)
		equal(f.rig, "machines left in the fallback", len(f.cloud.in("dear")), 0)
		equal(f.rig, "machines in the preferred group", len(f.cloud.in("cheap")), 3)
	})
	run("only where the pods fit", 0, func(f *fleet) {
		f.block(f.pods.refusals, f.old[0], "its pods would not fit")
		f.stepFor(time.Hour)
		f.has(2, f.old[1], f.old[2])
		f.reports(f.old[0].Name, "does not move back to cheap: its pods would not fit")
		equal(f.rig, "more than a check a minute", f.count("check "+f.old[0].Name) > 51, false)
	})
	run("and more slowly if CA buys in the fallback again", 0, func(f *fleet) {
		f.reach(f.old[0], ledger.Deleting, "")
		f.must(f.IncreaseSize("dear", 1))
		f.stepFor(9 * time.Minute)
		f.has(2, f.old[0])
		f.reports("a fallback grew again")
	})
	run("but not under a pause", 0, func(f *fleet) {
		resume := f.pause(guard.Pause{Group: "cheap", Up: true})
		f.stepFor(time.Hour)
		resume()
		f.pause(guard.Pause{Group: "dear", Down: true})
		f.stepFor(time.Hour)
		f.has(0)
	})
	run("and is undone when its rule goes", 0, func(f *fleet) {
		f.block(f.stuck, f.old[0], "a budget")
		f.reach(f.old[0], ledger.Draining, "a budget")
		f.config.Overflow.Rules = nil
		f.restart(f.cloud)
		f.reach(f.old[0], ledger.Cancelled, "--overflow")
		f.step()
		equal(f.rig, "tainted", f.tainted(f.old[0]), false)
	})
}
