package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

// autoScalingGroup is an entry of DescribeAutoScalingGroups.
type autoScalingGroup struct {
	*element
	name    string
	desired int
	members []member
}

type member struct {
	id, zone, lifecycle string
	protected           bool
	entry               *element
}

// state is empty for an instance that the group has set aside and does not count.
func (m member) state() sdk.State {
	switch phase, _, _ := strings.Cut(m.lifecycle, ":"); phase {
	case "Pending":
		return sdk.Creating
	case "Terminating", "Terminated":
		return sdk.Deleting
	case "EnteringStandby", "Standby", "Detaching", "Detached", "Warmed":
		return ""
	}
	return sdk.Running
}

func (m member) counts() bool { return m.state() == sdk.Creating || m.state() == sdk.Running }

func describeNamed(ctx context.Context, names ...string) (groups []autoScalingGroup, err error) {
	for batch := range slices.Chunk(names, 100) {
		found, err := describeGroups(ctx, numbered("AutoScalingGroupNames.member", batch...))
		if err != nil {
			return nil, err
		}
		groups = append(groups, found...)
	}
	return groups, nil
}

func describeTagged(ctx context.Context, tags []tag) ([]autoScalingGroup, error) {
	if len(tags) == 0 {
		return nil, nil // Without a filter AWS returns every group of the account.
	}
	params := sdk.Form{}
	for i, tag := range tags {
		name, value := "tag:"+tag.key, tag.value
		if value == "" {
			name, value = "tag-key", tag.key
		}
		filter := "Filters.member." + strconv.Itoa(i+1)
		params[filter+".Name"], params[filter+".Values.member.1"] = name, value
	}
	return describeGroups(ctx, params)
}

func describeGroups(ctx context.Context, params sdk.Form) ([]autoScalingGroup, error) {
	params["MaxRecords"] = "100"
	entries, err := allPages(ctx, autoScaling.call, "DescribeAutoScalingGroups", params, "AutoScalingGroups")
	groups := make([]autoScalingGroup, len(entries))
	for i, entry := range entries {
		groups[i] = autoScalingGroup{element: entry, name: entry.text("AutoScalingGroupName"), desired: entry.number("DesiredCapacity")}
		for _, instance := range entry.list("Instances") {
			groups[i].members = append(groups[i].members, member{
				id:        instance.text("InstanceId"),
				zone:      instance.text("AvailabilityZone"),
				lifecycle: instance.text("LifecycleState"),
				protected: instance.text("ProtectedFromScaleIn") == "true",
				entry:     instance,
			})
		}
	}
	return groups, err
}

// filled is the number of instances that count towards the desired capacity.
func (g autoScalingGroup) filled() (count int) {
	for _, member := range g.members {
		if member.counts() {
			count++
		}
	}
	return count
}

// exposed reports whether a scale-in could pick one of its instances.
func (g autoScalingGroup) exposed() bool {
	return slices.ContainsFunc(g.members, func(m member) bool { return m.counts() && !m.protected })
}

func (g autoScalingGroup) tag(key string) string {
	for _, entry := range g.list("Tags") {
		if entry.text("Key") == key {
			return entry.text("Value")
		}
	}
	return ""
}

// unscalable says why Motley cannot move the desired capacity by a number of nodes, if it cannot.
func (g autoScalingGroup) unscalable() *sdk.Problem {
	if operator := g.text("Operator", "Principal"); operator != "" {
		return &sdk.Problem{
			Cause: "the Auto Scaling group " + g.name + " has the operator " + operator + ", which alone may change it",
			Fix:   "Leave it out of the nodes specs and the discovery tags.",
		}
	}
	if unit := g.text("DesiredCapacityType"); unit != "" && unit != "units" {
		return &sdk.Problem{
			Cause: "the Auto Scaling group " + g.name + " is weighted: it counts its capacity in " + unit + ", not in instances",
			Fix:   "Set its DesiredCapacityType to units.",
		}
	}
	for _, override := range g.list("MixedInstancesPolicy", "LaunchTemplate", "Overrides") {
		if weight := override.text("WeightedCapacity"); weight != "" && weight != "1" {
			return &sdk.Problem{
				Cause: "the Auto Scaling group " + g.name + " is weighted: an instance can count as " + weight,
				Fix:   "Remove WeightedCapacity from its mixed instances policy.",
			}
		}
	}
	return nil
}

func (g autoScalingGroup) suspended(name string) bool {
	return slices.ContainsFunc(g.list("SuspendedProcesses"), func(process *element) bool { return process.text("ProcessName") == name })
}
