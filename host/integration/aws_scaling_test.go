package integration

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/awssim"
	"github.com/motley/motley/test/sim/hetznersim"
)

const awsSoldOut = "We currently do not have sufficient m5.large capacity in the Availability Zone you requested."

// startAWS runs a host that discovers the group, under the name workers.
func startAWS(t *testing.T, group awssim.Group) (*hosttest.Host, awsRegion) {
	group.Name = "workers"
	group.Tags = map[string]string{"scaled": "", "k8s.io/cluster-autoscaler/node-template/taint/batch": "true:NoSchedule"}
	region := newAWSRegion(t, "eu-west-1", group)
	region.useStaticKeys(t)
	opts := awsOptions()
	opts.Server.Discovery = []string{"asg:tag=scaled"}
	return hosttest.Start(t, opts), region
}

func TestAWSOnlyGroupInstancesAreManaged(t *testing.T) {
	h, region := startAWS(t, awssim.Group{Max: 9, Desired: 6})
	in := region.Instances()
	hostname, _, _ := strings.Cut(in[5].PrivateDNSName, ".")
	managed := []autoscaler.Node{
		{Name: "zoned", ProviderID: in[0].ProviderID()},
		{Name: "empty-zone", ProviderID: "aws:////" + in[1].ID},
		{Name: "no-zone", ProviderID: "aws:///" + in[2].ID},
		{Name: "bare", ProviderID: in[3].ID},
	}
	pinned := []autoscaler.Node{
		{Name: "control-plane", ProviderID: in[4].ProviderID(), Labels: map[string]string{"node-role.kubernetes.io/control-plane": ""}},
		{Name: hostname, ProviderID: "k3s://" + hostname},
	}
	fixed := []autoscaler.Node{
		{Name: "hybrid", ProviderID: "eks-hybrid:///eu-west-1/demo/node-1"},
		{Name: "hyperpod", ProviderID: "aws:///euw1-az1/sagemaker/cluster/hyperpod-abc-" + in[0].ID},
		{Name: "fargate", ProviderID: "aws:///eu-west-1a/task/fargate-10.0.0.1"},
		{Name: "karpenter", ProviderID: "aws:///eu-west-1a/i-0fff", Labels: map[string]string{"karpenter.sh/nodepool": "default"}},
	}
	view := h.Loop(slices.Concat(managed, pinned, fixed)...)
	for _, node := range slices.Concat(managed, pinned) {
		isPinned := slices.ContainsFunc(pinned, func(n autoscaler.Node) bool { return n.Name == node.Name })
		if view.Nodes[node.Name].ID != "workers" || view.Pinned(node.Name) != isPinned || !slices.Contains(view.Groups["workers"].InstanceIDs(), node.ProviderID) {
			t.Errorf("%s is in %+v, which lists %q", node.Name, view.Nodes[node.Name], view.Groups["workers"].InstanceIDs())
		}
	}
	for _, node := range fixed {
		_, reported := h.Problem(node.Name)
		if route := h.Routes()[node.Name]; route.State != "fixed" || view.Nodes[node.Name].ID != "" || reported {
			t.Errorf("%s: %+v, reported: %t", node.Name, route, reported)
		}
	}
	for _, node := range slices.Concat(pinned, fixed) {
		if h.CA.Delete(t.Context(), "workers", node) == nil {
			t.Errorf("deleting %s was accepted", node.Name)
		}
	}
	must(t, h.CA.Delete(t.Context(), "workers", managed[3]))
	h.Settle()
	if got := region.Terminations(); !slices.Equal(got, []awssim.Termination{{ID: in[3].ID}}) || region.Desired("workers") != 5 {
		t.Errorf("terminations: %+v, desired: %d", got, region.Desired("workers"))
	}
}

func TestAWSGrowsFromZero(t *testing.T) {
	h, region := startAWS(t, awssim.Group{Max: 9, Overrides: []awssim.Override{{InstanceType: "m6g.large"}}})
	node := h.Loop().Groups["workers"].Template
	if node.Status.Allocatable.Cpu().Value() != 2 || node.Status.Allocatable.Memory().String() != "8Gi" || node.Labels[corev1.LabelArchStable] != "arm64" || len(node.Spec.Taints) != 1 {
		t.Errorf("template: %+v", node)
	}
	must(t, h.CA.Increase(t.Context(), "workers", 1))
	h.LoopUntil("the instance replacing its placeholder", 3, func(v autoscaler.View) bool {
		return slices.Equal(v.Groups["workers"].InstanceIDs(), []string{region.Instances()[0].ProviderID()})
	})
}

// failAWSScaleUp asks for more instances than AWS has, and deletes the failed placeholders as CA would.
func failAWSScaleUp(t *testing.T, h *hosttest.Host, region awsRegion, delta int) {
	t.Helper()
	region.UpdateGroup("workers", func(g *awssim.Group) { g.LaunchError = awsSoldOut })
	must(t, h.CA.Increase(t.Context(), "workers", delta))
	group := h.LoopUntil("failed placeholders", 2, func(v autoscaler.View) bool { return len(v.Groups["workers"].Failed()) >= delta }, region.nodes()...).Groups["workers"]
	if failure := group.Failed()[0].GetStatus().GetError(); !strings.Contains(failure.GetMessage(), awsSoldOut) || failure.GetClass() != 1 {
		t.Errorf("the placeholder's error is %v", failure)
	}
	must(t, h.CA.DeleteFailed(t.Context(), group))
}

func TestAWSCancellingDuringLaunchesCostsNoInstance(t *testing.T) {
	for name, protected := range map[string]bool{"protected": true, "unprotected": false} {
		t.Run(name, func(t *testing.T) {
			h, region := startAWS(t, awssim.Group{Max: 10, Desired: 6, ProtectNewInstances: protected})
			h.Loop(region.nodes()...)
			region.SetManual(true)
			must(t, h.CA.Increase(t.Context(), "workers", 4))
			h.Loop(region.nodes()...)
			region.Before("SetDesiredCapacity", func() { region.Launch("workers", 2) })
			must(t, h.CA.Decrease(t.Context(), "workers", 4))
			var view autoscaler.View
			for range 8 {
				view = h.Loop(region.nodes()...)
			}
			region.UpdateGroup("workers", func(g *awssim.Group) { g.LaunchError = awsSoldOut })
			region.Step()

			wantDesired, wantTarget := 10, 6
			if protected {
				wantDesired, wantTarget = 6, 8
			} else {
				h.WantProblem("workers", "scale-in protection")
			}
			if desired, target := region.Desired("workers"), view.Groups["workers"].Target; desired != wantDesired || target != wantTarget || region.Terminations() != nil {
				t.Errorf("desired %d, target %d, terminations %+v; want %d, %d and none", desired, target, region.Terminations(), wantDesired, wantTarget)
			}
		})
	}
}

func TestAWSRepeatedFailuresDoNotPileUpCapacity(t *testing.T) {
	h, region := startAWS(t, awssim.Group{Min: 3, Max: 20, Desired: 3, LaunchError: awsSoldOut})
	region.Launch("workers", 1)
	region.Step()
	h = h.Restart()
	must(t, h.CA.DeleteFailed(t.Context(), h.Loop(region.nodes()...).Groups["workers"]))
	for range 3 {
		failAWSScaleUp(t, h, region, 2)
		for range 3 {
			if group := h.Loop(region.nodes()...).Groups["workers"]; group.Target != 1 {
				t.Fatalf("the target is %d, with the instances %v", group.Target, group.Instances)
			}
		}
	}
	if desired := region.Desired("workers"); desired != 3 {
		t.Errorf("the desired capacity is %d, want 3", desired)
	}

	region.UpdateGroup("workers", func(g *awssim.Group) { g.LaunchError = "" })
	h.LoopUntil("the late instances being adopted", 8, func(v autoscaler.View) bool { return v.Groups["workers"].Target == 3 }, region.nodes()...)
}

func TestAWSALostReplyChangesNothingTwice(t *testing.T) {
	h, region := startAWS(t, awssim.Group{Max: 9, Desired: 3})
	nodes := region.nodes()
	h.Loop(nodes...)
	region.SetManual(true)
	region.LoseReply("TerminateInstanceInAutoScalingGroup")
	region.LoseReply("SetDesiredCapacity")
	must(t, h.CA.Delete(t.Context(), "workers", nodes[1]))
	for range 3 {
		h.Loop(nodes...)
	}
	must(t, h.CA.Increase(t.Context(), "workers", 2))
	for range 3 {
		h.Loop(nodes...)
	}
	if desired, target := region.Desired("workers"), h.Loop(nodes...).Groups["workers"].Target; desired != 4 || target != 4 || len(region.Terminations()) != 1 {
		t.Errorf("desired %d, target %d, terminations %+v; want 4, 4 and one", desired, target, region.Terminations())
	}
}

func TestAWSWeightedGroupIsFrozen(t *testing.T) {
	h, region := startAWS(t, awssim.Group{Max: 9, Desired: 2, CapacityType: "vcpu"})
	if group := h.Loop(region.nodes()...).Groups["workers"]; group.Min != 2 || group.Max != 2 {
		t.Errorf("bounds: %+v", group.Bounds)
	}
	h.WantProblem("workers is weighted")
}

func TestAWSBesideAHetznerPoolOfTheSameName(t *testing.T) {
	region := newAWSRegion(t, "eu-west-1", awssim.Group{Name: "workers", Max: 5, Desired: 1})
	region.useStaticKeys(t)
	region.SetDenied("DescribeInstanceTypes", true)
	h := newHetznerRig(t, hetznersim.Options{}, "0:2:cx23:fsn1:workers", "0:5:workers")
	h.options.Bundled = append(h.options.Bundled, "aws-passthrough")
	server, instance := hetznerRigNode(h.cloud.AddPoolServer("workers")), region.nodes()[0]
	h.start()

	view := h.Loop(server, instance)
	hetzner, aws := view.Nodes[server.Name].ID, view.Nodes[instance.Name].ID
	if len(view.Groups) != 2 || hetzner == aws {
		t.Fatalf("groups: %+v", view.Nodes)
	}
	h.WantProblem("Allow ec2:DescribeInstanceTypes")
	if h.CA.Delete(t.Context(), hetzner, instance) == nil || h.CA.Delete(t.Context(), aws, server) == nil {
		t.Error("a node was deleted through the other cloud's group")
	}
	must(t, h.CA.Increase(t.Context(), hetzner, 1), h.CA.Increase(t.Context(), aws, 2))
	h.Loop(server, instance)
	must(t, h.CA.Delete(t.Context(), hetzner, server), h.CA.Delete(t.Context(), aws, instance))
	h.Loop()
	if servers := h.cloud.Servers(); len(servers) != 1 || servers[0].Name == server.Name {
		t.Errorf("Hetzner has %+v", servers)
	}
	if nodes := region.nodes(); len(nodes) != 2 || nodes[0].Name == instance.Name {
		t.Errorf("AWS has %+v", nodes)
	}
}
