package azuresim

import (
	"cmp"
	"slices"
)

func (c *Cloud) beginLocked(s *scaleSet, failure Error) (number int) {
	op := &operation{status: "InProgress", failure: failure}
	c.operations, s.running = append(c.operations, op), append(s.running, op)
	s.state, s.failure, s.changedAt = "Updating", Error{}, c.now()
	s.version++
	return len(c.operations) - 1
}

// setCapacityLocked launches VMs, or picks the oldest as victims, until the set has that many.
func (c *Cloud) setCapacityLocked(s *scaleSet, capacity int) (operation int) {
	if c.behavior.RollBack && capacity > s.Capacity {
		return c.beginLocked(s, c.behavior.LaunchFailure)
	}
	s.Capacity = capacity
	var counted []*VM
	for i, vm := range s.vms {
		if !vm.Standby && (vm.State != "Deleting" || c.behavior.LateDecrement) {
			counted = append(counted, &s.vms[i])
		}
	}
	for _, vm := range counted[:max(len(counted)-capacity, 0)] {
		vm.State = "Deleting"
		c.victims = append(c.victims, vm.Name)
	}
	if capacity <= len(counted) {
		return c.beginLocked(s, Error{})
	}
	if !c.behavior.NoVMs {
		for range capacity - len(counted) {
			c.launchLocked(s, "Creating", "")
			s.vms[len(s.vms)-1].Failure = c.behavior.LaunchFailure
		}
	}
	return c.beginLocked(s, c.behavior.LaunchFailure)
}

func (c *Cloud) deleteLocked(s *scaleSet, vm *VM) {
	if vm.State != "Deleting" && !c.behavior.LateDecrement {
		s.Capacity--
	}
	vm.State, vm.Failure = "Deleting", c.behavior.DeleteFailure
}

func (c *Cloud) advanceLocked() {
	for _, s := range c.sets {
		if len(s.running) == 0 {
			continue
		}
		for i := range s.vms {
			c.settleLocked(s, &s.vms[i])
		}
		s.vms = slices.DeleteFunc(s.vms, func(vm VM) bool { return vm.State == "Deleting" })
		for _, op := range s.running {
			op.status = outcome(op.failure)
			s.state, s.failure = op.status, op.failure
		}
		s.running, s.changedAt = nil, c.now()
	}
}

func (c *Cloud) settleLocked(s *scaleSet, vm *VM) {
	failed := vm.Failure != Error{}
	switch {
	case vm.State == "Creating" && !failed:
		vm.State, vm.Power = "Succeeded", cmp.Or(vm.Power, "running")
	case vm.State == "Creating":
		vm.State = "Failed"
	case vm.State == "Deleting" && failed:
		vm.State = "Failed"
		if !c.behavior.LateDecrement {
			s.Capacity++
		}
	case vm.State == "Deleting" && c.behavior.LateDecrement:
		s.Capacity--
		s.version++
	}
}

func outcome(failure Error) string {
	if failure != (Error{}) {
		return "Failed"
	}
	return "Succeeded"
}
