//go:build !wasip1

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/machines"
)

func TestResize(t *testing.T) {
	forEachAPI(t, func(f *fixture) {
		f.Add("pool", 1, 0, 9)
		f.grow(machines.Join, 2)
		f.expect(len(f.Machines()), 3)

		f.atWrite(1, func(func()) { f.Patch("MachineDeployment", "pool", `{"spec": {"replicas": 7}}`) })
		size, err := f.resize(3, 4)
		f.expect([]any{size, err}, []any{7, nil})

		_, err = f.resize(7, 3)
		f.expectText(err, "replicas without a Machine stay")
		f.expectOutcome(7)
	})
}

func TestDeleteTakesTheNamedMachineOnce(t *testing.T) {
	forEachAPI(t, func(f *fixture) {
		f.Add("pool", 2, 0, 9)
		// Repeated before the controller acts, while the Machine is going, and when it is gone.
		f.expect(f.delete("pool-002"), nil)
		f.expect(f.pool().Instances[1].State, sdk.Deleting)
		for range 3 {
			f.expect(f.delete("pool-002"), nil)
			f.expectOutcome(1, "pool-002")
		}
		f.expect(f.delete("pool-001"), nil)
		f.expectOutcome(0, "pool-001", "pool-002")
	})
}

func TestDeleteSurvivesAFaultAtEveryWrite(t *testing.T) {
	faults := map[string]func(f *fixture, send func()){
		"lost request": func(*fixture, func()) { panic(http.ErrAbortHandler) },
		"lost reply":   func(_ *fixture, send func()) { send(); panic(http.ErrAbortHandler) },
		"conflict": func(f *fixture, _ func()) {
			f.annotate("MachineDeployment", "pool", "touched", "yes")
			f.annotate("Machine", "pool-003", "touched", "yes")
		},
	}
	for name, fault := range faults {
		for write := 1; write <= 2; write++ {
			for _, controllerActs := range []bool{false, true} {
				t.Run(fmt.Sprint(name, " at ", write, " ", controllerActs), func(t *testing.T) {
					f := newFixture(t, machines.KubeOne)
					f.Add("pool", 3, 0, 9)
					f.atWrite(write, func(send func()) { fault(f, send) })
					f.expect(f.delete("pool-003") == nil, name == "conflict")
					if controllerActs {
						f.Step()
					}
					f.expect(f.delete("pool-003"), nil)
					f.expectOutcome(2, "pool-003")
				})
			}
		}
	}
}

func TestDeleteKeepsARaiseThatRacesWithIt(t *testing.T) {
	forEachAPI(t, func(f *fixture) {
		f.Add("pool", 3, 0, 9)
		f.atWrite(2, func(func()) { f.Patch("MachineDeployment", "pool", `{"spec": {"replicas": 5}}`) })
		f.expect(sdk.KindOf(f.delete("pool-002")), sdk.Transient)
		f.Step()
		f.expect(f.delete("pool-002"), nil)

		_, err := f.resize(4, 5)
		f.expect(sdk.KindOf(err), sdk.Transient)
		f.expectOutcome(4, "pool-002")
	})
}

func TestDeleteWaitsForTheLastOneToLand(t *testing.T) {
	f := newFixture(t, machines.KubeOne)
	f.Add("pool", 3, 0, 9)
	f.expect(f.delete("pool-003"), nil)
	f.expect(sdk.KindOf(f.delete("pool-002")), sdk.Transient)

	f.plugin.pauses = []time.Duration{0}
	f.intercept = func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(w, r)
		if strings.HasSuffix(r.URL.Path, "/machines") {
			f.Step()
		}
	}
	f.expect(f.delete("pool-002"), nil)
	f.expectOutcome(1, "pool-002", "pool-003")
}

func TestAnAbandonedDeleteCostsNoMachine(t *testing.T) {
	forEachAPI(t, func(f *fixture) {
		f.Add("pool", 3, 0, 9)
		f.atWrite(2, func(func()) { panic(http.ErrAbortHandler) })
		f.expect(sdk.KindOf(f.delete("pool-001")), sdk.Transient)
		f.expect(f.pool().Instances[0].State, sdk.Running)
		f.expect(f.delete("pool-003"), nil)
		f.expectOutcome(2, "pool-003")
	})
}

func TestFailedMachinesGoByName(t *testing.T) {
	forEachAPI(t, func(f *fixture) {
		f.Add("pool", 1, 0, 9)
		f.grow(machines.Fail, 2)
		err := f.delete("pool-003")
		f.Step()
		if f.api == machines.ClusterAPI {
			f.expect([]any{err, f.Deleted()}, []any{nil, []string{"pool-003"}})
		} else {
			f.expectText(err, "pool-002 could go instead")
			f.expect(len(f.Deleted()), 0)
		}
		f.expect([]error{f.delete("pool-002"), f.delete("pool-003")}, []error{nil, nil})
		f.expectOutcome(1, "pool-002", "pool-003")
	})
}

func TestDeleteRefusesWhenAnotherMachineCouldGo(t *testing.T) {
	for cause, arrange := range map[string]func(*fixture){
		"rollout":                     func(f *fixture) { f.BeginRollout("pool") },
		"pool-001 has the annotation": func(f *fixture) { f.annotate("Machine", "pool-001", "cluster.k8s.io/delete-machine", "yes") },
		"pool-001 is unhealthy":       func(f *fixture) { f.Patch("Machine", "pool-001", `{"status": {"errorReason": "UpdateError"}}`) },
	} {
		t.Run(cause, func(t *testing.T) {
			f := newFixture(t, machines.KubeOne)
			f.Add("pool", 2, 0, 9)
			arrange(f)
			err := f.delete("pool-002")
			f.expect(sdk.KindOf(err), sdk.Misconfigured)
			f.expectText(err, cause)
			f.Step()
			f.expect([]any{f.Replicas("pool"), len(f.Deleted()), f.Machines()[1].Marked}, []any{2, 0, false})

			f.expectText(f.pool().Warnings, cause)
			if cause == "rollout" {
				f.expect([]any{f.pool().MinSize, len(f.pinned())}, []any{3, 3})
				return
			}
			// The one that could go instead can still go.
			f.expect([]any{f.pool().MinSize, f.pinned(), f.delete("pool-001")}, []any{0, []string{"pool-002"}, nil})
			f.expectOutcome(1, "pool-001")
		})
	}
}

func TestDeleteLeavesOtherDeploymentsAlone(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.Add("pool", 1, 0, 9)
	f.Add("rest", 1, 0, 9)
	f.expect(f.delete("rest-002"), nil)
	f.expectOutcome(1)
}

func TestARefusedDecrementTakesTheMarkBack(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.Add("pool", 2, 0, 9)
	f.intercept = func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/scale") {
			r.Header.Set("Impersonate-User", "nobody")
		}
		server.ServeHTTP(w, r)
	}
	err := f.delete("pool-002")
	f.expect(sdk.KindOf(err), sdk.Unauthorized)
	f.expectText(err, "machinedeployments/scale")
	f.expectOutcome(2)
}

func TestAPausedGroupIsFrozen(t *testing.T) {
	for _, pause := range [][3]string{
		{deploymentKind, "pool", `{"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}}`},
		{setKind, "pool", `{"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}}`},
		{deploymentKind, "pool/status", `{"status": {"conditions": [{"type": "Paused", "status": "True"}]}}`},
		{deploymentKind, "pool/status", `{"status": {"v1beta2": {"conditions": [{"type": "Paused", "status": "True"}]}}}`},
	} {
		f := newFixture(t, machines.ClusterAPI)
		f.Add("pool", 1, 0, 9)
		f.Patch(pause[0], pause[1], pause[2])
		_, err := f.resize(1, 2)
		for _, refusal := range []any{f.pool().Frozen, err, f.delete("pool-001")} {
			f.expectText(refusal, "paused")
		}
		f.expectOutcome(1)
	}
}

func TestPausedRolloutsStillScale(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.Add("pool", 1, 0, 9)
	f.Patch(deploymentKind, "pool", `{"spec": {"paused": true}}`)
	f.grow(machines.Join, 1)
	f.expect([]any{f.pool().Frozen == nil, f.delete("pool-002")}, []any{true, nil})
	f.expectOutcome(1, "pool-002")
}

func TestAPatchThatFindsNothingIsNoDeletion(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.Add("pool", 2, 0, 9)
	f.intercept = func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/scale") {
			server = http.NotFoundHandler()
		}
		server.ServeHTTP(w, r)
	}
	f.expect(sdk.KindOf(f.delete("pool-002")), sdk.Failed)
}
