package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/motley/motley/sdk"
)

func (p *plugin) List(ctx context.Context) (sdk.Listing, error) {
	var names []string
	for _, spec := range p.named {
		names = append(names, spec.name)
	}
	groups, err := describeNamed(ctx, names...)
	if err != nil {
		return sdk.Listing{}, err
	}
	discovered, err := describeTagged(ctx, p.tags)
	if err != nil {
		return sdk.Listing{}, err
	}

	var listing sdk.Listing
	listed := map[string]bool{}
	for _, group := range append(groups, discovered...) {
		if !listed[group.name] {
			listed[group.name] = true
			p.addGroup(ctx, &listing, group)
		}
	}
	for _, name := range names {
		if !listed[name] {
			listing.Groups = append(listing.Groups, sdk.Group{Name: name, Frozen: &sdk.Problem{
				Cause: "there is no Auto Scaling group named " + name, Fix: "Check the name in the nodes spec, the region and the account.",
			}})
		}
	}
	if len(p.tags) > 0 && len(discovered) == 0 {
		listing.Warnings = append(listing.Warnings, sdk.Problem{
			Cause: "no Auto Scaling group has all the discovery tags", Fix: "Check the tags, the region and the account.",
		})
	}
	if err := nameInstances(ctx, listing.Groups); err != nil {
		listing.Warnings = append(listing.Warnings, sdk.ProblemOf("a node that joins without its AWS provider ID cannot be recognised", err))
	}
	return listing, nil
}

func (p *plugin) addGroup(ctx context.Context, listing *sdk.Listing, from autoScalingGroup) {
	group := sdk.Group{Name: from.name, MinSize: from.number("MinSize"), MaxSize: from.number("MaxSize")}
	source := from.source(ctx)
	for _, member := range from.members {
		if member.state() == "" {
			listing.Fixed = append(listing.Fixed, sdk.Fixed{ID: member.id, Note: member.lifecycle + " in the Auto Scaling group " + from.name})
			continue
		}
		instance := sdk.Instance{ID: member.id, ProviderID: awsScheme + "/" + member.zone + "/" + member.id, State: member.state()}
		source.markOutdated(&instance, member)
		group.Instances = append(group.Instances, instance)
	}
	if spec := p.spec(from.name); spec != nil {
		spec.bound(&group)
	}
	addTemplate(ctx, &group, from)
	if from.suspended("Launch") {
		sdk.DropIncompleteTemplate(&group) // To complete it would not cure this.
		group.CannotGrow = &sdk.Problem{Cause: "the group's Launch process is suspended", Fix: "Resume it with aws autoscaling resume-processes."}
	}
	switch unscalable, status := from.unscalable(), from.text("Status"); {
	case unscalable != nil:
		group.Frozen = unscalable
	case status == "Delete in progress":
		group.Frozen = &sdk.Problem{Cause: "the Auto Scaling group is being deleted", Fix: "Remove its nodes spec, if it has one."}
	default:
		group.Size = new(from.size(ctx))
		addFailure(ctx, &group, from)
	}
	listing.Groups = append(listing.Groups, group)
}

// bound narrows the group's own bounds, outside which AWS refuses every change, to the spec's.
func (spec namedGroup) bound(group *sdk.Group) {
	if spec.invalid != nil {
		group.Frozen = spec.invalid
		return
	}
	least, most := group.MinSize, group.MaxSize
	group.MinSize, group.MaxSize = min(max(spec.min, least), most), min(max(spec.max, least), most)
	if group.MinSize != spec.min || group.MaxSize != spec.max {
		group.Warnings = append(group.Warnings, sdk.Problem{
			Cause: fmt.Sprintf("the nodes spec asks for %d to %d instances, but the Auto Scaling group allows %d to %d", spec.min, spec.max, least, most),
			Fix:   "Change the spec, or the group's MinSize and MaxSize.",
		})
	}
}

// nameInstances gives instances their private DNS names. The host keeps one whose Node has
// that name but another provider ID, which Cluster Autoscaler would delete as unregistered.
func nameInstances(ctx context.Context, groups []sdk.Group) error {
	const key = "names"
	names := map[string]string{}
	sdk.Recall(ctx, key, &names)
	var instances []*sdk.Instance
	var unknown []string
	for _, group := range groups {
		for i, instance := range group.Instances {
			instances = append(instances, &group.Instances[i])
			if names[instance.ID] == "" && instance.State != sdk.Deleting {
				unknown = append(unknown, instance.ID)
			}
		}
	}
	err := lookUpNames(ctx, unknown, names)
	current := make(map[string]string, len(instances))
	for _, instance := range instances {
		instance.Name = names[instance.ID]
		current[instance.ID] = instance.Name
	}
	if len(unknown) > 0 {
		sdk.Remember(ctx, key, current, 30*24*time.Hour)
	}
	return err
}

func lookUpNames(ctx context.Context, ids []string, names map[string]string) error {
	// EC2 says a lot about each instance, so a large fleet is named over several listings.
	const perRequest, perListing = 100, 1000
	for batch := range slices.Chunk(ids[:min(len(ids), perListing)], perRequest) {
		// Unlike InstanceId, a filter accepts instances that EC2 does not show yet.
		params := numbered("Filter.1.Value", batch...)
		params["Filter.1.Name"] = "instance-id"
		reservations, err := allPages(ctx, ec2.lookUp, "DescribeInstances", params, "reservationSet")
		if err != nil {
			return err
		}
		for _, reservation := range reservations {
			for _, instance := range reservation.list("instancesSet") {
				names[instance.text("instanceId")] = instance.text("privateDnsName")
			}
		}
	}
	return nil
}
