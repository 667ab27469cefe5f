package main

import (
	"context"
	"strings"

	"github.com/motley/motley/sdk"
)

const (
	apiVersion = "?api-version=2024-11-01"
	compute    = "/providers/Microsoft.Compute"
)

var (
	reads  = sdk.API{URL: "grant://read", Err: refusal}
	writes = sdk.API{URL: "grant://scale", Header: map[string]string{"Content-Type": "application/json"}, Err: refusal}
)

func (p *plugin) subscriptionPath() string { return "/subscriptions/" + sdk.Escape(p.subscription) }

// path is that of a kind of resource in the resource group, or of something below it.
func (p *plugin) path(segments ...string) string {
	path := p.subscriptionPath() + "/resourceGroups/" + sdk.Escape(p.resourceGroup) + compute
	for _, segment := range segments {
		path += "/" + sdk.Escape(segment)
	}
	return path
}

func (p *plugin) setPath(segments ...string) string {
	return p.path(append([]string{"virtualMachineScaleSets"}, segments...)...)
}

// linkPath makes one of Azure's links a path below the grant. A link can name another host or port than the grant, and hold bare spaces.
func linkPath(link string) string {
	_, rest, found := strings.Cut(link, "/subscriptions/")
	if !found {
		return link
	}
	return "/subscriptions/" + strings.ReplaceAll(rest, " ", "%20")
}

// readAll returns every page of a collection.
func readAll[T any](ctx context.Context, path string, id func(*T) string) ([]*T, error) {
	return sdk.AllPages(id, func(link string) ([]*T, string, error) {
		var page struct {
			Value    *[]T   `json:"value"`
			NextLink string `json:"nextLink"`
		}
		if link != "" {
			path = linkPath(link)
		}
		if err := reads.JSON(ctx, "GET", path, nil, &page); err != nil {
			return nil, "", err
		}
		if page.Value == nil {
			return nil, "", sdk.Errorf(sdk.Transient, "Azure's reply holds no list")
		}
		items := make([]*T, len(*page.Value))
		for i := range items {
			items[i] = &(*page.Value)[i]
		}
		return items, page.NextLink, nil
	})
}

func (p *plugin) readSets(ctx context.Context) ([]*scaleSet, error) {
	return readAll(ctx, p.setPath()+apiVersion, func(set *scaleSet) string { return set.Name })
}

// readVMs returns the VMs that are a scale set's own, with their power states.
func (p *plugin) readVMs(ctx context.Context, set *scaleSet) (members, error) {
	path := p.setPath(set.Name, "virtualMachines") + apiVersion
	if set.flexible() {
		path = p.path("virtualMachines") + apiVersion + "&$filter=" + sdk.Escape("'virtualMachineScaleSet/id' eq '"+set.ID+"'")
	}
	all, err := readAll(ctx, path+"&$expand=instanceView", func(vm *virtualMachine) string { return vm.Name + vm.Properties.VMID })
	var own members
	for _, vm := range all {
		if set.holds(vm) {
			own = append(own, vm)
		}
	}
	return own, err
}

func (p *plugin) readSetView(ctx context.Context, set *scaleSet) (view setView, err error) {
	err = reads.JSON(ctx, "GET", p.setPath(set.Name, "instanceView")+apiVersion, nil, &view)
	return view, err
}
