// Package proxmoxsim simulates a Proxmox VE cluster's API for cloning, starting and destroying virtual machines.
//
// It follows qemu-server and pve-manager. A change is checked, answered with a task, and checked again by that task's worker.
// Nothing reserves a VMID. A clone has no name until its first disk is copied, and gets its target host and resource pool only after it is unlocked.
// Names and states in /cluster/resources come from statistics that lag. Time passes with each request, so tests need no clock.
package proxmoxsim

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
)

// Token is the one API token, as USER@REALM!ID=SECRET.
const Token = "motley@pve!autoscaler=5c1f0a52-7d0e-4c4b-9a55-0e6f3b1d8c27"

// GiB is the unit of hosts' memory.
const GiB = 1 << 30

// hostOverhead is what a host uses without guests.
const hostOverhead = GiB

// Options sets a cluster up.
type Options struct {
	// Lag is how many further requests each step of a task takes, and each round of statistics.
	Lag int
	// Legacy puts an error's message in the status line alone, as older releases do.
	Legacy bool
}

// Config is a machine's configuration file.
type Config map[string]string

// VM is a copy of a machine's state.
type VM struct {
	ID      int
	Host    string
	Pool    string
	Running bool
	Config  Config
	// Paused counts only while it is Running.
	Paused bool
	// FreedMiB is memory that the guest has used and freed. Its host does not get that back.
	FreedMiB int64
	// awaitsPool is set while a clone has yet to join the resource pool that gives the token its privileges.
	awaitsPool bool
}

// MemoryMiB is what the machine was promised.
func (v VM) MemoryMiB() int64 { return v.Config.number("memory", 512) }

// CPUs counts its virtual processors.
func (v VM) CPUs() int64 { return v.Config.number("sockets", 1) * v.Config.number("cores", 1) }

func (v VM) isTemplate() bool { return v.Config["template"] == "1" }

func (c Config) number(key string, fallback int64) int64 {
	if n, err := strconv.ParseInt(c[key], 10, 64); err == nil {
		return n
	}
	return fallback
}

func (c Config) digest() string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, map[string]string(c))))
}

type host struct {
	memory  int64
	offline bool
	arch    string
	// used is from the last round of statistics.
	used int64
}

// Cluster is an [http.Handler]. It serves the API at the root, and below /api2/json.
type Cluster struct {
	opts Options
	mux  *http.ServeMux

	mu    sync.Mutex
	hosts map[string]*host
	vms   map[int]*VM
	// stats outlives a machine, as Proxmox's does for some minutes.
	stats  map[int]VM
	tasks  []*task
	ticks  int
	counts map[string]int
	faults
}

// New returns a cluster without hosts. It has the shared storage ceph, each host's own local-lvm, and the resource pool k8s.
func New(opts Options) *Cluster {
	c := &Cluster{opts: opts, hosts: map[string]*host{}, vms: map[int]*VM{}, stats: map[int]VM{}, counts: map[string]int{}}
	c.hidden, c.failures, c.warnings = map[int]bool{}, map[string][]string{}, map[string]string{}
	c.route()
	return c
}

// AddHost adds a host with this many bytes of memory.
func (c *Cluster) AddHost(name string, memory int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts[name] = &host{memory: memory, used: hostOverhead}
}

// SetArch gives a host another architecture than x86_64.
func (c *Cluster) SetArch(name, arch string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hosts[name].arch = arch
}

// AddTemplate adds one with two cores, 4 GiB, a disk of 20 GiB on the storage, and a cloud-init drive.
func (c *Cluster) AddTemplate(id int, host, storage string) {
	c.Put(VM{ID: id, Host: host, Config: Config{
		"meta": "creation-qemu=9.2.0,ctime=1700000000",
		"name": "debian", "template": "1", "cores": "2", "memory": "4096", "tags": "debian", "boot": "order=ide2;scsi0",
		"scsi0":   fmt.Sprintf("%s:base-%d-disk-0,size=20G", storage, id),
		"ide2":    fmt.Sprintf("%s:vm-%d-cloudinit,media=cdrom,size=4M", storage, id),
		"net0":    "virtio=BC:24:11:00:00:01,bridge=vmbr0",
		"smbios1": "uuid=" + uuid(id),
	}})
}

func uuid(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", n) }

// Put adds or replaces a machine, with its statistics.
func (c *Cluster) Put(vm VM) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stored := vm.snapshot()
	c.vms[vm.ID], c.stats[vm.ID] = &stored, vm.snapshot()
}

// Edit changes a machine as an administrator would. The statistics follow later.
func (c *Cluster) Edit(id int, change func(*VM)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.vms[id])
}

// Remove destroys a machine at once.
func (c *Cluster) Remove(id int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.vms, id)
}

func (v VM) snapshot() VM {
	v.Config = maps.Clone(v.Config)
	return v
}

// VMs returns all machines but templates, by ID.
func (c *Cluster) VMs() (vms []VM) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(c.vms)) {
		if vm := c.vms[id]; !vm.isTemplate() {
			vms = append(vms, vm.snapshot())
		}
	}
	return vms
}

// Count returns how many requests a route has had, such as "POST /nodes/{node}/qemu/{vmid}/clone". "" counts all.
func (c *Cluster) Count(route string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[route]
}

// Pass lets as much time pass as this many requests take.
func (c *Cluster) Pass(requests int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range requests {
		c.tickLocked()
	}
}

func (c *Cluster) tickLocked() {
	c.ticks++
	for _, t := range c.tasks {
		if !c.paused {
			c.advanceLocked(t)
		}
	}
	if c.ticks%(c.opts.Lag+1) == 0 && !c.staleStats {
		c.collectStatsLocked()
	}
}

func (c *Cluster) collectStatsLocked() {
	for _, h := range c.hosts {
		h.used = hostOverhead
	}
	for id, vm := range c.vms {
		c.stats[id] = vm.snapshot()
		c.hosts[vm.Host].used += vm.hostMemory()
	}
}

func (v VM) hostMemory() int64 { return v.touchedMemory() + v.FreedMiB<<20 }

// touchedMemory is less than a guest was promised, so a host's figure alone overstates what is free.
func (v VM) touchedMemory() int64 {
	if !v.Running {
		return 0
	}
	return v.MemoryMiB() << 20 / 4
}
