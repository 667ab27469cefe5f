// Package liarsim is a small cloud that lies, lags and fails on demand. The plugin in test/harness/fixtures/liar calls it.
package liarsim

import (
	"fmt"
	"slices"
	"sync"
)

// The states of a Machine.
const (
	Starting = "starting"
	Running  = "running"
	Stopped  = "stopped"
)

// Machine is a machine as the API shows it.
type Machine struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	// Group is the label that listings go by.
	Group string `json:"group"`
	State string `json:"state"`
}

// NodeName differs from the machine's name, so that only the provider ID ties the two.
func (m Machine) NodeName() string { return fmt.Sprint("node-", m.ID) }

// ProviderID is what its kubelet registers with.
func (m Machine) ProviderID() string { return fmt.Sprint("liar://", m.ID) }

// Faults are the ways in which the cloud goes wrong. The zero value is an honest cloud.
type Faults struct {
	// EmptyListings is how many of the next listings omit every machine.
	EmptyListings int
	// IgnoreFilter has a listing add the machines of all other groups.
	IgnoreFilter bool
	// SlowCreates keeps new machines starting, and out of listings, for as long as it is set.
	SlowCreates bool
	// SameID answers every create with the first machine, and makes no other.
	SameID bool
	// SlowDeletes has a delete only stop the machine. It takes another, after this is cleared, to destroy it.
	SlowDeletes bool
	// CreateStatus and DeleteStatus, if set, are the only answer to those requests.
	CreateStatus, DeleteStatus int
	// HoldCreates keeps each create waiting until it is closed.
	HoldCreates chan struct{}
}

// Requests counts those that have arrived, whatever their answer.
type Requests struct{ Lists, Creates, Deletes int }

// Cloud is an http.Handler. The zero value has no machines.
type Cloud struct {
	mu       sync.Mutex
	machines []Machine
	made     int
	faults   Faults
	requests Requests
}

// SetFaults replaces the faults.
func (c *Cloud) SetFaults(faults Faults) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = faults
	for i, m := range c.machines {
		if m.State == Starting && !faults.SlowCreates {
			c.machines[i].State = Running
		}
	}
}

// Add makes running machines, as somebody else than Motley would.
func (c *Cloud) Add(group string, count int) (added []Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range count {
		added = append(added, c.addLocked(Machine{Name: fmt.Sprint(group, "-", c.made+1), Group: group, State: Running}))
	}
	return added
}

func (c *Cloud) addLocked(m Machine) Machine {
	c.made++
	m.ID = c.made
	c.machines = append(c.machines, m)
	return m
}

// Remove destroys a machine, as somebody else than Motley would.
func (c *Cloud) Remove(id int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machines = slices.DeleteFunc(c.machines, func(m Machine) bool { return m.ID == id })
}

// Machines returns the truth, oldest first.
func (c *Cloud) Machines() []Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.machines)
}

// Made returns how many machines there have ever been.
func (c *Cloud) Made() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.made
}

// Requests returns the counts so far.
func (c *Cloud) Requests() Requests {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}
