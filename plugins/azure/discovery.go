package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

// clusterTag names the cluster that a scale set belongs to. The in-tree provider's examples use the same tag.
const clusterTag = "cluster-autoscaler-name"

// discovery is all --node-group-auto-discovery specs together. Without tags it selects nothing.
type discovery struct {
	tags []tag
	// mins and maxes are the specs' default bounds, of which the narrowest count.
	mins, maxes []int
}

type tag struct{ key, value string }

// parseDiscovery gives nothing unless it can read everything, since a dropped tag would discover another cluster's scale sets.
func parseDiscovery(specs []string) (discovery, error) {
	var d discovery
	for _, spec := range specs {
		kind, pairs, _ := strings.Cut(spec, ":")
		before := len(d.tags)
		for pair := range strings.SplitSeq(pairs, ",") {
			if !d.add(pair) {
				return discovery{}, fmt.Errorf("the discovery spec %q has the invalid entry %q", spec, pair)
			}
		}
		if !strings.EqualFold(strings.TrimSpace(kind), "label") || len(d.tags) == before {
			return discovery{}, fmt.Errorf("the discovery spec %q selects no tag", spec)
		}
	}
	return d, nil
}

func (d *discovery) add(pair string) (valid bool) {
	key, value, _ := strings.Cut(pair, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	size, err := strconv.Atoi(value)
	switch strings.ToLower(key) {
	case "min":
		d.mins = append(d.mins, size)
	case "max":
		d.maxes = append(d.maxes, size)
	default:
		d.tags = append(d.tags, tag{key, value})
		return key != "" && value != ""
	}
	return err == nil && size >= 0
}

func (d discovery) selects(set *scaleSet) bool {
	return len(d.tags) > 0 && !slices.ContainsFunc(d.tags, func(t tag) bool { return set.tag(t.key) != t.value })
}

func (d discovery) bounds(set *scaleSet) bounds {
	var least, most string
	if len(d.mins) > 0 {
		least = strconv.Itoa(slices.Max(d.mins))
	}
	if len(d.maxes) > 0 {
		most = strconv.Itoa(slices.Min(d.maxes))
	}
	least, most = cmp.Or(set.tag("min"), least), cmp.Or(set.tag("max"), most)
	return parseBounds(least, most, sdk.Problem{
		Cause: fmt.Sprintf("the tags min and max give no valid bounds: they are %.20q and %.20q", least, most),
		Fix:   "Tag the scale set with both, so that 0 <= min <= max.",
	})
}

func (p *plugin) selects(set *scaleSet) bool {
	return p.spec(set.Name) != nil || p.discovery.selects(set)
}

// foreign reports whether a scale set is tagged for another cluster.
func (p *plugin) foreign(set *scaleSet) bool {
	owner := set.tag(clusterTag)
	return p.cluster != "" && owner != "" && owner != p.cluster
}

func (p *plugin) bounds(set *scaleSet) bounds {
	if spec := p.spec(set.Name); spec != nil {
		return spec.bounds
	}
	return p.discovery.bounds(set)
}

// checkOurs is for a change, which may come long after the listing that it rests on.
func (p *plugin) checkOurs(set *scaleSet) error {
	if !p.selects(set) || p.foreign(set) {
		return sdk.Errorf(sdk.Misconfigured, "the scale set %s is not one of this cluster's", set.Name)
	}
	return nil
}
