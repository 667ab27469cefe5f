package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

func TestClaimsNeedNoSettings(t *testing.T) {
	p, offline := &plugin{}, sdktest.Context(t, nil)
	sdktest.Configure(t, p, "{}")
	for id, want := range map[string]string{
		"proxmox://lab/105": "proxmox://lab/105", "proxmox://Lab-2/0105": "proxmox://Lab-2/105",
		"proxmox:///105": "", "proxmox://lab/99": "", "proxmox://lab/105/x": "", "proxmox://lab/-105": "", "lab/105": "",
		"proxmox://5c1f0a52-7d0e-4c4b-9a55-0e6f3b1d8c27": "",
	} {
		if got := p.Claim(offline, sdk.Node{ProviderID: id}); got.Instance != want || got.Claimed != (want != "") {
			t.Errorf("%s is claimed as %+v, want %q", id, got, want)
		}
	}
	if listing, err := p.List(offline); err != nil || len(listing.Groups) > 0 {
		t.Errorf("the listing is %+v, %v", listing, err)
	}
}

func TestAnEmptyPoolHasATemplate(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{}, `"hosts": [], "memory": "lots", "labels": {"team": "a", "bad": "x y"}, "taints": ["gpu=true:NoSchedule"]`)
	r.sim.Edit(9000, func(vm *proxmoxsim.VM) { vm.Config["sockets"], vm.Config["memory"] = "2", "current=8192" })
	group := r.workers()
	want := &sdk.Template{
		Capacity:       map[string]string{"cpu": "4", "memory": "8192Mi", "ephemeral-storage": "20Gi"},
		Labels:         map[string]string{"team": "a", regionLabel: "lab", zoneLabel: "pve1"},
		Taints:         []sdk.Taint{{Key: "gpu", Value: "true", Effect: "NoSchedule"}},
		OptionalLabels: []string{regionLabel, zoneLabel},
	}
	if diff := cmp.Diff(want, group.Template); diff != "" {
		t.Error(diff)
	}
	if w := group.Warnings; group.CannotGrow != nil || len(w) != 2 || !strings.HasPrefix(w[0].Cause, "memory ") || !strings.HasPrefix(w[1].Cause, "labels.bad ") {
		t.Errorf("the group is %+v", group)
	}
}

func TestATemplateWithoutAnArchitectureHasItsHosts(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	r.sim.SetArch("pve1", "aarch64")
	if got := r.workers().Template.Labels["kubernetes.io/arch"]; got != "arm64" {
		t.Errorf("the architecture is %q", got)
	}
}

func TestATemplatesFixedAddressMustBeReplaced(t *testing.T) {
	for keys, grows := range map[string]bool{
		`"maxSize": 2`: false, `"maxSize": 1`: true, `"cloudInit": {"ipConfig": ["ip=dhcp"]}`: true, `"cloudInit": {"custom": "network=ceph:snippets/net.yaml"}`: true,
	} {
		r := newRig(t, proxmoxsim.Options{}, keys)
		r.sim.Edit(9000, func(vm *proxmoxsim.VM) { vm.Config["ipconfig0"] = "ip=10.0.0.9/24,gw=10.0.0.1" })
		if why := r.workers().CannotGrow; (why == nil) != grows || (why != nil && !strings.Contains(why.Cause, "the same address")) {
			t.Errorf("with %s the obstacle is %+v", keys, why)
		}
	}
}

func TestABadPoolCostsOnlyItself(t *testing.T) {
	for keys, want := range map[string]string{
		`"templates": []`:                                "templates is empty",
		`"templates": ["debian"]`:                        `templates[0]: "debian" is not a VMID`,
		`"templates": [9999]`:                            "the template 9999 does not exist",
		`"templates": [100]`:                             "100 is not a template",
		`"templates": [101]`:                             "has a tag of Motley's",
		`"vmids": "300-200"`:                             `vmids: "300-200"`,
		`"vmids": "250-350"`:                             `overlap those of the pool "workers"`,
		`"storage": "ceph"`:                              "needs fullClone",
		`"reservedMemory": "1GB"`:                        "reservedMemory",
		`"cloudInit": {"ipConfig": ["ip=10.0.0.5/24"]}`:  "the same address",
		`"templates": [102], "cloudInit": {"user": "x"}`: "no cloud-init drive",
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t, proxmoxsim.Options{})
			r.sim.Put(proxmoxsim.VM{ID: 100, Host: "pve1", Config: proxmoxsim.Config{}})
			r.sim.Put(proxmoxsim.VM{ID: 101, Host: "pve1", Config: proxmoxsim.Config{"template": "1", "tags": "motley+test+bad"}})
			r.sim.Put(proxmoxsim.VM{ID: 102, Host: "pve1", Config: proxmoxsim.Config{"template": "1"}})
			r.configure("test", poolJSON("workers", `"vmids": "200-299"`), poolJSON("bad", keys))
			r.add("a")
			groups := r.list().Groups
			if bad := groups[1].CannotGrow; groups[0].CannotGrow != nil || len(groups[0].Instances) != 1 || bad == nil || !strings.Contains(bad.Cause, want) {
				t.Errorf("the groups are %+v, and the bad one has %+v", groups, bad)
			}
			_, err := r.p.Create(r.ctx, sdk.CreateRequest{Group: "bad", Name: "b"})
			r.wantError(err, sdk.Misconfigured, want)
		})
	}
}

func TestOnlyThisClustersMachinesAreInItsPools(t *testing.T) {
	const shared = `"vmids": "200-299"`
	r := newRig(t, proxmoxsim.Options{})
	r.configure("Test", poolJSON("workers", shared))
	r.add("theirs")
	r.order("theirs-unfinished")
	r.sim.Pass(3)
	r.configure("test", poolJSON("workers", shared))
	mine := r.add("mine")
	for _, vm := range r.sim.VMs() {
		if vm.ID == vmidIn(mine) {
			vm.ID = 100
			r.sim.Put(vm) // A copy has the tags and the description.
		}
	}
	for _, vmids := range []string{shared, `"vmids": "300-399"`} {
		r.configure("test", poolJSON("workers", vmids))
		if listing := r.list(); len(listing.Groups[0].Instances) != 1 || listing.Groups[0].Instances[0].ID != mine.ID || len(listing.Fixed) != 3 {
			t.Errorf("with %s the listing is %+v", vmids, listing)
		}
	}
	r.configure("test")
	if w := r.list().Warnings; len(w) != 1 || !strings.Contains(w[0].Cause, `"workers" is not configured`) {
		t.Errorf("without the pool the warnings are %+v", w)
	}
}

func TestWithoutAClusterNameMachinesAreAdopted(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	r.configure("", poolJSON("workers"))
	r.add("a")
	if listing := r.list(); len(listing.Warnings) != 1 || !listing.Groups[0].Instances[0].Adopted {
		t.Errorf("the listing is %+v", listing)
	}
}

func TestAnOfflineHostKeepsItsMachinesAndStopsNoOther(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{}, `"templates": [9000, 9001], "vmids": "9000-9099"`)
	r.sim.AddTemplate(9001, "pve2", "ceph")
	stranded, other, unfinished := r.add("a"), r.add("b"), r.order("c")
	r.sim.Pass(3)
	r.sim.SetOffline("pve1", true)
	r.restart()

	group := r.workers()
	for _, in := range group.Instances {
		if in.Pinned != (in.ID == stranded.ID || in.ID == unfinished.ID) || in.Unfinished != (in.ID == unfinished.ID) {
			t.Errorf("a machine is listed as %+v", in)
		}
	}
	if len(group.Instances) != 3 || group.CannotGrow != nil || group.Template == nil || len(group.Warnings) != 1 || !strings.Contains(group.Warnings[0].Cause, "pve1 is offline") {
		t.Errorf("the group is %+v", group)
	}
	r.must(r.delete(other))
	in, err := r.p.Create(r.ctx, sdk.CreateRequest{Group: "workers", Name: "d", Retry: true})
	r.must(err)
	r.must(r.finish(in))
	if got := r.perHost(); got != "map[pve1:2 pve2:1]" {
		t.Errorf("the machines are on %s", got)
	}
}

func TestAHostThatStopsAnsweringIsAskedOnceInAListing(t *testing.T) {
	const route = "GET /nodes/{node}/qemu/{vmid}/config"
	r := newRig(t, proxmoxsim.Options{}, `"hosts": ["pve2"]`)
	r.order("a")
	r.order("b")
	r.sim.Pass(3)
	r.sim.Refuse(proxmoxsim.Refusal{Route: route, Status: 595, Message: "Connection timed out"})
	before := r.sim.Count(route)
	if got := r.workers().Instances; len(got) != 2 || r.sim.Count(route) != before+1 {
		t.Errorf("%d requests list %+v", r.sim.Count(route)-before, got)
	}
}

func TestAReusedVMIDIsNeverListedUnderItsOldName(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{}, `"vmids": "200-200"`)
	old := r.add("a")
	r.sim.SetStaleStats(true)
	r.must(r.delete(old))
	in := r.order("b")
	r.wantError(r.finish(in), sdk.InProgress, "unfinished")
	r.restart()
	if got := r.workers().Instances; len(got) != 1 || got[0].Name != "b" {
		t.Errorf("the pool has %+v", got)
	}
}

func TestFinishedMachinesCostOneRequestInAll(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	for i := range 5 {
		r.add(fmt.Sprint("n", i))
	}
	before := r.sim.Count("")
	if got := r.workers().Instances; len(got) != 5 || r.sim.Count("") != before+1 {
		t.Errorf("%d requests list %+v", r.sim.Count("")-before, got)
	}
}

func TestAPartialViewFailsTheListing(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	r.sim.SetOffline("pve2", true)
	r.sim.SetNoQuorum(true)
	_, err := r.p.List(r.ctx)
	r.wantError(err, sdk.Transient, "no quorum")
	r.sim.Hide(9000)
	_, err = r.p.List(r.ctx)
	r.wantError(err, sdk.Unauthorized, "sees no virtual machine")

	const guest = `{"type": "qemu", "vmid": 9000, "node": "pve1"}`
	for _, body := range []string{"", "<html>", `{"data": null}`, `{"data": [` + guest, `{"data": [` + guest + `]}`, `{"data": [` + guest + `, {"type": "qemu", "node": "pve1"}]}`} {
		garbled := sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
		if listing, err := r.p.List(garbled); err == nil {
			t.Errorf("%q is listed as %+v", body, listing)
		}
	}
}
