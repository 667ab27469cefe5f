package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/awssim"
)

func managedAccount(t *testing.T) *account {
	a := newAccount(t, awssim.Group{Name: "g", Max: 3, Tags: map[string]string{
		"eks:cluster-name": "demo", "eks:nodegroup-name": "batch",
		templateTags + "label/tier": "tag", templateTags + "label/team": "tag", templateTags + "resources/memory": "7Gi", templateTags + "taint/batch": "tag:NoSchedule",
	}})
	a.AddNodeGroup(awssim.NodeGroup{
		Cluster: "demo", Name: "batch", CapacityType: "SPOT", DiskGiB: 40,
		Labels: map[string]string{"tier": "eks", "bad key": "x"},
		Taints: []awssim.Taint{{Key: "batch", Value: "eks", Effect: "NO_SCHEDULE"}, {Key: "bare", Effect: "PREFER_NO_SCHEDULE"}, {Key: "odd", Effect: "SOMETIMES"}},
		Tags:   map[string]string{templateTags + "resources/memory": "6Gi", templateTags + "resources/cpu": "lots", "owner": "us"},
	})
	return a
}

func TestAManagedNodeGroupShapesTheTemplate(t *testing.T) {
	group := managedAccount(t).group("g")
	equal(t, group.Template, &sdk.Template{
		Capacity:    map[string]string{"cpu": "2", "memory": "6Gi", storage: "40Gi"},
		Allocatable: map[string]string{storage: "35840Mi"},
		Labels: map[string]string{
			"tier": "eks", "team": "tag", "eks.amazonaws.com/nodegroup": "batch", "eks.amazonaws.com/capacityType": "SPOT",
			"kubernetes.io/arch": "amd64", "node.kubernetes.io/instance-type": "m5.large",
			"topology.kubernetes.io/region": "eu-west-1", "topology.kubernetes.io/zone": "eu-west-1a", "topology.ebs.csi.aws.com/zone": "eu-west-1a",
		},
		Taints: []sdk.Taint{{Key: "batch", Value: "eks", Effect: "NoSchedule"}, {Key: "bare", Effect: "PreferNoSchedule"}},
	})
	equal(t, len(group.Warnings), 3)
	for _, source := range []string{"the label bad key", "the taint odd", "the tag " + templateTags + "resources/cpu"} {
		mentions(t, group.Warnings, source+" of the EKS node group batch is ignored")
	}
}

func TestAManagedNodeGroupGrowsWithoutEKS(t *testing.T) {
	a := managedAccount(t)
	a.SetDenied("DescribeNodegroup", true)
	group := a.group("g")
	mentions(t, group.Warnings, "Allow eks:DescribeNodegroup")
	equal(t, []any{group.CannotGrow == nil, group.Template.Labels["tier"], group.Template.Labels["eks.amazonaws.com/nodegroup"]}, []any{true, "tag", "batch"})
}

func TestTheLastNodeGroupServesWhileEKSThrottles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := managedAccount(t)
		before := a.group("g")
		a.Throttle("DescribeNodegroup", 1)
		time.Sleep(time.Hour)
		equal(t, a.group("g"), before)
		equal(t, len(a.Requests("DescribeNodegroup")), 2)
	})
}
