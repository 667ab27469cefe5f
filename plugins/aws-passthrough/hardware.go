package main

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

// hardware is what a group launches. Type is empty for a group that chooses types by their attributes.
type hardware struct {
	Type, Arch       string
	VCPUs, MemoryMiB int
	// GPUs are counted by Kubernetes resource name.
	GPUs map[string]int
}

var gpuResources = map[string]string{"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu"}

func (h *hardware) addGPUs(manufacturer string, count int) {
	if resource, ok := gpuResources[strings.ToLower(manufacturer)]; ok && count > 0 {
		if h.GPUs == nil {
			h.GPUs = map[string]int{}
		}
		h.GPUs[resource] += count
	}
}

// hardware follows the first override of a mixed policy, as the in-tree provider does.
func (g autoScalingGroup) hardware(ctx context.Context) (hardware, error) {
	if name := g.text("LaunchConfigurationName"); name != "" {
		return ofLaunchConfiguration(ctx, name)
	}
	var first *element
	if overrides := g.overrides(); len(overrides) > 0 {
		first = overrides[0]
	}
	if first.at("InstanceType") != nil || first.at("InstanceRequirements") != nil {
		return ofChoice(ctx, first)
	}
	return ofLaunchTemplate(ctx, cmp.Or(
		first.at("LaunchTemplateSpecification"),
		g.at("MixedInstancesPolicy", "LaunchTemplate", "LaunchTemplateSpecification"),
		g.at("LaunchTemplate"),
	))
}

func ofLaunchConfiguration(ctx context.Context, name string) (hardware, error) {
	return cached(ctx, "configuration/"+name, func() (hardware, error) {
		result, err := autoScaling.lookUp(ctx, "DescribeLaunchConfigurations", numbered("LaunchConfigurationNames.member", name))
		if err != nil {
			return hardware{}, err
		}
		return ofChoice(ctx, result.at("LaunchConfigurations", "member"))
	})
}

func ofLaunchTemplate(ctx context.Context, ref *element) (hardware, error) {
	params := url.Values{"LaunchTemplateVersion.1": {cmp.Or(ref.text("Version"), "$Default")}}
	if id := ref.text("LaunchTemplateId"); id != "" {
		params.Set("LaunchTemplateId", id)
	} else {
		params.Set("LaunchTemplateName", ref.text("LaunchTemplateName"))
	}
	return cached(ctx, "template/"+params.Encode(), func() (hardware, error) {
		result, err := ec2.lookUp(ctx, "DescribeLaunchTemplateVersions", params)
		if err != nil {
			return hardware{}, err
		}
		return ofChoice(ctx, result.at("launchTemplateVersionSet", "item", "launchTemplateData"))
	})
}

// ofChoice reads an element that holds an instance type or instance requirements.
func ofChoice(ctx context.Context, choice *element) (hardware, error) {
	if name := choice.text("InstanceType"); name != "" {
		return ofInstanceType(ctx, name)
	}
	needs := choice.at("InstanceRequirements")
	least := hardware{VCPUs: needs.number("VCpuCount", "Min"), MemoryMiB: needs.number("MemoryMiB", "Min")}
	if least.VCPUs == 0 || least.MemoryMiB == 0 {
		return hardware{}, &sdk.Error{
			Kind:    sdk.Misconfigured,
			Message: "the group names neither an instance type nor a least number of vCPUs and memory",
			Fix:     "Set one in its launch template or mixed instances policy.",
		}
	}
	if makers := append(needs.texts("AcceleratorManufacturers"), needs.texts("acceleratorManufacturerSet")...); len(makers) == 1 {
		least.addGPUs(makers[0], needs.number("AcceleratorCount", "Min"))
	}
	if makers := append(needs.texts("CpuManufacturers"), needs.texts("cpuManufacturerSet")...); slices.Equal(makers, []string{"amazon-web-services"}) {
		least.Arch = "arm64"
	}
	return least, nil
}

func ofInstanceType(ctx context.Context, name string) (hardware, error) {
	return cached(ctx, "type/"+name, func() (hardware, error) {
		result, err := ec2.lookUp(ctx, "DescribeInstanceTypes", numbered("InstanceType", name))
		if err != nil {
			return hardware{}, err
		}
		info := result.at("instanceTypeSet", "item")
		if info.text("instanceType") != name {
			return hardware{}, sdk.Errorf(sdk.Misconfigured, "EC2 does not describe the instance type %s", strconv.Quote(name))
		}
		found := hardware{Type: name, Arch: "amd64", VCPUs: info.number("vCpuInfo", "defaultVCpus"), MemoryMiB: info.number("memoryInfo", "sizeInMiB")}
		if slices.Contains(info.texts("processorInfo", "supportedArchitectures"), "arm64") {
			found.Arch = "arm64"
		}
		for _, gpu := range info.list("gpuInfo", "gpus") {
			found.addGPUs(gpu.text("manufacturer"), gpu.number("count"))
		}
		return found, nil
	})
}

// cached asks again every ten minutes, and rides out an outage on the last answer.
func cached(ctx context.Context, key string, fetch func() (hardware, error)) (hardware, error) {
	var entry struct {
		Hardware hardware
		Fetched  int64
	}
	known := sdk.Recall(ctx, key, &entry)
	if known && time.Since(time.Unix(entry.Fetched, 0)) < 10*time.Minute {
		return entry.Hardware, nil
	}
	fresh, err := fetch()
	switch {
	case err == nil:
		entry.Hardware, entry.Fetched = fresh, time.Now().Unix()
		sdk.Remember(ctx, key, entry, 24*time.Hour)
	case known && sdk.KindOf(err) == sdk.Transient:
		return entry.Hardware, nil
	}
	return fresh, err
}
