//go:build !wasip1

package main

import (
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/azuresim"
)

func TestAReusedInstanceIDIsAnotherMachine(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 1})
	old := r.group().Instances[0]
	r.must(r.remove(old))
	r.mustResize(0, 1)
	r.restart()
	if next := r.group().Instances[0]; next.ProviderID != old.ProviderID || next.ID == old.ID {
		t.Fatalf("%+v follows %+v", next, old)
	}
	for _, id := range []string{old.ID, old.Alias, ""} {
		if err := r.remove(sdk.Instance{ID: id}); sdk.KindOf(err) != sdk.NotFound || r.Count("POST") != 1 {
			t.Errorf("deleting %q gave %v", id, err)
		}
	}
}

func TestAVMOfAnotherScaleSetIsNotDeleted(t *testing.T) {
	bothModes(t, func(t *testing.T, flexible bool) {
		r := newRig(t, azuresim.Set{Flexible: flexible, Capacity: 1})
		r.AddSet(azuresim.Set{Name: "others", Flexible: flexible, Capacity: 1})
		r.configure(config{Nodes: []string{"0:1:workers", "0:1:others"}})
		if err := r.remove(r.list().Groups[1].Instances[0]); sdk.KindOf(err) != sdk.NotFound || r.Count("POST") > 0 {
			t.Errorf("got %v", err)
		}
	})
}

func TestADeleteWhoseOperationFailsCanBeRepeated(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 2})
	r.Behave(azuresim.Behavior{DeleteFailure: azuresim.Error{Code: "OperationPreempted"}})
	doomed := r.group().Instances[0]
	r.must(r.remove(doomed))
	if group := r.group(); len(group.Instances) != 2 || group.Instances[0].State != sdk.Running {
		t.Fatalf("after the failure: %+v", group)
	}
	r.Behave(azuresim.Behavior{})
	r.must(r.remove(doomed))
	if group := r.group(); len(group.Instances) != 1 || *group.Size != 1 || group.Instances[0].ID == doomed.ID {
		t.Errorf("after the repeat: %+v", group)
	}
}

func TestForceIsDroppedWhereAzureRefusesIt(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 2})
	r.configure(config{Nodes: []string{"0:2:workers"}, ForceDelete: "True\n"})
	r.must(r.remove(r.group().Instances[0]))
	r.Behave(azuresim.Behavior{NoForce: true})
	r.must(r.remove(r.group().Instances[0]))
	if r.Count("POST", "forceDeletion=true") != 2 || r.Count("POST") != 3 || r.Capacity("workers") != 0 {
		t.Errorf("%d deletes left a capacity of %d", r.Count("POST"), r.Capacity("workers"))
	}
}

func TestAVMThatGoesBetweenTheReadAndTheDeleteIsGone(t *testing.T) {
	bothModes(t, func(t *testing.T, flexible bool) {
		r := newRig(t, azuresim.Set{Flexible: flexible, Capacity: 2, Eviction: "Delete"})
		doomed := r.group().Instances[0]
		r.Lag(false, true)
		r.Evict("workers", r.VMs("workers")[0].InstanceID)
		if err := r.remove(doomed); sdk.KindOf(err) != sdk.NotFound || r.Capacity("workers") != 1 {
			t.Errorf("got %v (%s), and a capacity of %d", err, sdk.KindOf(err), r.Capacity("workers"))
		}
	})
}

// Azure itself lets a protected VM be deleted by its ID.
func TestAProtectedVMIsNotDeleted(t *testing.T) {
	r := newRig(t, azuresim.Set{Capacity: 1})
	listed := r.group().Instances[0]
	r.ChangeVM("workers", "0", func(vm *azuresim.VM) { vm.Protected = true })
	if err := r.remove(listed); sdk.KindOf(err) != sdk.Misconfigured || r.Count("POST") > 0 {
		t.Errorf("got %v", err)
	}
}
