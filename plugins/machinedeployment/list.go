package main

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

func (p *plugin) List(ctx context.Context) (listing sdk.Listing, _ error) {
	apis, err := p.apis(ctx)
	if err != nil {
		return sdk.Listing{}, err
	}
	for _, api := range apis {
		for _, namespace := range p.namespaces() {
			deployments, err := api.read(ctx, namespace)
			if err != nil {
				return sdk.Listing{}, err
			}
			for _, d := range deployments {
				p.add(ctx, &listing, d)
			}
		}
	}
	if listing.Groups == nil {
		listing.Warnings = []sdk.Problem{{
			Cause: "no MachineDeployment is both selected and annotated with a maximum size",
			Fix:   "Check the discovery spec, and the annotation " + apis[0].sizeKey("max") + ".",
		}}
	}
	return listing, nil
}

func (a api) sizeKey(bound string) string {
	return a.group + "/cluster-api-autoscaler-node-group-" + bound + "-size"
}

func (p *plugin) add(ctx context.Context, listing *sdk.Listing, d *deployment) {
	least, most, invalid := d.bounds()
	var note string
	switch {
	case !slices.ContainsFunc(p.selectors, func(s selector) bool { return s.selects(d) }):
		note = "no discovery spec selects " + d.groupName()
	case most == 0 && invalid == nil:
		note = d.groupName() + " has no maximum size"
	default:
		group := sdk.Group{Name: d.groupName(), MinSize: least, MaxSize: most, Size: new(d.replicas()), Frozen: cmp.Or(d.frozen(), invalid)}
		d.addMachines(&group)
		d.addOptions(&group)
		p.addTemplate(ctx, &group, d)
		listing.Groups = append(listing.Groups, group)
		return
	}
	for _, m := range d.machines {
		listing.Fixed = append(listing.Fixed, sdk.Fixed{ID: m.id(), Note: note})
	}
}

func (d *deployment) bounds() (least, most int, invalid *sdk.Problem) {
	minKey, maxKey := d.api.sizeKey("min"), d.api.sizeKey("max")
	least, minErr := strconv.Atoi(strings.TrimSpace(cmp.Or(d.annotations[minKey], "0")))
	most, maxErr := strconv.Atoi(strings.TrimSpace(cmp.Or(d.annotations[maxKey], "0")))
	if minErr != nil || maxErr != nil || least < 0 || most < least {
		return 0, 0, &sdk.Problem{
			Cause: "its minimum size " + strconv.Quote(d.annotations[minKey]) + " and maximum size " + strconv.Quote(d.annotations[maxKey]) + " are not a range",
			Fix:   "Correct the annotations " + minKey + " and " + maxKey + ".",
		}
	}
	return least, most, nil
}

func (d *deployment) frozen() *sdk.Problem {
	_, annotated := d.annotations[clusterAPIGroup+"/paused"]
	switch {
	case d.deleting:
		return &sdk.Problem{Cause: "the MachineDeployment is being deleted"}
	case annotated || d.spec.Get("paused").Bool() || d.condition("Paused") == "True":
		return &sdk.Problem{Cause: "the MachineDeployment or its Cluster is paused", Fix: "Resume it to let it scale."}
	}
	return nil
}

func (d *deployment) addMachines(group *sdk.Group) {
	for _, m := range d.machines {
		instance := sdk.Instance{
			ID: m.id(), ProviderID: m.providerID, Name: cmp.Or(m.nodeName, m.name), State: sdk.Running,
			// A management cluster also holds Machines that joined other clusters.
			Adopted: m.joined(),
		}
		switch {
		case m.deleting || d.paidFor(m):
			instance.State = sdk.Deleting
		case !m.joined():
			instance.State, instance.Error = sdk.Creating, m.createError()
		case m.failure != "":
			group.Warnings = append(group.Warnings, sdk.Problem{Cause: "Machine " + m.name + " has failed: " + m.failure, Fix: "Repair or delete it."})
		}
		group.Instances = append(group.Instances, instance)
	}
	// Cluster Autoscaler must not drain a node that Delete would refuse.
	if obstacle := d.obstacle(""); obstacle != nil {
		group.MinSize = max(group.MinSize, min(len(d.live()), group.MaxSize))
		group.Warnings = append(group.Warnings, *obstacle)
	}
}

func (m machine) createError() *sdk.Error {
	if m.failure == "" {
		return nil
	}
	failure := &sdk.Error{Kind: sdk.Failed, Message: "Machine " + m.name + ": " + m.failure, Fix: "See the log of the machine controller."}
	switch reason, _, _ := strings.Cut(m.failure, ":"); reason {
	case "InsufficientResources":
		failure.Kind = sdk.OverQuota
	case "InvalidConfiguration":
		failure.Kind = sdk.Misconfigured
	}
	return failure
}

func (d *deployment) addOptions(group *sdk.Group) {
	var keys []string
	prefix := d.api.group + "/autoscaling-options-"
	for key := range d.annotations {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys) // The host logs warnings whenever they change.
	for _, key := range keys {
		if err := group.SetOption(key[len(prefix):], d.annotations[key]); err != nil {
			warnOf(group, key, err.Error())
		}
	}
}

func warnOf(group *sdk.Group, annotation, fault string) {
	group.Warnings = append(group.Warnings, sdk.Problem{Cause: "in the annotation " + annotation + ", " + fault, Fix: "Correct it; it is ignored."})
}
