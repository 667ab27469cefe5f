package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

// plan is a pool's settings held against the cloud: what a create needs, and what stands in its way.
type plan struct {
	// serverType is nil if the catalogue lacks it or cannot be read.
	serverType         *serverType
	offer              offer
	image              int64
	network, placement resource
	firewalls, sshKeys []int64

	blockers findings
	fixes    []string
	warnings []sdk.Problem
	// unknown is a failed lookup without which no server can be ordered.
	unknown error
}

func (l *lookups) plan(p *pool) *plan {
	plan := &plan{}
	if len(p.problems) > 0 {
		plan.block(settingsFix, "%s", p.problems)
	}
	plan.chooseType(l, p)
	if plan.serverType != nil {
		plan.chooseImage(l, p)
		plan.checkReserved(p)
	}
	plan.network = plan.resolve(l, p, "networks", reference{"network", p.network})
	plan.placement = plan.resolve(l, p, "placement_groups", reference{"placementGroup", p.placementGroup})
	plan.firewalls = plan.resolveAll(l, p, "firewalls", "firewalls", p.firewalls)
	plan.sshKeys = plan.resolveAll(l, p, "ssh_keys", "sshKeys", p.sshKeys)
	plan.checkSubnet(p)
	return plan
}

// obstacle is nil if the pool may grow.
func (plan *plan) obstacle(p *pool) *sdk.Problem {
	if len(plan.blockers) == 0 {
		return nil
	}
	return &sdk.Problem{Cause: fmt.Sprintf("pool %q: %s", p.name, plan.blockers), Fix: strings.Join(plan.fixes, " ")}
}

// err is nil if a server can be made now.
func (plan *plan) err(p *pool) error {
	if obstacle := plan.obstacle(p); obstacle != nil {
		return &sdk.Error{Kind: sdk.Misconfigured, Message: obstacle.Cause, Fix: obstacle.Fix}
	}
	return plan.unknown
}

func (plan *plan) block(fix, format string, args ...any) {
	plan.blockers.addf(format, args...)
	if !slices.Contains(plan.fixes, fix) {
		plan.fixes = append(plan.fixes, fix)
	}
}

func (plan *plan) warn(fix, format string, args ...any) {
	plan.warnings = append(plan.warnings, sdk.Problem{Cause: fmt.Sprintf(format, args...), Fix: fix})
}

// unchecked returns ref's ID if it is one: that can be sent although its lookup failed.
func (plan *plan) unchecked(key, ref string, err error) int64 {
	plan.warn("Motley tries again by itself.", "%s %q cannot be looked up: %v", key, ref, err)
	if asID(ref) == 0 {
		plan.unknown = fmt.Errorf("look up %s %q: %w", key, ref, err)
	}
	return asID(ref)
}

func (plan *plan) chooseType(l *lookups, p *pool) {
	if p.serverType == "" {
		return
	}
	catalogue, err := l.catalogue()
	if err != nil {
		plan.unchecked("serverType", p.serverType, err)
		return
	}
	i := slices.IndexFunc(catalogue, func(t serverType) bool { return t.Name == p.serverType })
	if i < 0 {
		plan.block(replaceType(catalogue, serverType{}, p.location), "serverType %q is not in Hetzner's catalogue: it is retired or misspelled", p.serverType)
		return
	}
	plan.serverType = &catalogue[i]
	var sold bool
	plan.offer, sold = plan.serverType.offerIn(p.location)
	switch {
	case !sold:
		var elsewhere []string
		for _, other := range plan.serverType.Offers {
			elsewhere = append(elsewhere, other.Location)
		}
		plan.block("Change the pool's location or server type.",
			"serverType %q is not sold in location %q; the catalogue lists it in [%s]", p.serverType, p.location, strings.Join(elsewhere, ", "))
	case plan.offer.retired():
		plan.block(replaceType(catalogue, catalogue[i], p.location), "serverType %q was retired in %s on %s", p.serverType, p.location, date(plan.offer.RetiredAt))
	case plan.offer.RetiredAt != 0:
		plan.warn(replaceType(catalogue, catalogue[i], p.location),
			"serverType %q is deprecated in %s and cannot be ordered after %s", p.serverType, p.location, date(plan.offer.RetiredAt))
	case plan.offer.Unavailable:
		plan.warn("Keep a pool of another type or location to fall back on.",
			"the catalogue shows serverType %q as unavailable in %s; that is only a hint, so creates are still tried", p.serverType, p.location)
	}
}

// replaceType advises the cheapest current type that is no smaller than the old one.
func replaceType(catalogue []serverType, old serverType, location string) string {
	advice, lowest := "", 0.0
	for _, t := range catalogue {
		offer, sold := t.offerIn(location)
		fits := t.Architecture == old.Architecture && t.Cores >= old.Cores && t.MemoryGB >= old.MemoryGB
		if sold && fits && offer.RetiredAt == 0 && (advice == "" || offer.HourlyPrice < lowest) {
			advice, lowest = ", such as "+t.Name, offer.HourlyPrice
		}
	}
	return "Change the pool to a current server type" + advice + "; `hcloud server-type list` shows them."
}

func (plan *plan) chooseImage(l *lookups, p *pool) {
	const fix = "Give the pool an image ID, an image name or a label selector that matches a snapshot."
	arch, ref := plan.serverType.nodeArch(), p.images.amd64
	if arch == "arm64" {
		ref = p.images.arm64
	}
	if ref == "" {
		plan.block(fix, "imagesForArch.%s is not set, and serverType %q needs it", arch, p.serverType)
		return
	}
	found, err := l.image(ref, plan.serverType.Architecture)
	origin := p.origins[reference{"image", ref}]
	plan.image = found.ID
	switch {
	case err != nil:
		plan.image = plan.unchecked(origin, ref, err)
	case found.ID == 0:
		plan.block(fix, "%s: image %q matches nothing for %s", origin, ref, arch)
	case found.Architecture != "" && found.Architecture != plan.serverType.Architecture:
		plan.block(fix, "%s: image %q is for %s, and serverType %q is %s", origin, ref, found.Architecture, p.serverType, plan.serverType.Architecture)
	case found.RetiredAt != 0:
		plan.warn("Move the pool to a current image.", "%s: image %q is deprecated, with its end on %s", origin, ref, date(found.RetiredAt))
	}
}

func (plan *plan) checkReserved(p *pool) {
	_, excessive := allocatable(p, *plan.serverType)
	for _, origin := range excessive {
		plan.warn(settingsFix, "%s is ignored: it leaves nothing of serverType %q for pods", origin, p.serverType)
	}
}

func (plan *plan) resolve(l *lookups, p *pool, collection string, ref reference) resource {
	if ref.text == "" {
		return resource{}
	}
	subnet := ""
	if collection == "networks" {
		subnet = p.subnet
	}
	found, err := l.resource(collection, ref.text, subnet)
	if err != nil {
		return resource{ID: plan.unchecked(p.origins[ref], ref.text, err)}
	}
	if found.ID == 0 {
		plan.block("Create what is missing, or correct or remove each setting that names it.", "%s: %q does not exist in the project", p.origins[ref], ref.text)
	}
	return found
}

func (plan *plan) resolveAll(l *lookups, p *pool, collection, key string, refs []string) (ids []int64) {
	for _, text := range refs {
		if id := plan.resolve(l, p, collection, reference{key, text}).ID; !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (plan *plan) checkSubnet(p *pool) {
	if p.subnet != "" && plan.network.Name != "" && !plan.network.hasSubnetAt(p.subnet) {
		plan.block("Add the subnet to the network, or correct the range.",
			"%s: %q starts no subnet of network %q, which has [%s]", p.subnetOrigin, p.subnet, p.network, strings.Join(plan.network.Subnets, ", "))
	}
}
