package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

func TestACloneThatFailsAfterItHasANameKeepsItsCause(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{Lag: 10})
	r.sim.FailTask("qmclone", "zfs error: cannot create 'tank/vm-200-disk-0': out of space")
	r.wantError(r.finish(r.order("a")), sdk.SoldOut, "out of space")
}

func TestTheCleanupAfterAFailedCloneDoesNotHideItsCause(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	log := []string{"qemu-img: error while writing at byte 4096: No space left on device"}
	for i := range 50 {
		log = append(log, fmt.Sprintf("Removing image: %d%% complete...", i), fmt.Sprintf(`  Logical volume "vm-200-disk-%d" successfully removed.`, i))
	}
	r.sim.FailTask("qmclone", append(log, "copy failed: exit code 1")...)
	r.wantError(r.finish(r.order("a")), sdk.SoldOut, "No space left")
}

// orderUnlocked leaves a clone that is unlocked, but neither on its target host nor in its resource pool, and keeps it so.
func (r *rig) orderUnlocked(name string) sdk.Instance {
	in := r.order(name)
	r.sim.Pass(3)
	r.sim.SetPaused(true)
	return in
}

func TestACloneThatHasYetToJoinItsResourcePoolIsWaitedFor(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := newRig(t, proxmoxsim.Options{}, `"resourcePool": "k8s", "hosts": ["pve2"]`)
		in := r.orderUnlocked("a")
		if restart {
			r.restart()
		}
		r.wantError(r.finish(in), sdk.InProgress, "unfinished")
		r.sim.SetPaused(false)
		r.must(r.finish(in))
		r.wantVMs("a:true")
	}
}

func TestAMissingPrivilegeIsReportedOnceTheCloneHasEnded(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	r.sim.Refuse(proxmoxsim.Refusal{Route: updateRoute, Status: 403, Message: "Permission check failed"})
	r.wantError(r.finish(r.order("a")), sdk.Unauthorized, "Permission check failed")
}

func TestAnUnlockedCloneCountsOnTheHostThatItHasYetToReach(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{}, `"memory": "10Gi", "hosts": ["pve2"]`)
	r.orderUnlocked("a")
	_, err := r.create("b")
	r.wantError(err, sdk.SoldOut, "no host has")
}

func TestACloneThatFailsAfterItHasMovedKeepsItsCause(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{}, `"resourcePool": "k8s", "hosts": ["pve2"]`)
	r.sim.SetPoolsLocked(true)
	r.wantError(r.finish(r.order("a")), sdk.Failed, "can't add VM")
}

func TestATaskStatusThatSaysNothingIsNoFailure(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{Lag: 2})
	in := r.order("a")
	r.ctx = sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.Contains(req.URL.Path, "qmstart") {
			fmt.Fprint(w, `{"data": {}}`)
			return
		}
		r.ServeHTTP(w, req)
	}))
	r.must(r.finish(in))
	r.wantVMs("a:true")
}
