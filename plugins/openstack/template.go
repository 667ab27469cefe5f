package main

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

const (
	// The kernel keeps some memory, and the kubelet evicts pods when a tenth of the disk is left.
	allocatableMemoryPercent = 93
	allocatableDiskPercent   = 85

	storage         = "ephemeral-storage"
	cinderZoneLabel = "topology.cinder.csi.openstack.org/zone"
)

// group returns a pool without its servers, and what to compare them with.
func (p *plugin) group(ctx context.Context, pool pool) (_ sdk.Group, want spec) {
	found, err := resolve(ctx, pool)
	group := pool.Group(p.hardware(pool, found))
	if err != nil {
		group.CannotGrow = new(sdk.ProblemOf("no server can be ordered", err))
	} else {
		want = specOf(pool, found)
	}
	if group.Template == nil {
		// The SDK's last warning asks for cpu and memory, which the flavor will give.
		group.Warnings = group.Warnings[:len(group.Warnings)-1]
	} else if _, written := pool.Labels[cinderZoneLabel]; !written && pool.Zone != "" {
		group.Template.OptionalLabels = []string{cinderZoneLabel}
	}
	return group, want
}

// hardware has the labels that OpenStack's cloud controller and Cinder's CSI driver would give the Node.
func (p *plugin) hardware(pool pool, r resources) sdk.Template {
	if r.flavor.VCPUs <= 0 || r.flavor.RAM <= 0 {
		return sdk.Template{}
	}
	instanceType := r.flavor.Name
	if sdk.CheckLabel("type", instanceType) != nil {
		instanceType = r.flavor.ID
	}
	t := sdk.Template{
		Capacity:    map[string]string{"cpu": strconv.Itoa(r.flavor.VCPUs), "memory": mebibytes(r.flavor.RAM)},
		Allocatable: map[string]string{},
		Labels: map[string]string{
			"kubernetes.io/arch":               r.image.nodeArch(),
			"kubernetes.io/os":                 strings.ToLower(r.image.OSType),
			"node.kubernetes.io/instance-type": instanceType,
			"beta.kubernetes.io/instance-type": instanceType,
			"topology.kubernetes.io/region":    trimmed(p.Region),
			"topology.kubernetes.io/zone":      zoneLabel(trimmed(pool.Zone)),
			cinderZoneLabel:                    trimmed(pool.Zone),
		},
	}
	maps.DeleteFunc(t.Labels, func(key, value string) bool { return value == "" || sdk.CheckLabel(key, value) != nil })
	// An amount that the operator wrote is taken as it is.
	if pool.Memory == "" && pool.Capacity["memory"] == "" {
		t.Allocatable["memory"] = mebibytes(r.flavor.RAM * allocatableMemoryPercent / 100)
	}
	if disk := r.diskSize(pool) << 10; disk > 0 && pool.Capacity[storage] == "" {
		t.Capacity[storage], t.Allocatable[storage] = mebibytes(disk), mebibytes(disk*allocatableDiskPercent/100)
	}
	return t
}

func mebibytes(n int) string { return strconv.Itoa(n) + "Mi" }

func (i image) nodeArch() string {
	arch := strings.ToLower(cmp.Or(i.HWArchitecture, i.Architecture))
	return cmp.Or(map[string]string{"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "i686": "386", "ppc64el": "ppc64le"}[arch], arch)
}

var notInLabels = regexp.MustCompile(`[^-a-zA-Z0-9_.]+`)

// zoneLabel spells a zone as the cloud controller does.
func zoneLabel(zone string) string {
	label := strings.Trim(notInLabels.ReplaceAllString(zone, "-"), "-_.")
	return label[:min(len(label), 63)]
}
