//go:build e2e

package e2e

import (
	"github.com/motley/motley/test/harness/install"
)

// replica is a pod whose sidecar runs, whether or not its Cluster Autoscaler does.
type replica struct {
	pod    *install.Pod
	motley *install.Motley
}

func (w *world) addStandby() replica {
	w.t.Helper()
	pod := w.newReplica()
	return replica{pod, w.startMotley(pod)}
}

// restartMotley kills the sidecar and starts it again, while Cluster Autoscaler runs on and redials.
func (w *world) restartMotley() {
	w.t.Helper()
	w.motley.Kill()
	w.motley = w.startMotley(w.pod)
	w.await("Cluster Autoscaler calls again", func() bool { return w.motley.Status().Active })
}

func (w *world) restartAutoscaler() {
	w.t.Helper()
	w.autoscaler.Kill()
	w.autoscaler = w.startAutoscaler(w.pod)
	w.awaitLoops(1)
}

// shortLease must be called before start by a test that moves the Lease.
func (w *world) shortLease() {
	w.values.Autoscaler.Flags["leader-elect-renew-deadline"] = "6s"
	w.values.Autoscaler.Flags["leader-elect-retry-period"] = "1s"
}

// moveLease has the leader lose its Lease and exit, and the other replica win it. The old sidecar lives on, and is returned.
//
// Cluster Autoscaler's identity is the host name, which both share here. So a third name holds the Lease in between.
func (w *world) moveLease(to replica) (old replica) {
	w.t.Helper()
	setHolder := func(spec string) {
		w.Kubectl(w.t, "--namespace", namespace, "patch", "lease", "cluster-autoscaler", "--type=merge", "--patch", `{"spec":`+spec+`}`)
	}
	setHolder(`{"holderIdentity":"elsewhere","leaseDurationSeconds":3600}`)
	old, loser := replica{w.pod, w.motley}, w.autoscaler
	w.autoscaler = w.startAutoscaler(to.pod)
	w.await("the old leader exits", loser.Exited)
	setHolder(`{"holderIdentity":""}`)
	w.pod, w.motley = to.pod, to.motley
	w.awaitLoops(1)
	return old
}
