package azuresim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	arm "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v6"
)

const diskGB int32 = 64

func (s *scaleSet) etag() string { return strconv.Quote(strconv.Itoa(s.version)) }

func (s *scaleSet) tags() map[string]*string {
	tags := map[string]*string{}
	for key, value := range s.Tags {
		tags[key] = &value
	}
	return tags
}

func (s *scaleSet) model() *arm.VirtualMachineScaleSet {
	properties := &arm.VirtualMachineScaleSetProperties{
		ProvisioningState: new(s.state), OrchestrationMode: new(arm.OrchestrationModeUniform), Overprovision: new(s.Overprovision),
		SpotRestorePolicy: &arm.SpotRestorePolicy{Enabled: new(s.SpotRestore)},
	}
	if s.Flexible {
		properties.OrchestrationMode, properties.Overprovision = new(arm.OrchestrationModeFlexible), nil
	}
	model := &arm.VirtualMachineScaleSet{
		ID: new(s.id()), Name: new(s.Name), Type: new("Microsoft.Compute/virtualMachineScaleSets"), Location: new(Region),
		Etag: new(s.etag()), Tags: s.tags(), Zones: to.SliceOfPtrs(s.Zones...), Properties: properties,
	}
	if s.NoProfile {
		return model
	}
	model.SKU = &arm.SKU{Name: new(s.Sizes[0]), Tier: new("Standard"), Capacity: new(int64(s.Capacity))}
	if len(s.Sizes) > 1 {
		model.SKU.Name, properties.SKUProfile = new("Mix"), &arm.SKUProfile{}
		for _, size := range s.Sizes {
			properties.SKUProfile.VMSizes = append(properties.SKUProfile.VMSizes, &arm.SKUProfileVMSize{Name: &size})
		}
	}
	profile := &arm.VirtualMachineScaleSetVMProfile{
		OSProfile: &arm.VirtualMachineScaleSetOSProfile{ComputerNamePrefix: new(s.Name)},
		StorageProfile: &arm.VirtualMachineScaleSetStorageProfile{OSDisk: &arm.VirtualMachineScaleSetOSDisk{
			DiskSizeGB:  new(diskGB),
			ManagedDisk: &arm.VirtualMachineScaleSetManagedDiskParameters{StorageAccountType: new(arm.StorageAccountTypesPremiumLRS)},
		}},
	}
	if s.Windows {
		profile.OSProfile.WindowsConfiguration = &arm.WindowsConfiguration{ProvisionVMAgent: new(true)}
	}
	if s.Eviction != "" {
		profile.Priority, profile.EvictionPolicy = new(arm.VirtualMachinePriorityTypesSpot), new(arm.VirtualMachineEvictionPolicyTypes(s.Eviction))
	}
	properties.VirtualMachineProfile = profile
	return model
}

func provisioning(state string, failure Error, at time.Time) *arm.InstanceViewStatus {
	status := &arm.InstanceViewStatus{
		Code: new("ProvisioningState/" + strings.ToLower(state)), Level: new(arm.StatusLevelTypesInfo),
		DisplayStatus: new("Provisioning " + strings.ToLower(state)), Time: &at,
	}
	if state == "Failed" {
		status.Code, status.Level, status.Message = new(*status.Code+"/"+failure.Code), new(arm.StatusLevelTypesError), &failure.Message
	}
	return status
}

func (s *scaleSet) view() arm.VirtualMachineScaleSetInstanceView {
	return arm.VirtualMachineScaleSetInstanceView{
		Statuses: []*arm.InstanceViewStatus{provisioning(s.state, s.failure, s.changedAt)},
		VirtualMachine: &arm.VirtualMachineScaleSetInstanceViewStatusesSummary{
			StatusesSummary: []*arm.VirtualMachineStatusCodeCount{{Code: new("ProvisioningState/succeeded"), Count: new(int32(len(s.vms)))}},
		},
	}
}

func (s *scaleSet) statuses(vm VM) []*arm.InstanceViewStatus {
	statuses := []*arm.InstanceViewStatus{provisioning(vm.State, vm.Failure, s.changedAt)}
	if vm.Power != "" {
		statuses = append(statuses, &arm.InstanceViewStatus{Code: new("PowerState/" + vm.Power), Level: new(arm.StatusLevelTypesInfo), DisplayStatus: new("VM " + vm.Power)})
	}
	return statuses
}

// listedID has the resource group in capitals, as Azure's lists of VMs often do.
func listedID(id string) *string {
	return new(strings.Replace(id, ResourceGroup, strings.ToUpper(ResourceGroup), 1))
}

// The profiles below give a VM about the size that it has in Azure's replies, for the sake of the benchmark.

func (vm VM) osProfile() *arm.OSProfile {
	return &arm.OSProfile{
		ComputerName: new(vm.ComputerName), AdminUsername: new("azureuser"), AllowExtensionOperations: new(true), RequireGuestProvisionSignal: new(true),
		LinuxConfiguration: &arm.LinuxConfiguration{
			DisablePasswordAuthentication: new(true), ProvisionVMAgent: new(true),
			SSH: &arm.SSHConfiguration{PublicKeys: []*arm.SSHPublicKey{{
				Path: new("/home/azureuser/.ssh/authorized_keys"), KeyData: new("ssh-rsa " + strings.Repeat("AAAB", 136)),
			}}},
		},
	}
}

func (vm VM) storageProfile() *arm.StorageProfile {
	disk := vm.Name + "_OsDisk_1_" + vm.UniqueID
	return &arm.StorageProfile{
		ImageReference: &arm.ImageReference{
			Publisher: new("Canonical"), Offer: new("ubuntu-24_04-lts"), SKU: new("server"), Version: new("latest"), ExactVersion: new("24.04.202510010"),
		},
		OSDisk: &arm.OSDisk{
			Name: &disk, OSType: new(arm.OperatingSystemTypesLinux), CreateOption: new(arm.DiskCreateOptionTypesFromImage),
			Caching: new(arm.CachingTypesReadWrite), DiskSizeGB: new(diskGB),
			ManagedDisk: &arm.ManagedDiskParameters{ID: new(computePath + "/disks/" + disk), StorageAccountType: new(arm.StorageAccountTypesPremiumLRS)},
		},
	}
}

func (vm VM) networkProfile() *arm.NetworkProfile {
	return &arm.NetworkProfile{NetworkInterfaces: []*arm.NetworkInterfaceReference{{ID: new(vm.ResourceID + "/networkInterfaces/primary")}}}
}

func (s *scaleSet) agent() *arm.VirtualMachineAgentInstanceView {
	return &arm.VirtualMachineAgentInstanceView{VMAgentVersion: new("2.14.0.1"), Statuses: []*arm.InstanceViewStatus{provisioning("Succeeded", Error{}, s.changedAt)}}
}

func (s *scaleSet) disks(vm VM) []*arm.DiskInstanceView {
	return []*arm.DiskInstanceView{{Name: new(vm.Name + "_OsDisk_1_" + vm.UniqueID), Statuses: []*arm.InstanceViewStatus{provisioning("Succeeded", Error{}, s.changedAt)}}}
}

func (s *scaleSet) uniformVM(vm VM, expand bool) *arm.VirtualMachineScaleSetVM {
	properties := &arm.VirtualMachineScaleSetVMProperties{
		VMID: &vm.UniqueID, ProvisioningState: &vm.State, LatestModelApplied: new(slices.Contains(s.Sizes, vm.Size)), ModelDefinitionApplied: new("VirtualMachineScaleSet"),
		OSProfile: vm.osProfile(), StorageProfile: vm.storageProfile(), NetworkProfile: vm.networkProfile(),
	}
	if vm.Protected {
		properties.ProtectionPolicy = &arm.VirtualMachineScaleSetVMProtectionPolicy{ProtectFromScaleSetActions: new(true)}
	}
	if expand {
		properties.InstanceView = &arm.VirtualMachineScaleSetVMInstanceView{Statuses: s.statuses(vm), VMAgent: s.agent(), Disks: s.disks(vm)}
	}
	return &arm.VirtualMachineScaleSetVM{
		ID: listedID(vm.ResourceID), Name: &vm.Name, InstanceID: &vm.InstanceID, Type: new("Microsoft.Compute/virtualMachineScaleSets/virtualMachines"),
		Location: new(Region), Tags: s.tags(), SKU: &arm.SKU{Name: new(s.Sizes[0]), Tier: new("Standard")}, Properties: properties,
	}
}

func (s *scaleSet) flexibleVM(vm VM, expand bool) *arm.VirtualMachine {
	properties := &arm.VirtualMachineProperties{
		VMID: &vm.UniqueID, ProvisioningState: &vm.State, VirtualMachineScaleSet: &arm.SubResource{ID: listedID(s.id())},
		HardwareProfile: &arm.HardwareProfile{VMSize: new(arm.VirtualMachineSizeTypes(vm.Size))},
		OSProfile:       vm.osProfile(), StorageProfile: vm.storageProfile(), NetworkProfile: vm.networkProfile(),
	}
	if expand {
		properties.InstanceView = &arm.VirtualMachineInstanceView{Statuses: s.statuses(vm), VMAgent: s.agent(), Disks: s.disks(vm), IsVMInStandbyPool: &vm.Standby}
	}
	return &arm.VirtualMachine{
		ID: listedID(vm.ResourceID), Name: &vm.Name, Type: new("Microsoft.Compute/virtualMachines"), Location: new(Region), Tags: s.tags(), Properties: properties,
	}
}

func restrictions(places []string) []*arm.ResourceSKURestrictions {
	if len(places) == 0 {
		return nil
	}
	restriction := &arm.ResourceSKURestrictions{
		Type: new(arm.ResourceSKURestrictionsTypeLocation), ReasonCode: new(arm.ResourceSKURestrictionsReasonCodeNotAvailableForSubscription),
		Values: to.SliceOfPtrs(Region), RestrictionInfo: &arm.ResourceSKURestrictionInfo{Locations: to.SliceOfPtrs(Region)},
	}
	if places[0] != Region {
		restriction.Type, restriction.RestrictionInfo.Zones = new(arm.ResourceSKURestrictionsTypeZone), to.SliceOfPtrs(places...)
	}
	return []*arm.ResourceSKURestrictions{restriction}
}

func catalogue(restricted []string) []*arm.ResourceSKU {
	sku := func(kind, name, capabilities string) *arm.ResourceSKU {
		s := &arm.ResourceSKU{ResourceType: &kind, Name: &name, Locations: to.SliceOfPtrs(Region), Restrictions: restrictions(restricted)}
		for pair := range strings.FieldsSeq(capabilities) {
			name, value, _ := strings.Cut(pair, "=")
			s.Capabilities = append(s.Capabilities, &arm.ResourceSKUCapabilities{Name: &name, Value: &value})
		}
		return s
	}
	const vms = "virtualMachines"
	return []*arm.ResourceSKU{
		sku("disks", "Premium_LRS", "MaxSizeGiB=64"),
		sku(vms, "Standard_B1ls", "vCPUs=1 MemoryGB=0.5 CpuArchitectureType=x64"),
		sku(vms, "Standard_D2s_v5", "vCPUs=2 vCPUsAvailable=2 MemoryGB=8 CpuArchitectureType=x64"),
		sku(vms, "Standard_D2ps_v5", "vCPUs=2 MemoryGB=8 CpuArchitectureType=Arm64"),
		sku(vms, "Standard_E8-2s_v5", "vCPUs=8 vCPUsAvailable=2 MemoryGB=64 CpuArchitectureType=x64"),
		sku(vms, "Standard_NC4as_T4_v3", "vCPUs=4 MemoryGB=28 GPUs=1 CpuArchitectureType=x64"),
		sku(vms, "Standard_ND96isr_MI300X_v5", "vCPUs=96 MemoryGB=1850 GPUs=8 CpuArchitectureType=x64"),
	}
}
