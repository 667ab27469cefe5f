package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

func newProxmoxCluster(opts proxmoxsim.Options) *proxmoxsim.Cluster {
	cluster := proxmoxsim.New(opts)
	cluster.AddHost("pve1", 12*proxmoxsim.GiB)
	cluster.AddHost("pve2", 12*proxmoxsim.GiB)
	cluster.AddTemplate(9000, "pve1", "ceph")
	return cluster
}

func proxmoxNodes(cluster *proxmoxsim.Cluster) (nodes []autoscaler.Node) {
	for _, vm := range cluster.VMs() {
		if vm.Running {
			nodes = append(nodes, node(vm.Config["name"], fmt.Sprint("proxmox://lab/", vm.ID)))
		}
	}
	return nodes
}

// awaitProxmox loops, with running machines as Nodes, until done.
func awaitProxmox(t *testing.T, h *hosttest.Host, cluster *proxmoxsim.Cluster, what string, done func(autoscaler.View) bool) autoscaler.View {
	t.Helper()
	for range 60 {
		if view := h.Loop(proxmoxNodes(cluster)...); done(view) {
			return view
		}
	}
	t.Fatalf("waited in vain for %s: Proxmox has %+v; status: %+v", what, cluster.VMs(), h.Report())
	return autoscaler.View{}
}

func awaitProxmoxSize(t *testing.T, h *hosttest.Host, cluster *proxmoxsim.Cluster, size int) {
	t.Helper()
	awaitProxmox(t, h, cluster, fmt.Sprint(size, " finished machines"), func(view autoscaler.View) bool {
		g, finished := view.Groups[proxmoxGroup], strings.Count(fmt.Sprint(cluster.VMs()), "motley+test+workers")
		return finished == size && len(cluster.VMs()) == size && g.Target == size && len(g.Instances) == size
	})
}

func TestProxmoxScalesThroughAFailoverUntilItIsSoldOut(t *testing.T) {
	t.Parallel()
	cluster := newProxmoxCluster(proxmoxsim.Options{Lag: 2, Legacy: true})
	first := proxmoxEndpoint(t, cluster)
	h := startProxmox(t, "maxSize: 9, hosts: [pve1, pve2]", first, proxmoxEndpoint(t, cluster))

	// The message is in the status line alone.
	cluster.Refuse(proxmoxsim.Refusal{Route: "POST /nodes/{node}/qemu/{vmid}/clone", Status: 500, Message: "Disk quota exceeded", Times: 1})
	fails := func(words string) {
		t.Helper()
		must(t, h.CA.Increase(t.Context(), proxmoxGroup, 1))
		view := awaitProxmox(t, h, cluster, "a failed create", func(view autoscaler.View) bool { return len(view.Groups[proxmoxGroup].Failed()) == 1 })
		h.WantProblem(words)
		must(t, h.CA.DeleteFailed(t.Context(), view.Groups[proxmoxGroup]))
	}
	fails("Disk quota exceeded")

	first.Close()
	must(t, h.CA.Increase(t.Context(), proxmoxGroup, 4))
	awaitProxmoxSize(t, h, cluster, 4)
	fails("no host has 4096 MiB")

	cluster.SetOffline("pve2", true)
	for range 12 {
		h.Loop(proxmoxNodes(cluster)...)
	}
	h.WantProblem("pve2 is offline")
	for _, vm := range cluster.VMs() {
		if vm.Host == "pve1" {
			must(t, h.CA.Delete(t.Context(), proxmoxGroup, node(vm.Config["name"], fmt.Sprint("proxmox://lab/", vm.ID))))
		}
	}
	awaitProxmoxSize(t, h, cluster, 2)
	if _, secret, _ := strings.Cut(proxmoxsim.Token, "="); strings.Contains(h.Log()+h.Get("/status"), secret) {
		t.Error("the token is in the log or the status")
	}
}

func TestProxmoxResumesACreateAndADeleteAfterRestarts(t *testing.T) {
	t.Parallel()
	cluster := newProxmoxCluster(proxmoxsim.Options{Lag: 8})
	h := startProxmox(t, "maxSize: 9, vmids: 200-200", proxmoxEndpoint(t, cluster))

	must(t, h.CA.Increase(t.Context(), proxmoxGroup, 1))
	h.Settle()
	for range 20 {
		if len(cluster.VMs()) == 0 {
			cluster.Pass(1)
		}
	}
	cluster.SetPaused(true)
	if vms := cluster.VMs(); len(vms) != 1 || vms[0].Config["name"] != "" {
		t.Fatalf("Proxmox has %+v, want a clone without a name", vms)
	}
	h = h.Restart()
	if g := h.Loop().Groups[proxmoxGroup]; g.Target != 1 {
		t.Fatalf("after a restart the group is %+v", g)
	}
	cluster.SetPaused(false)
	awaitProxmoxSize(t, h, cluster, 1)

	must(t, h.CA.Delete(t.Context(), proxmoxGroup, proxmoxNodes(cluster)[0]))
	h.Settle()
	h = h.Restart()
	awaitProxmoxSize(t, h, cluster, 0)

	// The next machine has the same provider ID.
	must(t, h.CA.Increase(t.Context(), proxmoxGroup, 1))
	awaitProxmoxSize(t, h, cluster, 1)

	cluster.Edit(9000, func(vm *proxmoxsim.VM) { vm.Config["cores"] = "8" })
	awaitProxmox(t, h, cluster, "the machine to be outdated", func(autoscaler.View) bool {
		_, found := h.Problem("outdated", "its number of CPUs is 2, not 8")
		return found
	})
}

func TestProxmoxClaimsItsNodesWithoutSettingsOrGrants(t *testing.T) {
	t.Parallel()
	h := hosttest.Start(t, hosttest.Options{Bundled: []string{"proxmox"}})
	vm := node("vm", "proxmox://lab/100")
	h.LoopUntil("the claim", 20, func(autoscaler.View) bool { return h.Routes()["vm"].State == "fixed" }, vm)
	wantRoute(t, h, "vm", "proxmox", "fixed", "")
	if problems := h.Report().Problems; len(problems) > 0 {
		t.Errorf("problems: %+v", problems)
	}
}
