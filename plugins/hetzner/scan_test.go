package main

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/hetznersim"
)

const largePages = 12

// withLargePool runs a test once a listing has read every page of pool a.
func withLargePool(t *testing.T, test func(*rig)) {
	t.Helper()
	withRig(t, func(r *rig) {
		r.pools("a: {}, b: {}")
		for range largePages * pageSize {
			r.AddPoolServer("a")
		}
		r.list()
		test(r)
	})
}

func (r *rig) listsWhatTheCloudHas() {
	r.t.Helper()
	states := map[string]sdk.State{"running": sdk.Running, "deleting": sdk.Deleting, "initializing": sdk.Creating, "starting": sdk.Creating}
	var got, want []string
	for _, in := range r.group("a").Instances {
		got = append(got, in.ID+" "+in.Name+" "+string(in.State))
	}
	for _, s := range r.Servers() {
		if s.Pool() == "a" {
			want = append(want, s.ProviderID()+" "+s.Name+" "+string(states[s.Status]))
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	r.equal("instances", got, want)
}

func TestLargeProjectIsListedRightThroughChurn(t *testing.T) {
	withLargePool(t, func(r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		pick := func() hetznersim.Server { return r.Servers()[random.IntN(len(r.Servers()))] }
		changes := []func(){
			func() { r.RemoveServer(pick().ID) },
			func() { r.UpdateServer(pick().ID, func(s *hetznersim.Server) { s.Labels = nil }) },
			func() { _ = r.plugin.Delete(r.ctx, ref("a", pick().ProviderID())) }, // It may be locked.
			func() { r.create("a") },
			func() {
				for range random.IntN(2 * pageSize) {
					r.AddPoolServer("a")
				}
			},
		}
		for range 25 {
			for range random.IntN(5) {
				changes[random.IntN(len(changes))]()
			}
			r.listsWhatTheCloudHas()
			time.Sleep(3 * time.Second)
		}
	})
}

func TestLargeProjectCostsOnlyThePagesThatChanged(t *testing.T) {
	withLargePool(t, func(r *rig) {
		r.equal("requests when nothing changed", r.cost(r.listsWhatTheCloudHas), 3)
		r.RemoveServer(r.Servers()[120].ID)
		r.AddPoolServer("a") // The total stays the same.
		r.equal("requests after a server was replaced", r.cost(r.listsWhatTheCloudHas), 5)

		r.UpdateServer(r.Servers()[400].ID, func(s *hetznersim.Server) { s.Labels[poolLabel] = "b" })
		for range snapshotLife / time.Minute {
			r.list()
			time.Sleep(time.Minute)
		}
		r.equal("servers moved to the other pool", len(r.group("b").Instances), 1)
	})
}

func TestDeletesWhilePagesAreSkippedHideNoServer(t *testing.T) {
	withLargePool(t, func(r *rig) {
		for requestsBefore := range 7 {
			r.RemoveServer(r.Servers()[300].ID)
			heal := r.Inject(hetznersim.Fault{Route: "GET /servers", Skip: requestsBefore, Times: 1, Before: func() {
				for _, s := range r.Servers()[100 : 100+10*requestsBefore] {
					r.RemoveServer(s.ID)
				}
			}})
			listed := r.group("a").Instances
			heal()
			for _, s := range r.Servers() {
				if !slices.ContainsFunc(listed, func(in sdk.Instance) bool { return in.Name == s.Name }) {
					t.Errorf("%s is missing after deletes that followed request %d", s.Name, requestsBefore)
				}
			}
			r.listsWhatTheCloudHas()
		}
	})
}

func TestNewServersDoNotPassForDeletedOnes(t *testing.T) {
	for _, deleted := range []int{1, 3, pageSize} {
		withLargePool(t, func(r *rig) {
			for _, s := range r.Servers()[200 : 200+deleted] {
				r.RemoveServer(s.ID)
			}
			// As many fill up the pages that the deleted ones left, and one more begins the next.
			for range deleted + 1 {
				r.AddPoolServer("a")
			}
			r.listsWhatTheCloudHas()
		})
	}
}

// A delete between two pages leaves a listing with the server that is gone, and without one that was shifted.
func TestAShiftedListingIsRightTheNextTime(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools("a: {}")
		for range largePages*pageSize - 10 {
			r.AddPoolServer("a")
		}
		r.Inject(hetznersim.Fault{Route: "GET /servers", Skip: 6, Times: 1, Before: func() { r.RemoveServer(r.Servers()[120].ID) }})
		r.list()
		r.listsWhatTheCloudHas()
		r.equal("requests once it is right", r.cost(r.listsWhatTheCloudHas), 3)
	})
}
