package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

// hardware is what a VM size gives a Node. It is cached as JSON.
type hardware struct {
	CPUs, MemoryMiB, GPUs int
	Arch, GPUResource     string
	// The subscription may not use the size in the region, or in these zones of it.
	Restricted      bool
	RestrictedZones []string
}

// regionSizes holds the VM sizes that the scale sets of one region use, by their names in lower case.
type regionSizes struct {
	byName map[string]hardware
	err    error
}

type resourceSKU struct {
	ResourceType string `json:"resourceType"`
	Name         string `json:"name"`
	Capabilities []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"capabilities"`
	Restrictions []struct {
		Type            string
		RestrictionInfo struct{ Zones []string }
	} `json:"restrictions"`
}

// sizeNames has several for a scale set with an instance mix.
func (s *scaleSet) sizeNames() (names []string) {
	for _, size := range s.Properties.SKUProfile.VMSizes {
		names = append(names, size.Name)
	}
	if len(names) == 0 {
		return []string{s.SKU.Name}
	}
	return names
}

func (p *plugin) readSizes(ctx context.Context, sets []*scaleSet) map[string]regionSizes {
	wanted := map[string][]string{}
	for _, set := range sets {
		for _, name := range set.sizeNames() {
			wanted[set.Location] = append(wanted[set.Location], strings.ToLower(name))
		}
	}
	regions := map[string]regionSizes{}
	for region, names := range wanted {
		// The catalogue has megabytes, so only the sizes in use are kept. One that it lacks is kept as the zero value.
		cache := sdk.Cache[map[string]hardware]{
			AnyError: true, RetryAfter: 2 * time.Minute, KeepFor: 30 * 24 * time.Hour,
			Fresh: func(known map[string]hardware, age time.Duration) bool {
				return !slices.ContainsFunc(names, func(name string) bool {
					size, asked := known[name]
					return !asked || age > 24*time.Hour || (size.CPUs == 0 && age > time.Hour)
				})
			},
		}
		byName, err := cache.Get(ctx, "sizes/"+region, func() (map[string]hardware, error) { return p.readCatalogue(ctx, region, names) })
		regions[region] = regionSizes{byName, err}
	}
	return regions
}

func (p *plugin) readCatalogue(ctx context.Context, region string, names []string) (map[string]hardware, error) {
	path := p.subscriptionPath() + compute + "/skus?api-version=2021-07-01&$filter=" + sdk.Escape("location eq '"+region+"'")
	skus, err := readAll(ctx, path, func(sku *resourceSKU) string { return sku.ResourceType + "/" + sku.Name })
	if err != nil {
		return nil, err
	}
	found := map[string]hardware{}
	for _, name := range names {
		found[name] = hardware{}
		for _, sku := range skus {
			// A promotional size is the plain one at another price.
			if sku.ResourceType == "virtualMachines" && (strings.EqualFold(sku.Name, name) || strings.EqualFold(sku.Name+"_promo", name)) {
				found[name] = sku.hardware()
			}
		}
	}
	return found, nil
}

func (sku *resourceSKU) hardware() hardware {
	h := hardware{Arch: "amd64", GPUResource: gpuResource(strings.ToLower(sku.Name))}
	usable := 0
	for _, c := range sku.Capabilities {
		number, _ := strconv.ParseFloat(c.Value, 64) // What is no number counts as none.
		switch c.Name {
		case "vCPUs":
			h.CPUs = int(number)
		case "vCPUsAvailable":
			usable = int(number)
		case "MemoryGB":
			h.MemoryMiB = int(number * 1024)
		case "GPUs":
			h.GPUs = int(number)
		case "CpuArchitectureType":
			if strings.EqualFold(c.Value, "Arm64") {
				h.Arch = "arm64"
			}
		}
	}
	// A constrained size, such as Standard_E8-2s_v5, has fewer CPUs than its vCPUs say.
	if usable > 0 {
		h.CPUs = usable
	}
	for _, restriction := range sku.Restrictions {
		if restriction.Type == "Zone" {
			h.RestrictedZones = append(h.RestrictedZones, restriction.RestrictionInfo.Zones...)
		} else {
			h.Restricted = true
		}
	}
	return h
}

// restrictions warns of what Azure refuses as if it were sold out. The scale set may still grow, since the catalogue can be a day old.
func (r regionSizes) restrictions(set *scaleSet) (warnings []sdk.Problem) {
	for _, name := range set.sizeNames() {
		size, place := r.byName[strings.ToLower(name)], set.Location
		if !size.Restricted {
			zones := slices.DeleteFunc(slices.Clone(set.Zones), func(zone string) bool { return !slices.Contains(size.RestrictedZones, zone) })
			if len(zones) == 0 {
				continue
			}
			place = "zone " + strings.Join(slices.Sorted(slices.Values(zones)), ", ") + " of " + place
		}
		warnings = append(warnings, sdk.Problem{
			Cause: "the subscription may not use " + name + " in " + place + ", so scale-ups there fail as if it were sold out",
			Fix:   "Choose another VM size or zone, or ask Azure's support for access.",
		})
	}
	return warnings
}

const nvidiaGPU = "nvidia.com/gpu"

// gpuResource goes by the name, since the catalogue calls every accelerator a GPU and names no maker.
func gpuResource(size string) string {
	named := func(model string) bool { return strings.Contains(size, model) }
	switch {
	case strings.HasPrefix(size, "standard_np"):
		return "xilinx.com/fpga-xilinx_u250_gen3x16_xdma_shell_2_1-0"
	case named("_mi300x_") || named("_v620_") || named("_v710_") || (strings.HasPrefix(size, "standard_nv") && strings.HasSuffix(size, "as_v4")):
		return "amd.com/gpu"
	}
	return nvidiaGPU
}
