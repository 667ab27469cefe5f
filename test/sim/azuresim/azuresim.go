// Package azuresim simulates the scale sets of one Azure resource group. Requests are parsed, and replies written,
// by the Azure SDK's own fake servers. It can lag, throttle, evict, fail operations, and reuse instance IDs.
package azuresim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Where the scale sets are.
const (
	Subscription  = "0b1f6471-0000-4000-8000-aec3cb1d5fa1"
	ResourceGroup = "Motley-RG"
	Region        = "westeurope"
)

const computePath = "/subscriptions/" + Subscription + "/resourceGroups/" + ResourceGroup + "/providers/Microsoft.Compute"

// Set describes a scale set.
type Set struct {
	Name string
	// Sizes defaults to Standard_D2s_v5. Several make an instance mix.
	Sizes    []string
	Capacity int
	Tags     map[string]string
	Zones    []string
	// Eviction makes it a spot set, and is Delete or Deallocate.
	Eviction string

	Flexible, SpotRestore, Overprovision, Windows, NoProfile bool
}

// VM is a virtual machine.
type VM struct {
	// InstanceID is a number in a uniform set, and the name in a flexible one.
	InstanceID, Name, ComputerName, UniqueID, ResourceID string
	// State is the provisioning state, and Failure the code of a failed one.
	State, Power string
	Failure      Error

	Size string

	Standby, Protected bool
}

// ProviderID is what Azure's cloud controller gives its Node.
func (vm VM) ProviderID() string {
	return "azure://" + strings.Replace(vm.ResourceID, ResourceGroup, strings.ToLower(ResourceGroup), 1)
}

// Error is one of Azure's errors.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Behavior is what Azure does where it has a choice, or a fault.
type Behavior struct {
	// Manual has operations end only on Advance. Otherwise they end before the next request.
	Manual bool
	// LateDecrement takes a deleted VM out of the capacity only once it is gone.
	LateDecrement bool
	// LaunchFailure fails the operation of a raise. It leaves failed VMs, or with NoVMs only unfilled capacity.
	LaunchFailure Error
	NoVMs         bool
	// RollBack has such a raise leave neither: the capacity is as before.
	RollBack bool
	// Restricted holds the zones in which the subscription may use no VM size, or Region for all of it.
	Restricted []string
	// DeleteFailure fails the operation of a delete.
	DeleteFailure Error
	// Quota is the most capacity that a set may have, if it is not zero.
	Quota int
	// NoForce refuses forced deletion.
	NoForce bool
	// PageSize defaults to 100.
	PageSize int
	// Intercept sees each request first, and reports whether it has answered it.
	Intercept func(http.ResponseWriter, *http.Request) bool
}

type scaleSet struct {
	Set
	vms       []VM
	version   int
	state     string
	failure   Error
	changedAt time.Time
	running   []*operation
}

type operation struct {
	status  string
	failure Error
}

// Cloud is safe for concurrent use.
type Cloud struct {
	now func() time.Time

	mu         sync.Mutex
	behavior   Behavior
	sets       []*scaleSet
	operations []*operation
	launched   int
	victims    []string
	requests   []string
	// staleSets and staleVMs are what reads of scale sets and of VMs see while those lag.
	staleSets, staleVMs []*scaleSet
}

// New returns a cloud without scale sets.
func New(now func() time.Time) *Cloud { return &Cloud{now: now} }

func (c *Cloud) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// Behave replaces the behavior.
func (c *Cloud) Behave(b Behavior) { c.locked(func() { c.behavior = b }) }

// AddSet adds a scale set whose VMs are running.
func (c *Cloud) AddSet(set Set) {
	c.locked(func() {
		if len(set.Sizes) == 0 {
			set.Sizes = []string{"Standard_D2s_v5"}
		}
		s := &scaleSet{Set: set, state: "Succeeded", changedAt: c.now()}
		for range set.Capacity {
			c.launchLocked(s, "Succeeded", "running")
		}
		c.sets = append(c.sets, s)
	})
}

// ChangeSet changes a scale set's description, and none of its VMs.
func (c *Cloud) ChangeSet(name string, change func(*Set)) {
	c.locked(func() {
		s := find(c.sets, name)
		change(&s.Set)
		s.version++
	})
}

// ChangeVM changes one VM.
func (c *Cloud) ChangeVM(set, instanceID string, change func(*VM)) {
	c.locked(func() {
		s := find(c.sets, set)
		change(&s.vms[s.index(instanceID)])
	})
}

// AddSpare adds a running VM beyond the capacity, as a surge or a standby pool does.
func (c *Cloud) AddSpare(set string, standby bool) {
	c.locked(func() {
		s := find(c.sets, set)
		c.launchLocked(s, "Succeeded", "running")
		s.vms[len(s.vms)-1].Standby = standby
	})
}

// Evict takes a spot VM back.
func (c *Cloud) Evict(set, instanceID string) {
	c.locked(func() {
		s := find(c.sets, set)
		i := s.index(instanceID)
		if s.Eviction == "Deallocate" {
			s.vms[i].Power = "deallocated"
			return
		}
		s.vms = slices.Delete(s.vms, i, i+1)
		if !s.SpotRestore {
			s.Capacity--
			s.version++
		}
	})
}

// Lag has reads of scale sets, of VMs or of both go on showing what is there now. Lag(false, false) ends that.
func (c *Cloud) Lag(sets, vms bool) {
	c.locked(func() {
		var snapshot []*scaleSet
		for _, s := range c.sets {
			copied := *s
			copied.vms = slices.Clone(s.vms)
			snapshot = append(snapshot, &copied)
		}
		c.staleSets, c.staleVMs = nil, nil
		if sets {
			c.staleSets = snapshot
		}
		if vms {
			c.staleVMs = snapshot
		}
	})
}

// Advance ends the operations that are under way.
func (c *Cloud) Advance() { c.locked(c.advanceLocked) }

// VMs returns the VMs of a scale set.
func (c *Cloud) VMs(set string) (vms []VM) {
	c.locked(func() { vms = slices.Clone(find(c.sets, set).vms) })
	return vms
}

// Capacity returns that of a scale set.
func (c *Cloud) Capacity(set string) (capacity int) {
	c.locked(func() { capacity = find(c.sets, set).Capacity })
	return capacity
}

// Victims names the VMs that Azure has picked for deletion because a capacity was too low for them.
func (c *Cloud) Victims() (names []string) {
	c.locked(func() { names = slices.Clone(c.victims) })
	return names
}

// Count returns how many requests had all of these texts in their method and URI.
func (c *Cloud) Count(texts ...string) (count int) {
	c.locked(func() {
		for _, request := range c.requests {
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(request, text) }) {
				count++
			}
		}
	})
	return count
}

func find(sets []*scaleSet, name string) *scaleSet {
	if i := slices.IndexFunc(sets, func(s *scaleSet) bool { return strings.EqualFold(s.Name, name) }); i >= 0 {
		return sets[i]
	}
	return nil
}

func (s *scaleSet) id() string { return computePath + "/virtualMachineScaleSets/" + s.Name }

func (s *scaleSet) index(instanceID string) int {
	return slices.IndexFunc(s.vms, func(vm VM) bool { return strings.EqualFold(vm.InstanceID, instanceID) })
}

// launchLocked gives a VM of a uniform set the lowest free instance ID, so that IDs are reused at once.
func (c *Cloud) launchLocked(s *scaleSet, state, power string) {
	c.launched++
	vm := VM{UniqueID: fmt.Sprintf("%08x-0000-4000-8000-000000000000", c.launched), State: state, Power: power, Size: s.Sizes[0]}
	number := c.launched
	if s.Flexible {
		vm.Name = fmt.Sprintf("%s_%08x", s.Name, number)
		vm.InstanceID, vm.ResourceID = vm.Name, computePath+"/virtualMachines/"+vm.Name
	} else {
		taken := map[string]bool{}
		for _, other := range s.vms {
			taken[other.InstanceID] = true
		}
		for number = 0; taken[strconv.Itoa(number)]; {
			number++
		}
		vm.InstanceID = strconv.Itoa(number)
		vm.Name, vm.ResourceID = s.Name+"_"+vm.InstanceID, s.id()+"/virtualMachines/"+vm.InstanceID
	}
	vm.ComputerName = fmt.Sprintf("%s%06s", s.Name, strings.ToUpper(strconv.FormatInt(int64(number), 36)))
	s.vms = append(s.vms, vm)
}

func (b Behavior) pageSize() int { return cmp.Or(b.PageSize, 100) }
