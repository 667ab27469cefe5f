package main

import (
	"fmt"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

func TestAMachineGetsThePoolsSettings(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{}, `"vmids": "200-200", "cpu": 4, "memory": "6Gi", "resourcePool": "k8s", "fullClone": true, "storage": "local-lvm", "hosts": []`,
		`"cloudInit": {"custom": "vendor=local:snippets/join.yaml", "user": "ops", "sshKeys": "\ufeffssh-ed25519 A+b/c me@x\r\nssh-rsa B\r\n", "ipConfig": ["ip=dhcp"], "nameserver": "10.0.0.1", "searchDomain": "lab"}`)
	r.sim.Edit(9000, func(vm *proxmoxsim.VM) { vm.Config["sockets"], vm.Config["vcpus"] = "2", "3" })
	if in := r.add("a"); in.ID != "proxmox://lab/200" {
		t.Errorf("its ID is %s", in.ID)
	}
	vm := r.sim.VMs()[0]
	for key, want := range map[string]string{
		"sockets": "1", "cores": "4", "vcpus": "", "memory": "6144", "scsi0": "local-lvm:vm-200-disk-0,size=20G",
		"tags":     "debian;motley+test+workers;motley-spec+9000+1700000000+4+6144+" + r.p.pools[0].CloudInit.checksum(),
		"cicustom": "vendor=local:snippets/join.yaml", "ciuser": "ops", "ipconfig0": "ip=dhcp", "nameserver": "10.0.0.1", "searchdomain": "lab",
		"sshkeys": "ssh-ed25519%20A%2Bb%2Fc%20me%40x%0Assh-rsa%20B", "smbios1": "uuid=00000000-0000-4000-8000-000000001000,sku=200",
	} {
		if vm.Config[key] != want {
			t.Errorf("%s is %q, want %q", key, vm.Config[key], want)
		}
	}
	if vm.Pool != "k8s" || !vm.Running {
		t.Errorf("the machine is %+v", vm)
	}
}

func TestTheSKUFollowsTheTemplatesEncoding(t *testing.T) {
	if got, want := withSKU("base64=1,serial=eA==,sku=eQ==", "200"), "base64=1,serial=eA==,sku=MjAw"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMemoryCountsAtEveryStageOfAClone(t *testing.T) {
	for name, afterOrder := range map[string]func(*rig, sdk.Instance){
		"no worker has begun":           func(r *rig, _ sdk.Instance) { r.sim.SetPaused(true) },
		"still copying":                 func(r *rig, _ sdk.Instance) { r.sim.SetPaused(false); r.sim.Pass(1); r.sim.SetPaused(true) },
		"not started, after a restart":  func(r *rig, _ sdk.Instance) { r.sim.Pass(3); r.restart() },
		"running, with memory unused":   func(r *rig, in sdk.Instance) { r.must(r.finish(in)) },
		"running, and statistics stale": func(r *rig, in sdk.Instance) { r.sim.SetStaleStats(true); _ = r.finish(in) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, proxmoxsim.Options{}, `"vmids": "200-206"`)
			for i := range 6 {
				afterOrder(r, r.order(fmt.Sprint("n", i)))
			}
			_, err := r.create("seventh")
			r.wantError(err, sdk.SoldOut, "no host has 4096 MiB")
			r.sim.SetPaused(false)
			r.sim.Pass(mostSteps)
			if got := r.perHost(); got != "map[pve1:3 pve2:3]" {
				t.Errorf("the machines are on %s", got)
			}
		})
	}
}

func TestAClonesUnknownHostDelaysACreateThatItMayCrowd(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{}, `"memory": "10Gi"`)
	r.orderBlank("a")
	r.restart()
	_, err := r.create("b")
	r.wantError(err, sdk.Transient, "may need the memory")
	r.sim.SetPaused(false)
	r.add("b")
	if got := r.perHost(); got != "map[pve1:1 pve2:1]" {
		t.Errorf("the machines are on %s", got)
	}
}

func TestEachHostClonesItsOwnTemplateAndOthersGuestsCount(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{}, `"templates": [9001, "9002"], "hosts": []`)
	r.sim.AddTemplate(9001, "pve1", "local-lvm")
	r.sim.AddTemplate(9002, "pve2", "local-lvm")
	r.sim.Put(proxmoxsim.VM{ID: 100, Host: "pve1", Running: true, Config: proxmoxsim.Config{"name": "db", "memory": "9000"}})
	for i := range 4 {
		r.add(fmt.Sprint("n", i))
	}
	if got := r.perHost(); got != "map[pve1:2 pve2:3]" {
		t.Errorf("the machines are on %s", got)
	}
}

func TestFailuresHaveTheirKinds(t *testing.T) {
	refuse := func(route string, status int, message string) func(*rig) {
		return func(r *rig) { r.sim.Refuse(proxmoxsim.Refusal{Route: route, Status: status, Message: message}) }
	}
	fail := func(kind string, lines ...string) func(*rig) {
		return func(r *rig) { r.sim.FailTask(kind, lines...) }
	}
	for _, c := range []struct {
		keys    string
		prepare func(*rig)
		kind    sdk.Kind
		text    string
	}{
		{prepare: fail("qmstart", "kvm: cannot set up guest memory 'pc.ram': Cannot allocate memory", "start failed: QEMU exited with code 1"), kind: sdk.SoldOut, text: "Cannot allocate memory"},
		{prepare: fail("qmclone", "qemu-img: error while writing at byte 4096: No space left on device", "copy failed: exit code 1"), kind: sdk.SoldOut, text: "No space left"},
		{prepare: fail("qmclone", "not enough free space (1048576 < 20971520)"), kind: sdk.SoldOut, text: "not enough free space"},
		{prepare: fail("qmclone", "  WARNING: You have not turned on protection against thin pools running out of space.", "interrupted by signal"), kind: sdk.Failed, text: "interrupted"},
		{prepare: fail("qmstart", "could not find a free device for 'hostpci0'"), kind: sdk.SoldOut, text: "hostpci0"},
		{prepare: fail("qmstart", "PCI device '0000:01:00.0' already in use by VMID '200'"), kind: sdk.SoldOut, text: "already in use"},
		{prepare: fail("qmstart", "could not create mediated device"), kind: sdk.SoldOut, text: "mediated"},
		{prepare: fail("qmstart", "PCI device mapping not found for 'gpu'"), kind: sdk.Misconfigured, text: "mapping"},
		{prepare: fail("qmstart", "local:iso/join.iso is not in the snippets directory"), kind: sdk.Misconfigured, text: "snippets directory"},
		{prepare: fail("qmstart", "host NUMA node1 doesn't exist"), kind: sdk.Misconfigured, text: "NUMA node1"},
		{prepare: fail("qmstart", "Memory size 4097 is not a multiple of the requested hugepages size 2"), kind: sdk.Misconfigured, text: "hugepages size"},
		{prepare: fail("qmstart", "KVM virtualisation configured, but not available. Either disable in VM configuration or enable in BIOS."), kind: sdk.Misconfigured, text: "KVM"},
		{prepare: fail("qmclone", "rbd error: (122) Disk quota exceeded"), kind: sdk.OverQuota, text: "quota exceeded"},
		{prepare: fail("qmstart", "volume 'local:snippets/x.yaml' does not exist"), kind: sdk.Misconfigured, text: "snippets/x.yaml"},
		{prepare: fail("qmstart", "start failed: QEMU exited with code 1"), kind: sdk.Failed, text: "code 1"},
		{prepare: fail("qmstart", "total memory for NUMA nodes must be equal to vm static memory"), kind: sdk.Misconfigured, text: "NUMA nodes"},
		{prepare: fail("qmstart", "memory size (5000) must be aligned to 512 for hotplugging"), kind: sdk.Misconfigured, text: "aligned"},
		{prepare: refuse(cloneRoute, 500, "clone feature is not supported for 'lvm:base-9000-disk-0' (scsi0)"), kind: sdk.Misconfigured, text: "clone feature"},
		{keys: `"vmids": "9000-9000"`, kind: sdk.OverQuota, text: "9000-9000"},
		{keys: `"resourcePool": "nope"`, kind: sdk.Misconfigured, text: "pool 'nope' does not exist"},
		{keys: `"fullClone": true, "storage": "nope"`, kind: sdk.Misconfigured, text: "storage 'nope' does not exist"},
		{keys: `"hosts": ["pve9"]`, kind: sdk.Misconfigured, text: "pve9"},
		{keys: `"cloudInit": {"custom": "join.yaml"}`, kind: sdk.Misconfigured, text: "cicustom: invalid format"},
		{keys: `"hosts": ["pve2"]`, prepare: func(r *rig) { r.sim.AddTemplate(9000, "pve1", "local-lvm") }, kind: sdk.Misconfigured, text: "uses local storage"},
		{keys: `"hosts": ["pve2"]`, prepare: func(r *rig) { r.sim.SetOffline("pve2", true) }, kind: sdk.SoldOut, text: "offline"},
		{prepare: refuse(cloneRoute, 403, "Permission check failed (/vms/9000, VM.Clone)"), kind: sdk.Unauthorized, text: "VM.Clone"},
		{prepare: refuse(cloneRoute, 500, "cfs-lock 'storage-ceph' error: got lock request timeout"), kind: sdk.Transient, text: "cfs-lock"},
	} {
		for _, legacy := range []bool{false, true} {
			t.Run(fmt.Sprint(c.text, " legacy ", legacy), func(t *testing.T) {
				r := newRig(t, proxmoxsim.Options{Legacy: legacy, Lag: 1})
				if c.keys != "" {
					r.configure("test", poolJSON("workers", c.keys))
				}
				if c.prepare != nil {
					c.prepare(r)
				}
				in, err := r.create("a")
				if err == nil {
					err = r.finish(in)
					r.must(r.delete(in))
				}
				r.wantError(err, c.kind, c.text)
				r.wantVMs("")
			})
		}
	}
}

func TestLosingTheRaceForAVMIDLeavesTheWinnerAlone(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	in := r.order("a")
	r.sim.Put(proxmoxsim.VM{ID: vmidIn(in), Host: "pve2", Config: proxmoxsim.Config{"name": "theirs"}})
	if got := r.workers().Instances; len(got) > 0 {
		t.Errorf("the pool has %+v", got)
	}
	r.wantError(r.finish(in), sdk.Failed, "another machine has taken")
	r.must(r.delete(in))
	r.wantVMs("theirs:false")
}

func TestOtherGuestsCountForWhatTheHostHasYetToGiveThem(t *testing.T) {
	for name, c := range map[string]struct {
		guest proxmoxsim.VM
		room  int
	}{
		"running":                    {proxmoxsim.VM{Running: true}, 1},
		"paused":                     {proxmoxsim.VM{Running: true, Paused: true}, 1},
		"has freed what it has used": {proxmoxsim.VM{Running: true, FreedMiB: 6144}, 1},
		"stopped":                    {proxmoxsim.VM{}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, proxmoxsim.Options{}, `"hosts": ["pve1"]`)
			c.guest.ID, c.guest.Host, c.guest.Config = 100, "pve1", proxmoxsim.Config{"name": "db", "memory": "8192"}
			r.sim.Put(c.guest)
			for i := range c.room {
				r.add(fmt.Sprint("n", i))
			}
			_, err := r.create("last")
			r.wantError(err, sdk.SoldOut, "no host has")
		})
	}
}
