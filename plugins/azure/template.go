package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

const templateTag = "k8s.io_cluster-autoscaler_node-template_"

// describeNodes gives a group its template and options.
func describeNodes(group *sdk.Group, set *scaleSet, sizes regionSizes) {
	profile := set.Properties.VirtualMachineProfile
	if profile == nil {
		return
	}
	size, err := sizes.least(set.sizeNames())
	t := &sdk.Template{Capacity: map[string]string{}, Labels: cloudLabels(set, size)}
	// Only a cluster with Azure's cloud controller and disk driver has these.
	t.OptionalLabels = slices.Sorted(maps.Keys(t.Labels))
	if err == nil {
		t.Capacity["cpu"], t.Capacity["memory"] = strconv.Itoa(size.CPUs), strconv.Itoa(size.MemoryMiB)+"Mi"
		t.Labels["kubernetes.io/arch"] = size.Arch
	}
	if size.GPUs > 0 {
		t.Capacity[size.GPUResource] = strconv.Itoa(size.GPUs)
	}
	disk := profile.StorageProfile.OSDisk
	if disk.DiskSizeGB > 0 {
		t.Capacity["ephemeral-storage"] = strconv.Itoa(disk.DiskSizeGB) + "Gi"
	}
	if profile.OSProfile.WindowsConfiguration != nil || strings.EqualFold(disk.OSType, "Windows") {
		t.Labels["kubernetes.io/os"] = "windows"
	}
	group.Template = t
	for _, key := range slices.Sorted(maps.Keys(set.Tags)) {
		applyTag(group, key, set.Tags[key])
	}
	sdk.DropIncompleteTemplate(group)
	if group.Template == nil {
		problem := sdk.ProblemOf("it cannot grow from zero", err)
		problem.Fix = "Allow Microsoft.Compute/skus/read on the subscription, or add the tags " + templateTag + "resources_cpu and _memory."
		group.Warnings = append(group.Warnings, problem)
	}
}

// least is the hardware that a VM has whichever of the sizes Azure picks.
func (r regionSizes) least(names []string) (least hardware, err error) {
	if r.err != nil {
		return hardware{}, r.err
	}
	for i, name := range names {
		size := r.byName[strings.ToLower(name)]
		if size.CPUs <= 0 || size.MemoryMiB <= 0 {
			return hardware{}, fmt.Errorf("the region's catalogue lacks the VM size %q", name)
		}
		if i == 0 {
			least = size
		}
		least.CPUs, least.MemoryMiB, least.GPUs = min(least.CPUs, size.CPUs), min(least.MemoryMiB, size.MemoryMiB), min(least.GPUs, size.GPUs)
	}
	return least, nil
}

func cloudLabels(set *scaleSet, size hardware) map[string]string {
	region := strings.ToLower(strings.ReplaceAll(set.Location, " ", ""))
	// Outside availability zones, a Node's zone is the number of its fault domain.
	zone, diskZone := "0", ""
	if len(set.Zones) > 0 {
		zone = region + "-" + slices.Min(set.Zones)
		diskZone = zone
	}
	labels := map[string]string{
		"topology.kubernetes.io/region": region, "failure-domain.beta.kubernetes.io/region": region,
		"topology.kubernetes.io/zone": zone, "failure-domain.beta.kubernetes.io/zone": zone,
		"topology.disk.csi.azure.com/zone": diskZone,
	}
	if names := set.sizeNames(); len(names) == 1 {
		labels["node.kubernetes.io/instance-type"], labels["beta.kubernetes.io/instance-type"] = names[0], names[0]
	}

	pool := cmp.Or(set.tag("aks-managed-poolName"), set.tag("poolName"))
	if pool == "" {
		return labels
	}
	disk := set.Properties.VirtualMachineProfile.StorageProfile.OSDisk
	aks := map[string]string{"agentpool": pool, "storageprofile": "managed", "storagetier": disk.ManagedDisk.StorageAccountType}
	if disk.DiffDiskSettings != nil {
		aks["storageprofile"] = "ephemeral"
	}
	if size.GPUs > 0 && size.GPUResource == nvidiaGPU {
		aks["accelerator"] = "nvidia"
	}
	for key, value := range aks {
		if value != "" {
			labels[key], labels["kubernetes.azure.com/"+key] = value, value
		}
	}
	return labels
}

// applyTag reads one of the in-tree provider's template tags. A tag's key cannot hold a slash, so _ stands for that, and ~2 for _.
func applyTag(group *sdk.Group, key, value string) {
	if len(key) < len(templateTag) || !strings.EqualFold(key[:len(templateTag)], templateTag) {
		return
	}
	kind, escaped, _ := strings.Cut(key[len(templateTag):], "_")
	name := strings.ReplaceAll(strings.ReplaceAll(escaped, "_", "/"), "~2", "_")
	setter := sdk.Set(group, "the tag "+key)
	switch strings.ToLower(kind) {
	case "label":
		setter.Label(name, value)
	case "taint":
		taintValue, effect, found := strings.Cut(value, ":")
		if !found {
			setter.Ignore(fmt.Errorf("%.40q is not VALUE:EFFECT, or :EFFECT", value))
			return
		}
		setter.Taint(sdk.Taint{Key: name, Value: taintValue, Effect: effect})
	case "resources":
		// The in-tree provider reads ~2 as a slash here, which only a name without another slash can mean.
		if !strings.Contains(name, "/") {
			name = strings.Replace(name, "_", "/", 1)
		}
		setter.Capacity(name, value)
	case "autoscaling-options":
		setter.Option(escaped, strings.ToLower(value))
	default:
		setter.Ignore(errors.New("it sets no label, taint, resources or autoscaling-options"))
	}
}
