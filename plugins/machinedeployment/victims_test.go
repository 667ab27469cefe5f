//go:build !wasip1

package main

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/machines"
)

const unhealthy = `{"status": {"conditions": [{"type": "NodeHealthy", "status": "False"}]}}`

func TestAMachineStuckDeletingHoldsUpNoOther(t *testing.T) {
	forEachAPI(t, func(f *fixture) {
		f.Add("pool", 4, 1, 9)
		f.SetStuck("pool-001", true)
		f.Remove("pool-001")
		replicas := 3
		if f.api != machines.KubeOne {
			// The replica of the stuck Machine goes too, and the minimum allows for that.
			replicas = 2
			f.expect(f.pool().MinSize, 2)
			f.expectText(f.pool().Warnings, "no Machine in place of pool-001")
		}
		f.expect(f.pinned(), []string(nil))

		f.SetStuck("pool-003", true)
		for range 2 {
			f.expect(f.delete("pool-003"), nil)
			f.expectOutcome(replicas, "pool-003")
		}
		f.expect(f.delete("pool-004"), nil)
		f.expectOutcome(replicas-1, "pool-003", "pool-004")

		f.SetStuck("pool-001", false)
		f.SetStuck("pool-003", false)
		f.expectOutcome(replicas-1, "pool-003", "pool-004")
		f.expect([]any{len(f.Machines()), f.pool().MinSize}, []any{replicas - 1, 1})
	})
}

// ageDeletions shows the plugin every deletion as begun long ago.
func (f *fixture) ageDeletions() {
	year := regexp.MustCompile(`"deletionTimestamp":"\d{4}`)
	f.intercept = func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		reply := httptest.NewRecorder()
		server.ServeHTTP(reply, r)
		w.WriteHeader(reply.Code)
		_, err := w.Write(year.ReplaceAll(reply.Body.Bytes(), []byte(`"deletionTimestamp":"2001`)))
		f.expect(err, nil)
	}
}

func TestAGroupGrowsPastAMachineStuckDeleting(t *testing.T) {
	for name, remove := range map[string]func(*fixture){
		"someone else's deletion": func(f *fixture) { f.Remove("pool-001") },
		"Motley's":                func(f *fixture) { f.expect(f.delete("pool-001"), nil) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, machines.ClusterAPI)
			f.Add("pool", 3, 1, 9)
			f.SetStuck("pool-001", true)
			remove(f)
			f.Step()
			f.ageDeletions()
			group := f.pool()
			f.expect([]any{*group.Size, group.MinSize, group.Instances[0].HoldsPlace}, []any{2, 1, true})

			for range 2 {
				size, err := f.resize(2, 3)
				f.expect([]any{size, err}, []any{3, nil})
				f.Step()
			}
			group = f.pool()
			f.expect([]any{*group.Size, len(group.Instances), f.Replicas("pool")}, []any{3, 4, 4})

			f.expect(f.delete("pool-002"), nil)
			f.Step()
			f.expect([]any{*f.pool().Size, f.Replicas("pool")}, []any{2, 2})
		})
	}
}

func TestAReplacementMadeDuringADeletionCostsNoOtherMachine(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.Add("pool", 3, 0, 9)
	f.SetStuck("pool-001", true)
	f.Remove("pool-001")
	f.SetBoot(machines.Hang)
	f.atWrite(2, func(func()) {
		f.SetStuck("pool-001", false)
		f.Step()
	})
	f.expect(f.delete("pool-003"), nil)
	f.expectOutcome(1, "pool-003", "pool-004")
}

func TestAnUnhealthyMachineWouldTieWithAReplacement(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.Add("pool", 3, 0, 9)
	f.Patch("Machine", "pool-002", unhealthy)
	f.expect(f.pinned(), []string(nil))
	f.SetStuck("pool-001", true)
	f.Remove("pool-001")
	f.expect([]any{f.pinned(), sdk.KindOf(f.delete("pool-003"))}, []any{[]string{"pool-003"}, sdk.Misconfigured})
	f.expectOutcome(3)
}

func TestAnUnhealthyMachineUnderV1beta1(t *testing.T) {
	t.Run("before 1.9 only that one can go", func(t *testing.T) {
		f := newFixture(t, machines.OldClusterAPI)
		f.Add("pool", 2, 0, 9)
		f.Patch("Machine", "pool-001", unhealthy)
		f.expect([]any{f.pool().MinSize, f.pinned(), sdk.KindOf(f.delete("pool-002"))}, []any{0, []string{"pool-002"}, sdk.Misconfigured})
		f.expect(f.delete("pool-001"), nil)
		f.expectOutcome(1, "pool-001")
	})
	t.Run("since then any can", func(t *testing.T) {
		f := newFixture(t, machines.OldClusterAPI)
		f.Upgrade()
		f.Add("pool", 2, 0, 9)
		f.Patch("Machine", "pool-001", unhealthy)
		f.expect([]any{f.pool().MinSize, f.pinned(), f.delete("pool-002")}, []any{0, []string(nil), nil})
		f.expectOutcome(1, "pool-002")
	})
}

func TestNoNodeIsDrainedWhileMachinesAreLacking(t *testing.T) {
	forEachKind(t, func(f *fixture) {
		f.Patch(f.kind, "pool", `{"spec": {"replicas": 3}}`)
		f.expect(f.pinned(), []string{"pool-001", "pool-002"})
		f.Step()
		f.expect(f.pinned(), []string(nil))
	})
}
