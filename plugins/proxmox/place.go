package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/sdk"
)

// freeMemory is what each host will have left once its guests use all that they were promised.
type freeMemory struct {
	byHost map[string]int64
	// unplaced is the memory of clones whose host is not known yet.
	unplaced int64
}

// measureMemory takes a clone whose size is unknown to be of the size that is wanted now.
func measureMemory(r *resources, ours []machine, ordered orders, wanted int64) freeMemory {
	free := freeMemory{byHost: map[string]int64{}}
	for name, host := range r.hosts {
		free.byHost[name] = host.MaxMem - host.Mem
	}
	counted := map[int]bool{}
	for _, m := range ours {
		switch {
		case m.state != sdk.Creating || (m.Status == "running" && m.Name == m.name):
			continue
		case m.marker != nil && (m.Lock == "clone" || m.Status != "running"): // A clone moves to its host last, after it is unlocked.
			free.byHost[m.marker.Host] -= m.marker.MemoryMiB * mebibyte
		case m.marker != nil:
			free.byHost[m.Node] -= m.marker.MemoryMiB * mebibyte
		case r.isOnline(m.Node):
			free.unplaced += wanted
		}
		counted[m.VMID] = true
	}
	for _, g := range r.guests {
		if !counted[g.VMID] && (g.holdsMemory() || g.Lock == "clone") {
			free.byHost[g.Node] -= max(g.MaxMem-max(g.Mem, g.MemHost), 0)
		}
	}
	for vmid, o := range ordered {
		if r.guest(vmid) == nil && time.Since(o.At) < workerDelay {
			free.byHost[o.Marker.Host] -= o.Marker.MemoryMiB * mebibyte
		}
	}
	return free
}

// place chooses the host with the most free memory, and the template to clone for it.
func (pl *pool) place(r *resources, free freeMemory, h hardware) (host string, template *guest, err error) {
	templates, _ := pl.usableTemplates(r) // The listing warns of the others.
	hosts := slices.DeleteFunc(pl.eligibleHosts(templates), func(name string) bool { return r.hosts[name] == nil })
	if len(hosts) == 0 {
		return "", nil, badPool("hosts: the Proxmox cluster has none of %q", pl.hosts)
	}
	templates = slices.DeleteFunc(templates, func(g *guest) bool { return r.unreachable[g.Node] != nil })
	// A host whose status is unknown has no statistics.
	hosts = slices.DeleteFunc(hosts, func(name string) bool { return r.hosts[name].Status != "online" || r.unreachable[name] != nil })
	if len(templates) == 0 || len(hosts) == 0 {
		return "", nil, &sdk.Error{Kind: sdk.SoldOut, Message: "the pool's hosts, or those of its templates, are offline", Fix: "Bring one back, or add a template on another host."}
	}
	if !slices.ContainsFunc(hosts, func(name string) bool { return r.hosts[name].MaxMem > 0 }) {
		return "", nil, &sdk.Error{Kind: sdk.Unauthorized, Message: "the API token may not see the hosts' memory, which takes Sys.Audit", Fix: permissionFix}
	}
	host = hosts[0]
	for _, name := range hosts {
		if free.byHost[name] > free.byHost[host] {
			host = name
		}
	}
	switch spare := free.byHost[host] - pl.reserved - h.MemoryMiB*mebibyte; {
	case spare < 0:
		return "", nil, &sdk.Error{
			Kind: sdk.SoldOut, Message: fmt.Sprintf("no host has %d MiB of memory free beyond its reserve", h.MemoryMiB),
			Fix: "Add a host to the pool, free some memory, or lower reservedMemory.",
		}
	case spare < free.unplaced:
		return "", nil, sdk.Errorf(sdk.Transient, "a clone that has no name yet may need the memory of %s", host)
	}
	own := slices.IndexFunc(templates, func(g *guest) bool { return g.Node == host })
	return host, templates[max(own, 0)], nil
}
