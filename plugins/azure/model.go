package main

import (
	"strings"

	"github.com/motley/motley/sdk"
)

// scaleSet and the types below hold what the plugin reads of Microsoft.Compute's resources.
type scaleSet struct {
	ID, Name, Location, ETag string
	Tags                     map[string]string
	Zones                    []string
	SKU                      struct {
		Name     string
		Capacity *int
	}
	Properties struct {
		ProvisioningState, OrchestrationMode string
		Overprovision                        bool
		SpotRestorePolicy                    struct{ Enabled bool }
		SKUProfile                           struct{ VMSizes []struct{ Name string } }
		VirtualMachineProfile                *vmProfile
	}
}

type vmProfile struct {
	Priority       string
	OSProfile      struct{ WindowsConfiguration *struct{} }
	StorageProfile struct {
		OSDisk struct {
			OSType           string
			DiskSizeGB       int
			DiffDiskSettings *struct{}
			ManagedDisk      struct{ StorageAccountType string }
		}
	}
}

// setView is a scale set's instance view.
type setView struct {
	Statuses       []status
	VirtualMachine struct{ StatusesSummary []struct{ Count int } }
}

// virtualMachine has tags because an exact key is decoded faster, and a listing has thousands.
type virtualMachine struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	Properties struct {
		VMID              string `json:"vmId"`
		ProvisioningState string `json:"provisioningState"`
		// Only a uniform set's VM has the first of these, and only a flexible set's the second.
		LatestModelApplied *bool `json:"latestModelApplied"`
		HardwareProfile    struct {
			VMSize string `json:"vmSize"`
		} `json:"hardwareProfile"`
		OSProfile struct {
			ComputerName string `json:"computerName"`
		} `json:"osProfile"`
		InstanceView struct {
			Statuses      []status `json:"statuses"`
			InStandbyPool bool     `json:"isVMInStandbyPool"`
		} `json:"instanceView"`
		ScaleSet         struct{ ID string }                       `json:"virtualMachineScaleSet"`
		ProtectionPolicy struct{ ProtectFromScaleSetActions bool } `json:"protectionPolicy"`
	} `json:"properties"`
}

type status struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Time    string `json:"time"`
}

// tag ignores the letter case of the key, as Azure does.
func (s *scaleSet) tag(key string) string {
	for written, value := range s.Tags {
		if strings.EqualFold(written, key) {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func (s *scaleSet) flexible() bool {
	return strings.EqualFold(s.Properties.OrchestrationMode, "Flexible")
}

func (s *scaleSet) is(state string) bool {
	return strings.EqualFold(s.Properties.ProvisioningState, state)
}

func (s *scaleSet) spot() bool {
	profile := s.Properties.VirtualMachineProfile
	return profile != nil && (profile.Priority == "Spot" || profile.Priority == "Low")
}

// holds leaves out the VMs of a standby pool, which Azure lists with a flexible set and does not count in its capacity.
func (s *scaleSet) holds(vm *virtualMachine) bool {
	return !s.flexible() || (strings.EqualFold(vm.Properties.ScaleSet.ID, s.ID) && !vm.Properties.InstanceView.InStandbyPool)
}

func (s *scaleSet) unscalable() *sdk.Problem {
	switch {
	case s.is("Deleting"):
		return &sdk.Problem{Cause: "the scale set is being deleted"}
	case s.SKU.Capacity == nil || s.Properties.VirtualMachineProfile == nil:
		return &sdk.Problem{Cause: "the scale set has no scaling profile, so Azure cannot add VMs to it", Fix: "Attach a virtual machine scaling profile to it."}
	}
	return nil
}

// id holds the VM's unique ID, because Azure reuses a resource ID once its VM is deleted.
func (vm *virtualMachine) id() string {
	return strings.ToLower(scheme + vm.ID + "@" + vm.Properties.VMID)
}

// splitID returns the last part of the resource ID in one of id's results, which is what a scale set calls the instance ID.
func splitID(id string) (instanceID, uniqueID string) {
	instanceID, uniqueID, _ = strings.Cut(id[strings.LastIndexByte(id, '/')+1:], "@")
	return instanceID, uniqueID
}

func (vm *virtualMachine) state() sdk.State {
	// A VM loses its resource ID late in its deletion.
	switch state := vm.Properties.ProvisioningState; {
	case vm.ID == "" || strings.EqualFold(state, "Deleting"):
		return sdk.Deleting
	case strings.EqualFold(state, "Creating"):
		return sdk.Creating
	}
	return sdk.Running
}

func (vm *virtualMachine) power() string {
	for _, s := range vm.Properties.InstanceView.Statuses {
		if power, ok := strings.CutPrefix(s.Code, "PowerState/"); ok {
			return power
		}
	}
	return ""
}

// members are the VMs of one scale set.
type members []*virtualMachine

func (m members) count(state sdk.State) (count int) {
	for _, vm := range m {
		if vm.state() == state {
			count++
		}
	}
	return count
}

func (m members) live() int { return len(m) - m.count(sdk.Deleting) }

// size is the capacity without the VMs that are being deleted. Azure may take those out of it only when they are gone,
// and until then they cannot be told from unfilled capacity. certain is false while there is that doubt.
func (s *scaleSet) size(vms members) (size int, certain bool) {
	if s.SKU.Capacity == nil {
		return vms.live(), false
	}
	leaving := min(vms.count(sdk.Deleting), max(*s.SKU.Capacity-vms.live(), 0))
	return *s.SKU.Capacity - leaving, leaving == 0
}
