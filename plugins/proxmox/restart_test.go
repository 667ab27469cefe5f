package main

import (
	"fmt"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

var lags = []int{0, 2, 7}

func TestRehearsal(t *testing.T) {
	for _, lag := range lags {
		for _, vmids := range []string{"", "200-204"} {
			t.Run(fmt.Sprint("lag ", lag, " vmids ", vmids), func(t *testing.T) {
				r := newRig(t, proxmoxsim.Options{Lag: lag}, fmt.Sprintf(`"vmids": %q`, vmids))
				sdktest.Rehearse(t, r.p, r.sim, "workers")
				r.wantVMs("")
			})
		}
	}
}

// everyCut runs a case with the first request cut off, then the second, and so on until it ends without a cut.
func everyCut(t *testing.T, run func(r *rig, cutAfter int) (wasCut bool)) {
	for _, lag := range lags {
		cutAfter := 1
		for wasCut := true; wasCut; cutAfter++ {
			wasCut = false
			t.Run(fmt.Sprint("lag ", lag, " request ", cutAfter), func(t *testing.T) {
				wasCut = run(newRig(t, proxmoxsim.Options{Lag: lag}), cutAfter)
			})
		}
		if cutAfter < 10 {
			t.Errorf("with a lag of %d, only %d requests were cut", lag, cutAfter-2)
		}
	}
}

func (r *rig) cutCreate(cutAfter int) (wasCut bool) {
	r.cutAfter = cutAfter
	if in, err := r.create("a"); err == nil {
		_ = r.finish(in) // It fails at the cut.
	}
	wasCut, r.cutAfter = r.cut, 0
	r.restart()
	return wasCut
}

func TestACreateThatIsCutOffAndRepeatedMakesOneMachine(t *testing.T) {
	everyCut(t, func(r *rig, cutAfter int) bool {
		wasCut := r.cutCreate(cutAfter)
		var in sdk.Instance
		r.must(r.repeat(func() (err error) {
			in, err = r.p.Create(r.ctx, sdk.CreateRequest{Group: "workers", Name: "a", Retry: true})
			return err
		}))
		r.must(r.finish(in))
		r.sim.Pass(mostSteps)
		r.wantVMs("a:true")
		if got := r.workers().Instances; len(got) != 1 || got[0] != (sdk.Instance{ID: in.ID, Name: "a"}) {
			r.Errorf("the pool has %+v", got)
		}
		return wasCut
	})
}

func TestACreateThatIsCutOffAndForgottenIsFinishedFromTheListing(t *testing.T) {
	everyCut(t, func(r *rig, cutAfter int) bool {
		wasCut := r.cutCreate(cutAfter)
		for range mostSteps {
			exists := len(r.sim.VMs())
			listed := r.workers().Instances
			if len(listed) < exists {
				r.Fatalf("%+v is not listed", r.sim.VMs())
			}
			if len(listed) > 0 {
				r.must(r.finish(listed[0]))
				break
			}
		}
		r.wantVMs(map[int]string{1: "a:true"}[r.sim.Count(cloneRoute)])
		return wasCut
	})
}

func TestADeleteThatIsCutOffGoesOn(t *testing.T) {
	everyCut(t, func(r *rig, cutAfter int) bool {
		in := r.add("a")
		r.add("b")
		r.cutAfter = cutAfter
		_ = r.delete(in) // It fails at the cut.
		wasCut := r.cut
		r.cutAfter = 0
		r.restart()
		for _, listed := range r.workers().Instances {
			for _, vm := range r.sim.VMs() {
				if providerID("lab", vm.ID) == listed.ID && vm.Running && listed.State == sdk.Deleting {
					r.Errorf("the running machine is listed as %+v", listed)
				}
			}
		}
		r.must(r.delete(in))
		r.sim.Pass(mostSteps)
		r.wantVMs("b:true")
		return wasCut
	})
}

func TestARetryWaitsForANamelessCloneOnlyWhileItsWorkerLives(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	stuck := r.orderBlank("a")
	r.restart()
	retry := sdk.CreateRequest{Group: "workers", Name: "a", Retry: true}
	_, err := r.p.Create(r.ctx, retry)
	r.wantError(err, sdk.Transient, "has no name yet")

	r.sim.SetOffline("pve1", true)
	r.sim.SetOffline("pve1", false)
	r.sim.SetPaused(false)
	in, err := r.p.Create(r.ctx, retry)
	r.must(err)
	r.must(r.finish(in))
	if got := r.workers().Instances; len(got) != 2 || in.ID == stuck.ID {
		t.Errorf("the pool has %+v, want the stuck clone and a new machine", got)
	}
	r.wantError(r.delete(stuck), sdk.Transient, "is locked (clone)")
}
