package main

import (
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

// image has the ID zero if nothing matched.
type image struct {
	ID           int64
	Architecture string
	RetiredAt    int64
	BySelector   bool
}

// image tries ref as an ID, a name and then a label selector, in the in-tree provider's order.
func (l *lookups) image(ref, architecture string) (image, error) {
	life := func(found image) time.Duration {
		switch {
		case !found.BySelector:
			return l.life(found.ID != 0, resourceLife)
		case l.listing:
			return selectorLife
		}
		return time.Minute // A scale-up gets the snapshot that is newest now.
	}
	return lookUp(l, "image/"+architecture+"/"+ref, life, func() (image, error) {
		if asID(ref) != 0 {
			entry, err := fetch(l.ctx, "/images/"+ref, "image")
			if sdk.KindOf(err) != sdk.NotFound {
				return parseImage(entry), err
			}
		}
		query := "/images?architecture=" + sdk.Escape(architecture)
		if !strings.ContainsAny(ref, "=!,( ") {
			named, err := fetch(l.ctx, query+"&include_deprecated=true&name="+sdk.Escape(ref), "images")
			if found := parseImage(named.First()); err != nil || found.ID != 0 {
				return found, err
			}
		}
		newest, err := fetch(l.ctx, query+"&type=snapshot&status=available&sort=created:desc&label_selector="+sdk.Escape(ref), "images")
		if hasCode(err, "invalid_input") {
			return image{}, nil
		}
		found := parseImage(newest.First())
		found.BySelector = found.ID != 0
		return found, err
	})
}

func parseImage(entry skim.Value) image {
	return image{ID: entry.Get("id").Int(), Architecture: entry.Get("architecture").Text(), RetiredAt: retiredAt(entry)}
}

// resource is a network, firewall, SSH key or placement group. It has the ID zero if nothing matched.
type resource struct {
	ID      int64
	Name    string
	Subnets []string `json:",omitempty"`
	// Others counts a placement group's servers that are in no pool.
	Others int `json:",omitempty"`
}

// hasSubnetAt compares only the first address, as the in-tree provider does.
func (r resource) hasSubnetAt(ipRange string) bool {
	address, _, _ := strings.Cut(ipRange, "/")
	return slices.ContainsFunc(r.Subnets, func(subnet string) bool { return strings.HasPrefix(subnet, address+"/") })
}

// resource finds ref, an ID or a name, in a collection. One list serves every pool.
// A network that lacks the subnet, if one is given, is read again as soon as a missing one would be.
func (l *lookups) resource(collection, ref, subnet string) (resource, error) {
	life := func(all []resource) time.Duration {
		found := pick(all, ref)
		return l.life(found.ID != 0 && (subnet == "" || found.hasSubnetAt(subnet)), resourceLife)
	}
	all, err := lookUp(l, collection, life, func() (all []resource, err error) {
		entries, err := fetchAll(l.ctx, "/"+collection+"?", collection)
		for _, entry := range entries {
			all = append(all, l.parseResource(entry))
		}
		return all, err
	})
	return pick(all, ref), err
}

func (l *lookups) parseResource(entry skim.Value) resource {
	parsed := resource{ID: entry.Get("id").Int(), Name: entry.Get("name").Text()}
	for _, subnet := range entry.Get("subnets").Items() {
		parsed.Subnets = append(parsed.Subnets, subnet.Get("ip_range").Text())
	}
	for _, id := range entry.Get("servers").Items() {
		if l.listing && !l.members[id.Int()] {
			parsed.Others++
		}
	}
	return parsed
}

func pick(all []resource, ref string) (found resource) {
	for _, candidate := range all {
		if candidate.ID == asID(ref) {
			return candidate
		}
		if candidate.Name == ref {
			found = candidate
		}
	}
	return found
}
