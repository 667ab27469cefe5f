package proxmoxsim_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/luthermonson/go-proxmox"

	"github.com/motley/motley/test/sim/proxmoxsim"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("the error is %v, want one with %q", err, text)
	}
}

type rig struct {
	*testing.T
	sim      *proxmoxsim.Cluster
	url      string
	client   *proxmox.Client
	cluster  *proxmox.Cluster
	template *proxmox.VirtualMachine
}

func newRig(t *testing.T, opts proxmoxsim.Options) *rig {
	r := &rig{T: t, sim: proxmoxsim.New(opts)}
	r.sim.AddHost("pve1", 64*proxmoxsim.GiB)
	r.sim.AddHost("pve2", 64*proxmoxsim.GiB)
	r.sim.AddTemplate(9000, "pve1", "ceph")
	server := httptest.NewServer(r.sim)
	t.Cleanup(server.Close)
	id, secret, _ := strings.Cut(proxmoxsim.Token, "=")
	r.url = server.URL + "/api2/json"
	r.client = proxmox.NewClient(r.url, proxmox.WithAPIToken(id, secret))
	var err error
	r.cluster, err = r.client.Cluster(t.Context())
	must(t, err)
	r.template = r.vm("pve1", 9000)
	return r
}

func (r *rig) vm(host string, id int) *proxmox.VirtualMachine {
	r.Helper()
	vm, err := r.client.NodeRef(host).VirtualMachine(r.Context(), id)
	must(r.T, err)
	return vm
}

// exit waits for a task.
func (r *rig) exit(task *proxmox.Task, err error) string {
	r.Helper()
	must(r.T, err)
	_ = task.Wait(r.Context(), time.Millisecond, time.Minute) // A failure is in the exit status.
	return task.ExitStatus
}

func (r *rig) listed(id uint64) proxmox.ClusterResource {
	r.Helper()
	all, err := r.cluster.Resources(r.Context(), "vm")
	must(r.T, err)
	for _, entry := range all {
		if entry.VMID == id {
			return *entry
		}
	}
	return proxmox.ClusterResource{}
}

func TestTheClientTakesAMachineThroughItsLife(t *testing.T) {
	r, ctx := newRig(t, proxmoxsim.Options{}), t.Context()
	id, task, err := r.template.Clone(ctx, &proxmox.VirtualMachineCloneOptions{Name: "a", Target: "pve2", Pool: "k8s", Description: "mine"})
	if exit := r.exit(task, err); exit != "OK" || id != 100 || task.ID != "9000" || task.Type != "qmclone" {
		t.Fatalf("the clone to %d ended as %+v", id, task)
	}
	vm := r.vm("pve2", id)
	if c := vm.VirtualMachineConfig; c.Name != "a" || c.Description != "mine" || c.Tags != "debian" || !vm.IsStopped() {
		t.Errorf("the clone is %s with %+v", vm.Status, c)
	}
	if exit := r.exit(vm.Start(ctx)); exit != "OK" {
		t.Fatal(exit)
	}
	if got := r.listed(100); got.Name != "a" || got.Status != "running" || got.Node != "pve2" || got.Pool != "k8s" || got.MaxMem != 4*proxmoxsim.GiB {
		t.Errorf("it is listed as %+v", got)
	}
	if exit := r.exit(vm.Start(ctx)); exit != "VM 100 already running" {
		t.Errorf("a second start ends with %q", exit)
	}
	_, err = vm.Delete(ctx, nil)
	wantError(t, err, "VM 100 is running - destroy failed")
	if stop, destroy := r.exit(vm.Stop(ctx)), r.exit(vm.Delete(ctx, nil)); stop != "OK" || destroy != "OK" {
		t.Fatal(stop, destroy)
	}
	if next, err := r.cluster.NextID(ctx); err != nil || next != id {
		t.Errorf("the next ID is %d, %v; want %d again", next, err, id)
	}
}

func TestTwoClonesRaceForTheNextID(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	r.sim.SetPaused(true)
	firstID, first, firstErr := r.template.Clone(t.Context(), &proxmox.VirtualMachineCloneOptions{Name: "a"})
	secondID, second, secondErr := r.template.Clone(t.Context(), &proxmox.VirtualMachineCloneOptions{Name: "b"})
	r.sim.SetPaused(false)
	won, lost := r.exit(first, firstErr), r.exit(second, secondErr)
	if firstID != secondID || won != "OK" || !strings.Contains(lost, "can't lock file") || r.listed(100).Name != "a" {
		t.Errorf("%d ended with %q, and %d with %q", firstID, won, secondID, lost)
	}
	_, _, err := r.template.Clone(t.Context(), &proxmox.VirtualMachineCloneOptions{NewID: 100})
	wantError(t, err, "config file already exists")
}

func TestACloneIsBlankAndLockedUntilADiskIsCopied(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	_, _, err := r.template.Clone(t.Context(), &proxmox.VirtualMachineCloneOptions{Name: "a", Target: "pve2", Pool: "k8s"})
	must(t, err)
	r.sim.Pass(1)
	r.sim.SetPaused(true)
	if got := r.listed(100); got.Name != "VM 100" || got.Tags != "" || got.Pool != "" || got.Node != "pve1" {
		t.Errorf("it is listed as %+v", got)
	}
	if c := r.vm("pve1", 100).VirtualMachineConfig; c.Lock != "clone" || c.Name != "" {
		t.Errorf("its configuration is %+v", c)
	}
	wantError(t, r.client.Put(t.Context(), "/nodes/pve1/qemu/100/config", map[string]string{"tags": "x"}, nil), "VM is locked (clone)")
}

func TestRefusalsReachTheClient(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{Legacy: true})
	_, err := r.client.NodeRef("pve1").VirtualMachine(t.Context(), 123)
	wantError(t, err, "Configuration file 'nodes/pve1/qemu-server/123.conf' does not exist")
	if free, err := r.cluster.CheckID(t.Context(), 9000); free || err != nil {
		t.Errorf("the template's ID is free: %t, %v", free, err)
	}
	if _, err := proxmox.NewClient(r.url, proxmox.WithAPIToken("a@pve!b", "c")).NodeRef("pve1").VirtualMachine(t.Context(), 9000); !proxmox.IsNotAuthorized(err) {
		t.Errorf("a wrong token gives %v", err)
	}
	r.sim.SetOffline("pve1", true)
	if got := r.listed(9000); got.Status != "unknown" || got.Name != "" || got.Tags != "debian" {
		t.Errorf("a machine of an offline host is listed as %+v", got)
	}
	wantError(t, r.template.Ping(t.Context()), "No route to host")
}
