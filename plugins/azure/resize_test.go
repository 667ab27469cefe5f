//go:build !wasip1

package main

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/azuresim"
)

var soldOut = azuresim.Error{Code: "AllocationFailed", Message: "We do not have sufficient capacity for the requested VM size in this region."}

func TestRefusalsHaveTheirKinds(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 1})
	r.Behave(azuresim.Behavior{Quota: 1})
	r.wantRefusal(1, 2, sdk.OverQuota)
	for _, c := range []struct {
		status int
		code   string
		want   sdk.Kind
	}{
		{409, "SkuNotAvailable", sdk.SoldOut}, {409, notAllowed, sdk.Misconfigured}, {409, "Conflict", sdk.Transient}, {429, notAllowed, sdk.Transient},
		{403, "RequestDisallowedByPolicy", sdk.Misconfigured}, {403, "LinkedAuthorizationFailed", sdk.Unauthorized}, {503, "", sdk.Transient},
		{409, "SpotPriceGreaterThanProvidedMaxPrice", sdk.SoldOut}, {409, "AzureSpotIsNotSupportedForThisVMSize", sdk.Misconfigured},
		{409, "ReadOnlyDisabledSubscription", sdk.Misconfigured},
	} {
		r.Behave(refusing("PATCH", c.status, c.code, "No."))
		r.wantRefusal(1, 2, c.want)
	}
}

func TestAnOperationThatFailsLaterIsReportedUntilTheNextRaise(t *testing.T) {
	r := newRig(t, azuresim.Set{})
	r.Behave(azuresim.Behavior{Manual: true, NoVMs: true, LaunchFailure: soldOut})
	wantFailure := func(when string, want bool) {
		t.Helper()
		if failure := r.group().Failure; (failure != nil) != want || (want && failure.Kind != sdk.SoldOut) {
			t.Errorf("%s, the failure is %+v", when, failure)
		}
	}
	r.mustResize(0, 1)
	wantFailure("while the operation runs", false)
	r.Advance()
	wantFailure("after the operation", true)
	if r.Count("/instanceView") > 0 {
		t.Error("the operation was not asked")
	}
	r.restart()
	wantFailure("after a restart", true)
	r.mustResize(1, 2)
	wantFailure("after another raise", false)
}

func TestAFlexibleSetsFailureLosesOnlyItsReasonInARestart(t *testing.T) {
	r := newRig(t, azuresim.Set{Flexible: true})
	r.Behave(azuresim.Behavior{NoVMs: true, LaunchFailure: soldOut})
	r.mustResize(0, 1)
	for _, want := range []sdk.Kind{sdk.SoldOut, sdk.Failed} {
		if failure := r.group().Failure; failure == nil || failure.Kind != want {
			t.Errorf("the failure is %+v, want %s", failure, want)
		}
		r.restart()
	}
}

func TestAStaleOrOvertakenReadChangesNothing(t *testing.T) {
	bothModes(t, func(t *testing.T, flexible bool) {
		r := newRig(t, azuresim.Set{Flexible: flexible, Capacity: 1})
		r.Lag(true, true)
		r.mustResize(1, 5)
		r.restart()
		r.wantRefusal(1, 2, sdk.Transient)
		r.Lag(false, false)
		if size, err := r.resize(1, 2); size != 5 || err != nil || r.Capacity("workers") != 5 {
			t.Errorf("a fresh read gave %d, %v", size, err)
		}
	})
}

func TestARaiseInASurgeCostsNoVM(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 2})
	r.AddSpare("workers", false)
	r.AddSpare("workers", false)
	r.wantRefusal(2, 3, sdk.Transient)
	r.mustResize(2, 5)
}

func TestARaiseDuringADeleteBuysWhatWasAsked(t *testing.T) {
	for _, late := range []bool{false, true} {
		r := newRig(t, azuresim.Set{Capacity: 3})
		r.Behave(azuresim.Behavior{Manual: true, LateDecrement: late})
		r.must(r.remove(r.group().Instances[2]))
		r.restart()
		if group := r.group(); *group.Size != 2 || group.Instances[2].State != sdk.Deleting {
			t.Fatalf("late %t: the size is %d in %+v", late, *group.Size, group)
		}
		if late {
			r.wantRefusal(2, 3, sdk.Transient)
			r.Advance()
		}
		r.mustResize(2, 3)
		r.Advance()
		if len(r.VMs("workers")) != 3 || r.Capacity("workers") != 3 || len(r.Victims()) > 0 {
			t.Errorf("late %t: %+v, with the victims %q", late, r.VMs("workers"), r.Victims())
		}
	}
}

func TestTheCapacityFromBeforeADeleteDoesNotPassForARaise(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 3})
	r.Lag(true, true)
	r.must(r.remove(r.group().Instances[0]))
	r.wantRefusal(2, 3, sdk.Transient)
}

func TestUnfilledCapacityIsCancelledOnlyAtRest(t *testing.T) {
	bothModes(t, func(t *testing.T, flexible bool) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, azuresim.Set{Flexible: flexible, Capacity: 1})
			r.Behave(azuresim.Behavior{Manual: true, NoVMs: true, LaunchFailure: soldOut})
			r.mustResize(1, 3)
			time.Sleep(time.Hour)
			r.wantRefusal(3, 1, sdk.Transient)
			r.Advance()
			r.wantRefusal(3, 1, sdk.Transient)
			time.Sleep(readLag)
			r.wantRefusal(3, 0, sdk.Transient)

			// Someone else starts an operation between the read and the write.
			r.Behave(azuresim.Behavior{Intercept: func(_ http.ResponseWriter, req *http.Request) bool {
				if req.Method == http.MethodPatch {
					r.ChangeSet("workers", func(*azuresim.Set) {})
				}
				return false
			}})
			r.wantRefusal(3, 1, sdk.Transient)
			if r.Count("PATCH") != 2 {
				t.Fatal("the write was not tried")
			}
			r.Behave(azuresim.Behavior{})
			if flexible {
				r.wantRefusal(3, 1, sdk.Transient)
				time.Sleep(readLag)
			}
			r.mustResize(3, 1)
			if r.Capacity("workers") != 1 || len(r.Victims()) > 0 {
				t.Errorf("the capacity is %d, with the victims %q", r.Capacity("workers"), r.Victims())
			}
		})
	})
}

func TestVMsThatTheListLacksAreNotCancelled(t *testing.T) {
	bothModes(t, func(t *testing.T, flexible bool) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, azuresim.Set{Flexible: flexible, Capacity: 1})
			time.Sleep(time.Hour)
			r.Lag(false, true)
			r.mustResize(1, 3)
			r.Advance()
			r.restart()
			r.wantRefusal(3, 1, sdk.Transient)
			time.Sleep(2 * readLag)
			r.wantRefusal(3, 1, sdk.Transient)
		})
	})
}

func TestAnEvictionFreesItsPlaceUnlessAzureMayRestoreIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, azuresim.Set{Capacity: 3, Eviction: "Delete"})
		r.Evict("workers", "0")
		if size, err := r.resize(3, 4); size != 2 || err != nil || r.Count("PATCH") > 0 {
			t.Errorf("a raise from before the eviction gave %d, %v", size, err)
		}
		r.ChangeSet("workers", func(set *azuresim.Set) { set.SpotRestore = true })
		r.Evict("workers", "1")
		time.Sleep(time.Hour)
		r.wantRefusal(2, 1, sdk.Misconfigured)
	})
}

func TestAFailedRaiseIsReportedThoughAzureTakesTheCapacityBack(t *testing.T) {
	bothModes(t, func(t *testing.T, flexible bool) {
		r := newRig(t, azuresim.Set{Flexible: flexible, Capacity: 1})
		r.Behave(azuresim.Behavior{RollBack: true, LaunchFailure: soldOut})
		r.mustResize(1, 3)
		if group := r.group(); *group.Size != 1 || group.Failure == nil || group.Failure.Kind != sdk.SoldOut {
			t.Errorf("the size is %d, and the failure %+v", *group.Size, group.Failure)
		}
		r.Behave(azuresim.Behavior{})
		r.mustResize(1, 2)
		r.must(r.remove(r.group().Instances[0]))
		r.group()
		asked := r.Count("/operations/")
		if failure := r.group().Failure; failure != nil || r.Count("/operations/") != asked {
			t.Errorf("after a raise that worked, the failure is %+v, or its operation is read again", failure)
		}
	})
}

func TestTheCapacityDoesNotPassForARaiseOnceTheDeletedVMIsGone(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 3})
	r.Lag(true, false)
	r.must(r.remove(r.group().Instances[0]))
	r.wantRefusal(2, 3, sdk.Transient)
	r.Lag(false, false)
	r.mustResize(2, 3)
}

func TestTheCauseIsFoundAmongAnErrorsDetails(t *testing.T) {
	for body, want := range map[string]sdk.Kind{
		`{"code": "MultipleErrorsOccurred", "details": [{"code": "Unheard"}, {"code": "ZonalAllocationFailed"}]}`:       sdk.SoldOut,
		`{"code": "Unheard", "details": [{"code": "ResourceOperationFailure", "details": [{"code": "SubnetIsFull"}]}]}`: sdk.Misconfigured,
		`{"code": "QuotaExceeded", "details": [{"code": "InvalidParameter"}]}`:                                          sdk.OverQuota,
		`{"code": "Unheard", "details": [{"code": "Unknown"}]}`:                                                         sdk.Failed,
	} {
		if err := refusal(sdk.Response{Status: http.StatusConflict, Body: []byte(`{"error": ` + body + `}`)}); sdk.KindOf(err) != want {
			t.Errorf("%s gave %v (%s), want %s", body, err, sdk.KindOf(err), want)
		}
	}
}
