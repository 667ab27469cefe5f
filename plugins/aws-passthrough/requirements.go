package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

// requirements select instance types by their attributes. They are spelled as EC2 takes them in a request.
type requirements sdk.Form

const requirementsKey = "InstanceRequirements"

// readRequirements takes Auto Scaling's spelling or EC2's, and returns nil if the element has none.
func readRequirements(choice *element) requirements {
	if choice.at(requirementsKey) == nil {
		return nil
	}
	r := requirements{}
	r.add(requirementsKey, choice.at(requirementsKey))
	return r
}

// add follows the Query protocol, so that it needs no list of the attributes: a list has its name in the singular, and numbered members.
func (r requirements) add(key string, e *element) {
	if text := strings.TrimSpace(e.text()); e.first == nil && text != "" {
		r[key] = text
	}
	for i, child := range e.list() {
		if child.name == "item" || child.name == "member" {
			r.add(strings.TrimSuffix(strings.TrimSuffix(key, "Set"), "s")+"."+strconv.Itoa(i+1), child)
		} else if child.name != "" {
			r.add(key+"."+strings.ToUpper(child.name[:1])+child.name[1:], child)
		}
	}
}

func (r requirements) least(attribute string) int {
	number, _ := strconv.Atoi(r[requirementsKey+"."+attribute+".Min"]) // It is 0 if there is no minimum.
	return number
}

// only returns the one member of a list, or "" if it has none or several.
func (r requirements) only(list string) string {
	if r[requirementsKey+"."+list+".2"] != "" {
		return ""
	}
	return r[requirementsKey+"."+list+".1"]
}

// hardware is what every type that the group may choose has. With an error, that is a guess on the low side.
func (r requirements) hardware(ctx context.Context, from image) (hardware, error) {
	stated := hardware{VCPUs: r.least("VCpuCount"), MemoryMiB: r.least("MemoryMiB"), Arch: kubernetesArch[from.Architecture]}
	if stated.Arch == "" && r.only("CpuManufacturer") == "amazon-web-services" {
		stated.Arch = "arm64"
	}
	stated.addGPUs(r.only("AcceleratorManufacturer"), r.least("AcceleratorCount"))
	accelerated := r.least("AcceleratorCount") > 0 || r.only("AcceleratorType") == "gpu"
	if stated.VCPUs > 0 && stated.MemoryMiB > 0 && (!accelerated || stated.GPUs != nil) {
		return stated, nil
	}
	matched, err := r.leastOfMatches(ctx, from)
	if err != nil {
		// No type has less.
		stated.VCPUs, stated.MemoryMiB = max(stated.VCPUs, 1), max(stated.MemoryMiB, 512)
		return stated, err
	}
	return matched, nil
}

func (r requirements) leastOfMatches(ctx context.Context, from image) (hardware, error) {
	params := numbered("ArchitectureType", "x86_64", "arm64")
	if from.Architecture != "" {
		params = numbered("ArchitectureType", from.Architecture)
	}
	params["VirtualizationType.1"] = cmp.Or(from.Virtualization, "hvm")
	maps.Copy(params, r)
	// Hundreds of types may match, and each is a long reply.
	return sdk.Cache[hardware]{MaxAge: time.Hour}.Get(ctx, "matches/"+params.Encode(), func() (hardware, error) {
		matches, err := allPages(ctx, ec2.lookUp, "GetInstanceTypesFromInstanceRequirements", params, "instanceTypeSet")
		if err != nil {
			return hardware{}, err
		}
		var names []string
		for _, match := range matches {
			names = append(names, match.text("instanceType"))
		}
		slices.Sort(names)
		types, err := describeTypes(ctx, slices.Compact(names)...)
		if err != nil {
			return hardware{}, err
		}
		if len(types) == 0 {
			return hardware{}, &sdk.Error{Kind: sdk.Misconfigured, Message: "no instance type meets the group's requirements", Fix: "Check its InstanceRequirements against its image."}
		}
		return leastOf(types), nil
	})
}

func leastOf(types []hardware) hardware {
	least := types[0]
	least.Type = ""
	for _, other := range types[1:] {
		least.VCPUs, least.MemoryMiB = min(least.VCPUs, other.VCPUs), min(least.MemoryMiB, other.MemoryMiB)
		if other.Arch != least.Arch {
			least.Arch = ""
		}
		for resource, count := range least.GPUs {
			least.GPUs[resource] = min(count, other.GPUs[resource])
		}
	}
	maps.DeleteFunc(least.GPUs, func(_ string, count int) bool { return count == 0 })
	return least
}
