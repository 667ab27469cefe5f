package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

// An image that is replaced under its name is seen within lookupLife. What was missing is looked for again after lookupRetry.
const (
	lookupLife  = 5 * time.Minute
	lookupRetry = 30 * time.Second
)

type flavor struct {
	ID, Name string
	VCPUs    int
	// RAM is in MiB, and Disk in GiB.
	RAM, Disk int
}

type image struct {
	ID, Status     string
	Architecture   string
	HWArchitecture string `json:"hw_architecture"`
	OSType         string `json:"os_type"`
	MinDisk        int    `json:"min_disk"`
	MinRAM         int    `json:"min_ram"`
}

// resources holds what a pool's names stand for.
type resources struct {
	flavor   flavor
	image    image
	networks []string
}

// resolve returns what it found beside an error, so that a pool which cannot grow keeps its template.
func resolve(ctx context.Context, p pool) (r resources, err error) {
	if err := p.check(); err != nil {
		return r, err
	}
	if r.flavor, err = findFlavor(ctx, trimmed(p.Flavor)); err != nil {
		return r, err
	}
	if r.image, err = lookUp(ctx, "image", trimmed(p.Image), fetchImage); err != nil {
		return r, err
	}
	for _, name := range p.Networks {
		id, err := lookUp(ctx, "network", name, fetchNetwork)
		if err != nil {
			return r, err
		}
		r.networks = append(r.networks, id)
	}
	return r, r.checkFit(p)
}

func (r resources) diskSize(p pool) int {
	if p.BootVolume != nil {
		return p.BootVolume.gibibytes()
	}
	return r.flavor.Disk
}

func (r resources) checkFit(p pool) error {
	switch disk := r.diskSize(p); {
	case r.image.Status != "active":
		return misconfigured("image %q is %s, not active", trimmed(p.Image), r.image.Status)
	case r.flavor.RAM < r.image.MinRAM:
		return misconfigured("image %q needs %d MiB of memory, and flavor %q has %d", trimmed(p.Image), r.image.MinRAM, r.flavor.Name, r.flavor.RAM)
	// A flavor without a disk takes the image's size, where the cloud allows that.
	case disk > 0 && disk < r.image.MinDisk:
		return misconfigured("image %q needs a disk of %d GiB, and the pool's has %d", trimmed(p.Image), r.image.MinDisk, disk)
	}
	return nil
}

func cached[T any](ctx context.Context, key string, fetch func() (T, error)) (T, error) {
	return sdk.Cache[T]{MaxAge: lookupLife, RetryAfter: lookupRetry}.Get(ctx, key, fetch)
}

func lookUp[T any](ctx context.Context, kind, name string, fetch func(context.Context, string) ([]T, error)) (T, error) {
	found, err := cached(ctx, kind+"/"+name, func() (only T, _ error) {
		matches, err := fetch(ctx, name)
		switch {
		case err != nil:
			return only, err
		case len(matches) == 0:
			return only, &sdk.Error{Kind: sdk.NotFound, Message: "the project has none of that name or ID", Fix: settingsFix}
		case len(matches) > 1:
			return only, &sdk.Error{Kind: sdk.Misconfigured, Message: "the project has several of that name", Fix: "Give the ID in place of the name."}
		}
		return matches[0], nil
	})
	switch {
	case sdk.KindOf(err) == sdk.NotFound:
		return found, misconfigured("%s %.80q: %v", kind, name, err)
	case err != nil:
		return found, fmt.Errorf("%s %.80q: %w", kind, name, err)
	}
	return found, nil
}

// findFlavor takes an ID over a name, as OpenStack's own client does. Nova cannot filter by name.
func findFlavor(ctx context.Context, name string) (flavor, error) {
	return lookUp(ctx, "flavor", name, func(ctx context.Context, name string) ([]flavor, error) {
		// The pools of one listing share this.
		all, err := sdk.Cache[[]flavor]{MaxAge: lookupRetry / 2, KeepFor: lookupRetry, RetryAfter: lookupRetry / 2}.Get(ctx, "flavors", func() ([]flavor, error) { return fetchFlavors(ctx) })
		if i := slices.IndexFunc(all, func(f flavor) bool { return f.ID == name }); i >= 0 {
			return all[i : i+1], nil
		}
		return slices.DeleteFunc(all, func(f flavor) bool { return f.Name != name }), err
	})
}

func fetchFlavors(ctx context.Context) ([]flavor, error) {
	return sdk.AllPages(func(f flavor) string { return f.ID }, func(marker string) ([]flavor, string, error) {
		var page struct {
			Flavors []flavor
			Links   links `json:"flavors_links"`
		}
		// An administrator sees private flavors only when asking for them.
		err := readNova(ctx, "/flavors/detail", after(marker, sdk.Form{"is_public": "None"}), &page)
		if err == nil && page.Flavors == nil {
			err = malformed("list of flavors")
		}
		if len(page.Flavors) == 0 || !page.Links.hasNext() {
			return page.Flavors, "", err
		}
		return page.Flavors, page.Flavors[len(page.Flavors)-1].ID, err
	})
}

func fetchImage(ctx context.Context, name string) ([]image, error) {
	// Hidden and community images are in no list by default, but boot by their ID.
	if isUUID(name) {
		var only image
		err := glance.JSON(ctx, "GET", "/images/"+strings.ToLower(name), nil, &only)
		if sdk.KindOf(err) == sdk.NotFound {
			return nil, nil
		}
		if err == nil && only.ID == "" {
			err = malformed("image")
		}
		return []image{only}, err
	}
	// Glance takes what comes before a colon for an operator.
	if strings.Contains(name, ":") {
		name = "eq:" + name
	}
	var reply struct{ Images []image }
	err := glance.JSON(ctx, "GET", "/images?"+sdk.Form{"name": name, "status": "active"}.Encode(), nil, &reply)
	if err == nil && reply.Images == nil {
		err = malformed("list of images")
	}
	return reply.Images, err
}

func fetchNetwork(ctx context.Context, name string) (ids []string, err error) {
	query := sdk.Form{"name": name}
	if isUUID(name) {
		query = sdk.Form{"id": strings.ToLower(name)}
	}
	var reply struct{ Networks []struct{ ID string } }
	err = neutron.JSON(ctx, "GET", "/networks?"+query.Encode(), nil, &reply)
	for _, network := range reply.Networks {
		ids = append(ids, network.ID)
	}
	if reply.Networks == nil {
		return nil, cmp.Or(err, malformed("list of networks"))
	}
	return ids, err
}
