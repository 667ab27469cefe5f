package main

import (
	"cmp"
	_ "embed"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

// zones holds the zone label that Hetzner's cloud controller gives each older location.
// The API no longer tells it; a newer location's zone is its name.
//
//go:embed zones.json
var zones string

const (
	mebibyte  = 1 << 20
	zoneLabel = "topology.kubernetes.io/zone"
)

func template(p *pool, t serverType) *sdk.Template {
	labels := map[string]string{
		"kubernetes.io/os":                   "linux",
		"kubernetes.io/arch":                 t.nodeArch(),
		"node.kubernetes.io/instance-type":   t.Name,
		"beta.kubernetes.io/instance-type":   t.Name,
		"topology.kubernetes.io/region":      p.location,
		zoneLabel:                            cmp.Or(skim.Value(zones).Get(p.location).Text(), p.location),
		"csi.hetzner.cloud/location":         p.location,
		"instance.hetzner.cloud/provided-by": "cloud",
		poolLabel:                            p.name,
	}
	written := p.described.Template
	maps.Copy(labels, written.Labels)
	maps.DeleteFunc(labels, func(key, value string) bool {
		return slices.Contains(p.omitLabels, key) || sdk.CheckLabel(key, value) != nil
	})
	// Few generators put the pool's label on nodes, and the cloud controller can leave the zone off.
	optional := slices.DeleteFunc([]string{poolLabel, zoneLabel}, func(key string) bool { return written.Labels[key] != "" })
	left, _ := allocatable(p, t)
	return &sdk.Template{
		Capacity: map[string]string{
			"cpu":               decimal(t.Cores),
			"memory":            mebibytes(t.MemoryGB * (1 << 30)),
			"ephemeral-storage": decimal(t.DiskGB) + "Gi",
			"pods":              strconv.Itoa(p.maxPods),
		},
		Allocatable: map[string]string{
			"cpu":               decimal(int64(math.Round(left["cpu"]*1000))) + "m",
			"memory":            mebibytes(left["memory"]),
			"ephemeral-storage": mebibytes(left["ephemeral-storage"]),
		},
		Labels: labels, OptionalLabels: optional,
		Taints: written.Taints,
	}
}

// allocatable is what is left for pods, in cores and bytes. It counts a disk's gigabytes as decimal, the smaller reading.
// It passes over a reservation that would leave nothing, and returns where that was written.
func allocatable(p *pool, t serverType) (left map[string]float64, excessive []string) {
	left = map[string]float64{
		"cpu":               float64(t.Cores),
		"memory":            t.MemoryGB * (1 << 30) * (1 - float64(p.memoryOverheadPercent)/100),
		"ephemeral-storage": float64(t.DiskGB) * 1e9,
	}
	for _, resource := range reservable {
		if reserved := p.reserved[resource]; reserved.amount > 0 && reserved.amount >= left[resource] {
			excessive = append(excessive, reserved.origin)
		} else {
			left[resource] -= reserved.amount
		}
	}
	return left, excessive
}

func mebibytes(bytes float64) string { return decimal(int64(max(0, bytes)/mebibyte)) + "Mi" }
