//go:build !wasip1

package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/azuresim"
)

func TestRehearsal(t *testing.T) {
	bothModes(t, func(t *testing.T, flexible bool) {
		r := newRig(t, azuresim.Set{Flexible: flexible, Capacity: 1})
		sdktest.Rehearsal{Machines: 3}.Run(t, r.plugin, r.Cloud, "workers")
	})
}

// dieAfter lets Azure act on a number of requests, loses the reply to the last, and lets none through after that.
func (r *rig) dieAfter(requests int) {
	r.ctx = sdktest.Context(r.t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		requests--
		if requests > 0 {
			r.ServeHTTP(w, req)
			return
		}
		if requests == 0 {
			r.ServeHTTP(httptest.NewRecorder(), req)
		}
		panic(http.ErrAbortHandler)
	}))
}

func TestAChangeThatIsCutOffAfterAnyRequestHappensOnce(t *testing.T) {
	raise := func(r *rig, _ sdk.Instance) error {
		_, err := r.resize(2, 3)
		return err
	}
	bothModes(t, func(t *testing.T, flexible bool) {
		for want, change := range map[int]func(*rig, sdk.Instance) error{3: raise, 1: (*rig).remove} {
			for _, lag := range []bool{false, true} {
				for requests, cut := 1, true; cut; requests++ {
					r := newRig(t, azuresim.Set{Flexible: flexible, Capacity: 2})
					r.Behave(azuresim.Behavior{Manual: true})
					before := r.group().Instances
					r.Lag(lag, lag)
					r.dieAfter(requests)
					cut = change(r, before[1]) != nil
					r.restart()
					if err := change(r, before[1]); err != nil && (!lag || sdk.KindOf(err) != sdk.Transient) {
						t.Fatalf("the repeat after %d requests: %v", requests, err)
					}
					r.Lag(false, false)
					r.Advance()
					group := r.group()
					kept := slices.ContainsFunc(group.Instances, func(in sdk.Instance) bool { return in.ID == before[0].ID })
					if len(group.Instances) != want || *group.Size != want || !kept || len(r.Victims()) > 0 || requests > 10 {
						t.Fatalf("cut after %d requests, lag %t: the size is %d, not %d, in %+v", requests, lag, *group.Size, want, group)
					}
				}
			}
		}
	})
}
