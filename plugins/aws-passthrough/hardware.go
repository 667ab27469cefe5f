package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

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

func ofInstanceType(ctx context.Context, name string) (hardware, error) {
	return cached(ctx, "type/"+name, func() (hardware, error) {
		types, err := describeTypes(ctx, name)
		if err != nil {
			return hardware{}, err
		}
		if len(types) != 1 || types[0].Type != name {
			return hardware{}, sdk.Errorf(sdk.Misconfigured, "EC2 does not describe the instance type %s", strconv.Quote(name))
		}
		return types[0], nil
	})
}

func describeTypes(ctx context.Context, names ...string) (types []hardware, _ error) {
	for batch := range slices.Chunk(names, 100) {
		entries, err := allPages(ctx, ec2.lookUp, "DescribeInstanceTypes", numbered("InstanceType", batch...), "instanceTypeSet")
		if err != nil {
			return nil, err
		}
		for _, info := range entries {
			found := hardware{Type: info.text("instanceType"), Arch: "amd64", VCPUs: info.number("vCpuInfo", "defaultVCpus"), MemoryMiB: info.number("memoryInfo", "sizeInMiB")}
			if slices.Contains(info.texts("processorInfo", "supportedArchitectures"), "arm64") {
				found.Arch = "arm64"
			}
			for _, gpu := range info.list("gpuInfo", "gpus") {
				found.addGPUs(gpu.text("manufacturer"), gpu.number("count"))
			}
			types = append(types, found)
		}
	}
	return types, nil
}

func (h hardware) describe(template *sdk.Template) {
	template.Capacity["cpu"] = strconv.Itoa(h.VCPUs)
	template.Capacity["memory"] = strconv.Itoa(h.MemoryMiB) + "Mi"
	for resource, count := range h.GPUs {
		template.Capacity[resource] = strconv.Itoa(count)
	}
	if h.Arch != "" {
		template.Labels["kubernetes.io/arch"] = h.Arch
	}
	if h.Type != "" {
		template.Labels["node.kubernetes.io/instance-type"] = h.Type
	}
}
