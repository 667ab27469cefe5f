package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

func TestADeleteSparesTheNextOwnerOfTheVMID(t *testing.T) {
	const one = `"vmids": "200-200"`
	for name, c := range map[string]struct {
		reuse func(*rig)
		want  string
	}{
		"the same pool": {func(r *rig) { r.add("b") }, "b:true"},
		"a clone that has no name yet": {func(r *rig) {
			r.orderBlank("b")
			r.wantError(r.p.Delete(r.ctx, sdk.InstanceRef{Group: "workers", ID: "proxmox://lab/200", Name: "a"}), sdk.Transient, "locked")
			r.sim.SetPaused(false)
		}, "b:false"},
		"another cluster, under the same name": {func(r *rig) {
			r.configure("Test", poolJSON("workers", one))
			r.add("a")
			r.configure("test", poolJSON("workers", one))
		}, "a:true"},
		"a person, under the same name": {func(r *rig) {
			r.sim.Put(proxmoxsim.VM{ID: 200, Host: "pve2", Running: true, Config: proxmoxsim.Config{"name": "a"}})
		}, "a:true"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, proxmoxsim.Options{}, one)
			old := r.add("a")
			r.must(r.delete(old))
			c.reuse(r)
			r.sim.SetStaleStats(true)
			r.must(r.delete(old))
			r.sim.Pass(mostSteps)
			r.wantVMs(c.want)
		})
	}
}

func TestADeleteThatIsRefusedLeavesTheMachineRunning(t *testing.T) {
	set := func(key, value string) func(*rig, *sdk.Instance) {
		return func(r *rig, in *sdk.Instance) {
			r.sim.Edit(vmidIn(*in), func(vm *proxmoxsim.VM) { vm.Config[key] = value })
		}
	}
	for _, c := range []struct {
		prepare func(*rig, *sdk.Instance)
		kind    sdk.Kind
		text    string
	}{
		{set("protection", "1"), sdk.Misconfigured, "is protected"},
		{set("lock", "backup"), sdk.Transient, "locked (backup)"},
		{set("description", "my notes"), sdk.Misconfigured, "lacks Motley's line"},
		{func(_ *rig, in *sdk.Instance) { in.Name = "" }, sdk.Misconfigured, "alone does not tell"},
		{func(_ *rig, in *sdk.Instance) { in.ID = providerID("other", vmidIn(*in)) }, sdk.Misconfigured, "no machine of the region"},
		{func(r *rig, in *sdk.Instance) { r.sim.Hide(vmidIn(*in)) }, sdk.Transient, "does not see it"},
		{func(r *rig, _ *sdk.Instance) { r.sim.SetOffline("pve1", true) }, sdk.Transient, "pve1 is offline"},
	} {
		t.Run(c.text, func(t *testing.T) {
			r := newRig(t, proxmoxsim.Options{})
			in := r.add("a")
			c.prepare(r, &in)
			r.wantError(r.delete(in), c.kind, c.text)
			r.wantVMs("a:true")
			if tags := r.sim.VMs()[0].Config["tags"]; findTag(tags, deletingTag) != "" {
				t.Errorf("its tags are %s", tags)
			}
		})
	}
}

func TestADeleteGetsPastObstacles(t *testing.T) {
	for name, prepare := range map[string]func(*rig, int){
		"a stop fails": func(r *rig, _ int) { r.sim.FailTask("qmstop", "VM quit/powerdown failed") },
		"a destroy fails": func(r *rig, _ int) {
			r.sim.FailTask("qmdestroy", "can't lock file '/var/lock/qemu-server/lock-200.conf' - got timeout")
		},
		"it has migrated": func(r *rig, id int) { r.sim.Edit(id, func(vm *proxmoxsim.VM) { vm.Host = "pve2" }) },
		"notes were added": func(r *rig, id int) {
			r.sim.Edit(id, func(vm *proxmoxsim.VM) { vm.Config["description"] = "Mine\r\n" + vm.Config["description"] + "\nMore" })
		},
		"tags are forbidden": func(r *rig, _ int) {
			r.sim.Refuse(proxmoxsim.Refusal{Route: updateRoute, Status: 403, Message: "Permission check failed"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, proxmoxsim.Options{Lag: 3})
			in := r.add("a")
			prepare(r, vmidIn(in))
			r.must(r.delete(in))
			r.wantVMs("")
		})
	}
}

func TestADeleteWaitsForACloneThatHasNotAppeared(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{Lag: 10})
	r.must(r.delete(r.order("a")))
	r.sim.Pass(mostSteps)
	r.wantVMs("")
}

func TestADeleteWaitsForACloneToJoinItsResourcePool(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{}, `"resourcePool": "k8s"`)
	in := r.orderUnlocked("a")
	r.wantError(r.delete(in), sdk.Transient, "resource pool")
	r.sim.SetPaused(false)
	r.must(r.delete(in))
	r.wantVMs("")
}

func TestTheClonesOfAProtectedTemplateCanBeDeleted(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{Lag: 2})
	r.sim.Edit(9000, func(vm *proxmoxsim.VM) { vm.Config["protection"] = "1" })
	r.must(r.delete(r.add("finished")))
	r.must(r.delete(r.order("never-configured")))
	r.wantVMs("")

	r.sim.FailTask("qmstart", "start failed: QEMU exited with code 1")
	kept := r.order("kept")
	r.wantError(r.finish(kept), sdk.Failed, "code 1")
	r.sim.Edit(vmidIn(kept), func(vm *proxmoxsim.VM) { vm.Config["protection"] = "1" })
	r.wantError(r.delete(kept), sdk.Misconfigured, "is protected")
}

// logRecorder keeps what the plugin logs.
type logRecorder struct {
	testing.TB
	text strings.Builder
}

func (l *logRecorder) Log(args ...any) { fmt.Fprintln(&l.text, args...) }

func TestADiskThatADestroyLeavesIsLogged(t *testing.T) {
	const warning = "Could not remove disk 'ceph:vm-200-disk-0', check manually: rbd error: image still has watchers"
	for lag := range 8 {
		r, log := newRig(t, proxmoxsim.Options{Lag: lag}), &logRecorder{TB: t}
		r.ctx = sdktest.Context(log, r)
		r.sim.WarnInTask("qmdestroy", warning)
		in := r.add("a")
		r.must(r.delete(in))
		r.must(r.delete(in))
		if strings.Count(log.text.String(), warning) != 1 {
			t.Errorf("with a lag of %d the log is %q", lag, log.text.String())
		}
	}
}

func TestAMachineThatStillWorksIsNotListedAsDeleting(t *testing.T) {
	for _, status := range []int{403, 503} {
		r := newRig(t, proxmoxsim.Options{})
		in := r.add("a")
		r.sim.Refuse(proxmoxsim.Refusal{Route: "POST /nodes/{node}/qemu/{vmid}/status/stop", Status: status, Message: "no"})
		if err := r.delete(in); err == nil || sdk.KindOf(err) == sdk.InProgress {
			t.Errorf("after a %d the delete gives %v", status, err)
		}
		if state := r.workers().Instances[0].State; state == sdk.Deleting {
			t.Errorf("after a %d the machine is %s", status, state)
		}
		r.wantVMs("a:true")
	}
}
