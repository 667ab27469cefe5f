package main

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

const eksGrant = "eks"

// nodeGroup is an EKS managed node group. EKS gives its Nodes labels and taints that the Auto Scaling group does not show.
type nodeGroup struct {
	NodegroupName, CapacityType, AMIType string
	DiskSize                             int
	Labels, Tags                         map[string]string
	Taints                               []sdk.Taint
}

// nodeGroup is empty for a group that EKS does not manage. With an error, it has only its name.
func (g autoScalingGroup) nodeGroup(ctx context.Context) (nodeGroup, error) {
	cluster, name := g.tag("eks:cluster-name"), g.tag("eks:nodegroup-name")
	if cluster == "" || name == "" {
		return nodeGroup{}, nil
	}
	path := "/clusters/" + sdk.Escape(cluster) + "/node-groups/" + sdk.Escape(name)
	found, err := cached(ctx, eksGrant+path, func() (nodeGroup, error) {
		// A policy may allow one node group and not the next.
		return unlessFailing(ctx, eksGrant, path, func() (nodeGroup, error) { return describeNodeGroup(ctx, path) })
	})
	found.NodegroupName = name
	return found, err
}

func describeNodeGroup(ctx context.Context, path string) (nodeGroup, error) {
	const permission = "eks:DescribeNodegroup"
	res, err := sdk.Do(ctx, sdk.Request{URL: "grant://" + eksGrant + path})
	if err != nil {
		return nodeGroup{}, unanswered{permission, err}
	}
	var reply struct {
		Nodegroup nodeGroup
		Message   string
	}
	err = json.Unmarshal(res.Body, &reply)
	if res.Err() != nil {
		code, _, _ := strings.Cut(res.Header["x-amzn-errortype"], ":")
		return nodeGroup{}, refusal(permission, res, code, reply.Message)
	}
	if err != nil || reply.Nodegroup.NodegroupName == "" {
		return nodeGroup{}, sdk.Errorf(sdk.Transient, "%s: the reply is not a whole node group", permission)
	}
	return reply.Nodegroup, nil
}

// apply comes after the Auto Scaling group's tags, since the Nodes get what EKS says.
func (n nodeGroup) apply(group *sdk.Group) {
	if n.NodegroupName == "" {
		return
	}
	set := func(kind, key string) sdk.Setter {
		return sdk.Set(group, "the "+kind+" "+key+" of the EKS node group "+n.NodegroupName)
	}
	labels := map[string]string{"eks.amazonaws.com/nodegroup": n.NodegroupName}
	if n.CapacityType != "" {
		labels["eks.amazonaws.com/capacityType"] = n.CapacityType
	}
	if strings.HasPrefix(n.AMIType, "WINDOWS") {
		labels[osLabel] = "windows"
	}
	maps.Copy(labels, n.Labels)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		set("label", key).Label(key, labels[key])
	}
	for _, taint := range n.Taints {
		taint.Effect = strings.ReplaceAll(taint.Effect, "_", "") // EKS writes NO_SCHEDULE.
		set("taint", taint.Key).Taint(taint)
	}
	for _, key := range slices.Sorted(maps.Keys(n.Tags)) {
		if resource, ok := strings.CutPrefix(key, templateTags+"resources/"); ok {
			set("tag", key).Capacity(resource, n.Tags[key])
		}
	}
}
