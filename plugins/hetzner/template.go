package main

import (
	"cmp"
	_ "embed"
	"maps"
	"math"
	"strconv"

	"github.com/motley/motley/plugins/hetzner/internal/skim"
	"github.com/motley/motley/sdk"
)

// zones holds the zone label that Hetzner's cloud controller gives each older location.
// The API no longer tells it; a newer location's zone is its name.
//
//go:embed zones.json
var zones string

const mebibyte = 1 << 20

func template(p *pool, t serverType) *sdk.Template {
	labels := map[string]string{
		"kubernetes.io/os":                   "linux",
		"kubernetes.io/arch":                 t.nodeArch(),
		"node.kubernetes.io/instance-type":   t.Name,
		"beta.kubernetes.io/instance-type":   t.Name,
		"topology.kubernetes.io/region":      p.location,
		"topology.kubernetes.io/zone":        cmp.Or(skim.Value(zones).Get(p.location).Text(), p.location),
		"csi.hetzner.cloud/location":         p.location,
		"instance.hetzner.cloud/provided-by": "cloud",
		poolLabel:                            p.name,
	}
	maps.Copy(labels, p.labels)
	for _, key := range append(invalidLabels(labels), p.omitLabels...) {
		delete(labels, key)
	}
	left := allocatable(p, t)
	return &sdk.Template{
		Capacity: map[string]string{
			"cpu":               decimal(t.Cores),
			"memory":            mebibytes(t.MemoryGB * (1 << 30)),
			"ephemeral-storage": decimal(t.DiskGB) + "Gi",
			"pods":              strconv.Itoa(p.maxPods),
		},
		Allocatable: map[string]string{
			"cpu":               decimal(int64(math.Round(max(0, left.cpu)*1000))) + "m",
			"memory":            mebibytes(left.memory),
			"ephemeral-storage": mebibytes(left.storage),
		},
		Labels: labels,
		Taints: p.taints,
	}
}

// allocatable is what is left for pods. It counts a disk's gigabytes as decimal, the smaller reading.
func allocatable(p *pool, t serverType) amounts {
	return amounts{
		cpu:     float64(t.Cores) - p.reserved.cpu,
		memory:  t.MemoryGB*(1<<30)*(1-p.memoryOverheadPercent/100) - p.reserved.memory,
		storage: float64(t.DiskGB)*1e9 - p.reserved.storage,
	}
}

func mebibytes(bytes float64) string { return decimal(int64(max(0, bytes)/mebibyte)) + "Mi" }
