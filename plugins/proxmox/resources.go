package main

import (
	"context"
	"strconv"
	"unsafe"

	"github.com/motley/motley/sdk"
)

// resource is an entry of /cluster/resources.
type resource struct {
	// These are current, even for a host that is offline.
	Type, Node, Tags, Lock string
	VMID                   int
	// These come from statistics. They lag by ten seconds, may be those of the VMID's last owner, and are missing while the host is offline.
	Name, Status string
	Template     bool
	Mem, MaxMem  int64
	// MemHost is what a guest takes of its host's memory. Mem is less once the guest has freed some. Releases before 9 lack it.
	MemHost int64
	// Arch is a host's, if it is not x86_64.
	Arch string
}

// guest is a virtual machine or a container.
type guest resource

// holdsMemory is also true of a guest that is paused, or waits after an error of its disk.
func (g *guest) holdsMemory() bool { return g.Status != "stopped" && g.Status != "unknown" }

func (g *guest) path() string { return hostPath(g.Node) + "/qemu/" + strconv.Itoa(g.VMID) }

// resources is one look at the Proxmox cluster.
type resources struct {
	hosts  map[string]*resource
	guests []*guest
	// unreachable holds the hosts that are offline or have failed a request, so that none is waited for twice.
	unreachable map[string]error
}

func readResources(ctx context.Context) (*resources, error) {
	res, err := api.Do(ctx, sdk.Request{URL: "/cluster/resources"})
	if err != nil {
		return nil, err
	}
	// Nothing writes to the body again, and a copy would double what the collector has to free.
	entries, err := decodeResources(unsafe.String(unsafe.SliceData(res.Body), len(res.Body)))
	if err != nil {
		return nil, err
	}
	r := &resources{hosts: map[string]*resource{}, guests: make([]*guest, 0, len(entries)), unreachable: map[string]error{}}
	for i := range entries {
		switch entry := &entries[i]; entry.Type {
		case "qemu", "lxc":
			r.guests = append(r.guests, (*guest)(entry))
		case "node":
			r.hosts[entry.Node] = entry
			if entry.Status == "offline" {
				r.unreachable[entry.Node] = sdk.Errorf(sdk.Transient, "the host %s is offline", entry.Node)
			}
		}
	}
	// Proxmox leaves out what a token may not see, which would look like machines that are gone.
	if len(r.guests) == 0 {
		return nil, &sdk.Error{Kind: sdk.Unauthorized, Message: "the API token sees no virtual machine, not even a template", Fix: permissionFix}
	}
	if len(r.unreachable) > 0 {
		err = checkQuorum(ctx)
	}
	return r, err
}

// checkQuorum fails if it is the answering host that is cut off, since it then lacks the newest machines.
func checkQuorum(ctx context.Context) error {
	entries, err := get[[]struct {
		Type    string
		Quorate int
	}](ctx, "/cluster/status")
	for _, entry := range entries {
		if entry.Type == "cluster" && entry.Quorate == 0 {
			return &sdk.Error{Kind: sdk.Transient, Message: "the Proxmox host that answers has no quorum", Fix: "Restore the quorum, or take that host out of the grant's urls."}
		}
	}
	return err
}

func (r *resources) guest(vmid int) *guest {
	for _, g := range r.guests {
		if g.VMID == vmid {
			return g
		}
	}
	return nil
}

func (r *resources) isOnline(host string) bool {
	return r.hosts[host] != nil && r.hosts[host].Status != "offline"
}

// config asks the machine's own host, so the answer is current.
func (r *resources) config(ctx context.Context, g *guest) (vmConfig, error) {
	if err := r.unreachable[g.Node]; err != nil {
		return nil, err
	}
	c, err := get[vmConfig](ctx, g.path()+"/config")
	if sdk.KindOf(err) == sdk.Transient && !mentions(err, "configuration file") {
		r.unreachable[g.Node] = err
	}
	return c, err
}

func isRunning(ctx context.Context, g *guest) (bool, error) {
	current, err := get[struct{ Status string }](ctx, g.path()+"/status/current")
	if err == nil && current.Status == "" {
		err = sdk.Errorf(sdk.Transient, "the reply about the virtual machine %d has no status", g.VMID)
	}
	return current.Status == "running", err
}
