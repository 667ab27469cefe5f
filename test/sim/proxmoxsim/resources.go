package proxmoxsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

type resource struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Node   string `json:"node"`
	Status string `json:"status"`
	VMID   int    `json:"vmid,omitempty"`
	Pool   string `json:"pool,omitempty"`
	Tags   string `json:"tags,omitempty"`
	Lock   string `json:"lock,omitempty"`
	Arch   string `json:"host-arch,omitempty"`
	*usage
	*guestUsage
}

type usage struct {
	Uptime  int64   `json:"uptime"`
	CPU     float64 `json:"cpu"`
	MaxCPU  int64   `json:"maxcpu"`
	Mem     int64   `json:"mem"`
	MaxMem  int64   `json:"maxmem"`
	Disk    int64   `json:"disk"`
	MaxDisk int64   `json:"maxdisk"`
}

type guestUsage struct {
	Name      string `json:"name"`
	Template  int64  `json:"template"`
	MemHost   int64  `json:"memhost"`
	NetIn     int64  `json:"netin"`
	NetOut    int64  `json:"netout"`
	DiskRead  int64  `json:"diskread"`
	DiskWrite int64  `json:"diskwrite"`
}

func (v VM) status() string {
	if v.Running {
		return "running"
	}
	return "stopped"
}

func (c *Cluster) resourcesLocked(req request) (any, error) {
	all, only := []resource{}, req.params["type"]
	for _, id := range slices.Sorted(maps.Keys(c.vms)) {
		if (only == "" || only == "vm") && !c.hidden[id] {
			all = append(all, c.guestResourceLocked(c.vms[id]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.hosts)) {
		entry := resource{ID: "node/" + name, Type: "node", Node: name, Status: "offline", Arch: c.hosts[name].arch}
		if h := c.hosts[name]; !h.offline {
			entry.Status, entry.usage = "online", &usage{Uptime: 864000, CPU: 0.0412371134020619, MaxCPU: 32, Mem: h.used, MaxMem: h.memory}
		}
		if only == "" || only == "node" {
			all = append(all, entry)
		}
	}
	return all, nil
}

func (c *Cluster) guestResourceLocked(vm *VM) resource {
	entry := resource{
		ID: fmt.Sprint("qemu/", vm.ID), Type: "qemu", Node: vm.Host, Status: "unknown",
		VMID: vm.ID, Pool: vm.Pool, Tags: vm.Config["tags"], Lock: vm.Config["lock"],
	}
	seen, known := c.stats[vm.ID]
	if !known || c.hosts[vm.Host].offline {
		return entry
	}
	entry.Status = seen.status()
	entry.usage = &usage{MaxCPU: seen.CPUs(), Mem: seen.touchedMemory(), MaxMem: seen.MemoryMiB() << 20, MaxDisk: 20 * GiB}
	entry.guestUsage = &guestUsage{Name: cmp.Or(seen.Config["name"], fmt.Sprint("VM ", vm.ID)), Template: seen.Config.number("template", 0)}
	if seen.Running && seen.Paused {
		entry.Status = "paused" // Only the statistics have QEMU's own status.
	}
	if seen.Running {
		entry.Uptime, entry.CPU, entry.MemHost = 86400, 0.0213847502194378, seen.hostMemory()
		entry.NetIn, entry.NetOut, entry.DiskRead, entry.DiskWrite = 8123456789, 2123456789, 912345678, 31234567890
	}
	return entry
}

func (c *Cluster) clusterStatusLocked(request) (any, error) {
	type entry struct {
		Type    string `json:"type"`
		ID      string `json:"id"`
		Name    string `json:"name"`
		Quorate *int   `json:"quorate,omitempty"`
		Online  *int   `json:"online,omitempty"`
	}
	flags := map[bool]*int{false: new(0), true: new(1)}
	entries := []entry{{Type: "cluster", ID: "cluster", Name: "lab", Quorate: flags[!c.noQuorum]}}
	for _, name := range slices.Sorted(maps.Keys(c.hosts)) {
		entries = append(entries, entry{Type: "node", ID: "node/" + name, Name: name, Online: flags[!c.hosts[name].offline]})
	}
	return entries, nil
}

// nextIDLocked reserves nothing.
func (c *Cluster) nextIDLocked(req request) (any, error) {
	if asked := req.params["vmid"]; asked != "" {
		if id, _ := strconv.Atoi(asked); c.vms[id] != nil {
			return nil, badParameter("vmid", "VM "+asked+" already exists")
		}
		return asked, nil
	}
	id := 100
	for c.vms[id] != nil {
		id++
	}
	return strconv.Itoa(id), nil
}
