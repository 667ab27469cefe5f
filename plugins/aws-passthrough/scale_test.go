package main

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/sim/awssim"
)

const soldOut = "We currently do not have sufficient m5.large capacity in the Availability Zone you requested (eu-west-1a)."

func TestResizeStartsFromTheRealSize(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 9, Desired: 5})
	size, err := a.resize(2, 3)
	equal(t, []any{size, err, a.Desired("g")}, []any{5, nil, 5})
	a.mustResize(5, 7)
	equal(t, len(a.Instances()), 7)
}

func TestCancellingDuringALaunchCostsNoInstance(t *testing.T) {
	for _, protected := range []bool{false, true} {
		a := newAccount(t, awssim.Group{Name: "g", Max: 10, Desired: 6, ProtectNewInstances: protected})
		a.failLaunches(soldOut)
		a.mustResize(6, 10)
		a.Before("SetDesiredCapacity", func() { a.Launch("g", 2) })
		_, err := a.resize(10, 6)
		equal(t, a.Terminations(), nil)
		if !protected {
			mentions(t, err, "scale-in protection")
			equal(t, a.Desired("g"), 10)
			continue
		}
		equal(t, []any{err, a.Desired("g"), *a.group("g").Size}, []any{nil, 6, 8})
		// The surplus goes by ID, and leaves the group at rest.
		for _, instance := range a.Instances()[6:] {
			equal(t, a.delete(instance.ID), nil)
		}
		equal(t, []int{a.Desired("g"), len(a.Instances())}, []int{6, 6})
	}
}

// Whatever the mix of protection, launches and races, AWS chooses no instance that the group had.
func TestNoResizeCostsARunningInstance(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		a := newAccount(t, awssim.Group{Name: "g", Max: 20, Desired: rapid.IntRange(0, 3).Draw(r, "running"), ProtectNewInstances: rapid.Bool().Draw(r, "protected")})
		a.SetManual(true)
		for _, instance := range a.Instances() {
			a.UpdateInstance(instance.ID, func(i *awssim.Instance) {
				i.Protected = rapid.IntRange(0, 3).Draw(r, "exposure") < 3
				i.State = rapid.SampledFrom([]string{awssim.InService, awssim.InService, awssim.Pending}).Draw(r, "state")
			})
		}
		running, unfilled := a.Desired("g"), rapid.IntRange(1, 3).Draw(r, "unfilled")
		a.mustResize(running, running+unfilled)
		a.Before("SetDesiredCapacity", func() { a.Launch("g", rapid.IntRange(0, unfilled).Draw(r, "late")) })
		pending, before := false, a.Instances()
		for _, instance := range before {
			pending = pending || instance.State == awssim.Pending
		}
		_, err := a.resize(running+unfilled, rapid.IntRange(0, running+unfilled-1).Draw(r, "to"))
		a.Step()
		lost := slices.ContainsFunc(a.Terminations(), func(ended awssim.Termination) bool {
			return slices.ContainsFunc(before, func(i awssim.Instance) bool { return i.ID == ended.ID })
		})
		if lost || pending && err == nil {
			r.Fatalf("terminated %v; pending %v; resize said %v", a.Terminations(), pending, err)
		}
	})
}

func TestUnfilledCapacityIsCancelledWhereNoInstanceCanBeLost(t *testing.T) {
	for name, test := range map[string]struct {
		running   int
		suspended string
		protected bool
		state     string
		want      sdk.Kind
	}{
		"empty":                     {},
		"only old ones protected":   {running: 2, protected: true},
		"terminations suspended":    {running: 2, suspended: "Terminate"},
		"launches suspended":        {running: 2, suspended: "Launch"},
		"suspended during a launch": {running: 2, suspended: "Launch", state: "Pending:Wait", want: sdk.Misconfigured},
		"protected but pending":     {running: 2, protected: true, state: "Pending:Wait", want: sdk.Transient},
		"exposed":                   {running: 2, suspended: "AZRebalance", want: sdk.Misconfigured},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t, awssim.Group{Name: "g", Max: 9, Desired: test.running})
			for _, instance := range a.Instances() {
				a.UpdateInstance(instance.ID, func(i *awssim.Instance) { i.Protected, i.State = test.protected, cmp.Or(test.state, i.State) })
			}
			a.failLaunches(soldOut)
			a.mustResize(test.running, 5)
			a.UpdateGroup("g", func(g *awssim.Group) { g.Suspended = []string{test.suspended} })
			_, err := a.resize(5, test.running)
			equal(t, []any{sdk.KindOf(err), a.Desired("g") == test.running, len(a.Terminations())}, []any{test.want, test.want == "", 0})
		})
	}
}

func TestASurgeIsNoPartOfTheSize(t *testing.T) {
	for _, protected := range []bool{false, true} {
		a := newAccount(t, awssim.Group{Name: "g", Max: 20, Desired: 4, ProtectNewInstances: protected})
		a.Surge("g", 4)
		equal(t, *a.group("g").Size, 4)
		a.mustResize(4, 5)
		equal(t, a.delete(a.Instances()[5].ID), nil)
		equal(t, a.Desired("g"), 4)
		a.EndSurge("g")
		equal(t, len(a.Instances()), 4)
	}
}

func TestAnInstanceOfASurgeIsDeletedAtTheMinimum(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Min: 2, Max: 9, Desired: 2})
	a.Surge("g", 1)
	equal(t, a.delete(a.Instances()[0].ID), nil)
	equal(t, []int{a.Desired("g"), len(a.Instances())}, []int{2, 2})
}

func TestEachDeleteLowersTheSizeWhileReadsLag(t *testing.T) {
	for _, lag := range []func(*awssim.Cloud, bool){(*awssim.Cloud).SetLifecycleLag, (*awssim.Cloud).SetStale} {
		for _, protected := range []bool{false, true} {
			a := newAccount(t, awssim.Group{Name: "g", Max: 9, Desired: 6, ProtectNewInstances: protected})
			lag(a.Cloud, true)
			for _, instance := range a.Instances()[:4] {
				equal(t, a.delete(instance.ID), nil)
			}
			equal(t, []int{a.Desired("g"), len(a.Instances())}, []int{2, 2})
		}
	}
}

func TestTheSizeFromBeforeADeleteDoesNotPassForARaise(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 9, Desired: 5})
	a.SetStale(true)
	equal(t, a.delete(a.Instances()[0].ID), nil)
	_, err := a.resize(4, 5)
	equal(t, sdk.KindOf(err), sdk.Transient)
	a.SetStale(false)
	a.mustResize(4, 5)
	equal(t, a.Desired("g"), 5)
}

func TestDeleteDecrementsOnce(t *testing.T) {
	const terminate = "TerminateInstanceInAutoScalingGroup"
	for name, between := range map[string]func(*account, string){
		"repeat":  func(*account, string) {},
		"restart": func(a *account, _ string) { a.restart() },
		"stale read": func(a *account, id string) {
			a.UpdateInstance(id, func(i *awssim.Instance) { i.State = awssim.InService })
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t, awssim.Group{Name: "g", Max: 5, Desired: 3})
			a.SetManual(true)
			id := a.Instances()[1].ID
			equal(t, a.delete(id), nil)
			between(a, id)
			equal(t, a.delete(id), nil)
			equal(t, []any{a.Desired("g"), a.Terminations()}, []any{2, []awssim.Termination{{ID: id}}})
		})
	}
	t.Run("lost reply", func(t *testing.T) {
		a := newAccount(t, awssim.Group{Name: "g", Max: 5, Desired: 3})
		a.SetManual(true)
		id := a.Instances()[1].ID
		a.LoseReply(terminate)
		equal(t, a.delete(id), error(&sdk.Error{Kind: sdk.Transient, Message: "autoscaling:" + terminate + ": connection lost", RetryAfterSeconds: 10}))
		equal(t, a.delete(id), nil)
		a.Step()
		equal(t, sdk.KindOf(a.delete(id)), sdk.NotFound)
		equal(t, []int{a.Desired("g"), len(a.Requests(terminate))}, []int{2, 1})
	})
}

func TestDeleteTakesOnlyMembersInService(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 5, Desired: 1}, awssim.Group{Name: "other", Max: 5, Desired: 1})
	equal(t, sdk.KindOf(a.delete(a.Instances("other")[0].ID)), sdk.NotFound)
	id := a.Instances("g")[0].ID
	a.UpdateInstance(id, func(i *awssim.Instance) { i.State = awssim.Standby })
	mentions(t, a.delete(id), "Standby")
	equal(t, a.Terminations(), nil)
}

func TestAnInstanceThatGoesMeanwhileIsNotFound(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 5, Desired: 1})
	a.Before("TerminateInstanceInAutoScalingGroup", func() { a.UpdateGroup("g", func(g *awssim.Group) { g.Desired = 0 }) })
	equal(t, sdk.KindOf(a.delete(a.Instances()[0].ID)), sdk.NotFound)
}

func TestADeniedChangeIsNamed(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 5, Desired: 1})
	a.SetDenied("SetDesiredCapacity", true)
	_, err := a.resize(1, 2)
	equal(t, sdk.KindOf(err), sdk.Unauthorized)
	mentions(t, abi.ErrorFrom(err), "Allow autoscaling:SetDesiredCapacity")
	equal(t, a.delete(a.Instances()[0].ID), nil)
}
