// Package clonesim is a cloud that makes machines as Proxmox VE does: the caller asks for the next free ID, and clones a template to it.
//
// A clone takes a pool but no tags, and has no name until its disk is copied. A machine must be stopped before it is destroyed.
package clonesim

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// VM is a machine as the API shows it.
type VM struct {
	ID      int    `json:"vmid"`
	Name    string `json:"name,omitempty"`
	Pool    string `json:"pool,omitempty"`
	Tags    string `json:"tags,omitempty"`
	Running bool   `json:"running"`
	Locked  bool   `json:"locked"`

	copiedAt time.Time
}

// Cloud is an http.Handler.
type Cloud struct {
	copyTime time.Duration
	mux      *http.ServeMux

	mu   sync.Mutex
	vms  map[int]*VM
	most int
}

// New returns a cloud without machines, in which a clone takes copyTime.
func New(copyTime time.Duration) *Cloud {
	c := &Cloud{copyTime: copyTime, mux: http.NewServeMux(), vms: map[int]*VM{}}
	c.mux.HandleFunc("GET /nextid", c.nextID)
	c.mux.HandleFunc("GET /vms", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(c.listLocked()) })
	c.mux.HandleFunc("POST /template/clone", c.clone)
	c.change("PUT /vms/{id}/config", func(vm *VM, r *http.Request) (refusal string) {
		vm.Tags = r.FormValue("tags")
		return ""
	})
	c.change("POST /vms/{id}/start", func(vm *VM, _ *http.Request) string { return vm.power(true) })
	c.change("POST /vms/{id}/stop", func(vm *VM, _ *http.Request) string { return vm.power(false) })
	c.change("DELETE /vms/{id}", func(vm *VM, _ *http.Request) string {
		if vm.Running {
			return "VM is running"
		}
		delete(c.vms, vm.ID)
		return ""
	})
	return c
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A copy begins with the next request, so even the slowest caller sees it under way.
	for _, vm := range c.vms {
		if vm.copiedAt.IsZero() {
			vm.copiedAt = time.Now().Add(c.copyTime)
		}
	}
	c.mux.ServeHTTP(w, r)
}

// VMs returns the machines that exist now, and the most that have existed at one time.
func (c *Cloud) VMs() (vms []VM, most int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listLocked(), c.most
}

func (c *Cloud) listLocked() (vms []VM) {
	for _, id := range slices.Sorted(maps.Keys(c.vms)) {
		vm := *c.vms[id]
		if time.Now().Before(vm.copiedAt) {
			vm.Name, vm.Locked = "", true
		}
		vms = append(vms, vm)
	}
	return vms
}

// nextID reserves nothing, and hands out the ID of a destroyed machine again.
func (c *Cloud) nextID(w http.ResponseWriter, _ *http.Request) {
	id := 100
	for c.vms[id] != nil {
		id++
	}
	_ = json.NewEncoder(w).Encode(id)
}

func (c *Cloud) clone(w http.ResponseWriter, r *http.Request) {
	id, err := strconv.Atoi(r.FormValue("newid"))
	if err != nil || c.vms[id] != nil {
		http.Error(w, "VM "+r.FormValue("newid")+" already exists", http.StatusInternalServerError)
		return
	}
	c.vms[id] = &VM{ID: id, Name: r.FormValue("name"), Pool: r.FormValue("pool")}
	c.most = max(c.most, len(c.vms))
}

// change answers every refusal with a 500, as Proxmox does.
func (c *Cloud) change(pattern string, apply func(*VM, *http.Request) (refusal string)) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.PathValue("id")) // No machine has the ID 0.
		refusal := "VM is locked (clone)"
		switch vm := c.vms[id]; {
		case vm == nil:
			refusal = "VM does not exist"
		case !time.Now().Before(vm.copiedAt):
			refusal = apply(vm, r)
		}
		if refusal != "" {
			http.Error(w, refusal, http.StatusInternalServerError)
		}
	})
}

func (vm *VM) power(on bool) (refusal string) {
	if vm.Running == on {
		return "VM is in that state already"
	}
	vm.Running = on
	return ""
}
