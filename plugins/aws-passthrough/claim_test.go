package main

import (
	"testing"

	"github.com/motley/motley/sdk"
)

func TestClaimKnowsEverySpelling(t *testing.T) {
	instance := sdk.Claim{Claimed: true, Instance: "i-0abc", Reason: "EC2 instance"}
	for id, want := range map[string]sdk.Claim{
		"aws:///eu-west-1a/i-0abc": instance,
		"aws://eu-west-1a/i-0abc":  instance,
		"aws:////i-0abc":           instance,
		"aws:///i-0abc":            instance,
		"i-0abc":                   instance,
		"aws:///eu-west-1a/1a2b/fargate-ip-10-0-0-1.eu-west-1.compute.internal": {Claimed: true, Reason: "Fargate node"},
		"aws:///eu-west-1a/1a2b/fargate-10.0.0.1":                               {Claimed: true, Reason: "Fargate node"},
		"aws:///euw1-az1/sagemaker/cluster/hyperpod-abc123-i-0abc":              {Claimed: true, Reason: "SageMaker HyperPod node"},
		"aws:///euw1-az1/sagemaker/cluster/i-0abc":                              {Claimed: true, Reason: "SageMaker HyperPod node"},
		"eks-hybrid:///eu-west-1/demo/node-1":                                   {Claimed: true, Reason: "EKS hybrid node"},

		"": {}, "aws://": {}, "aws:///": {}, "eks-hybrid://": {}, "i-": {}, "i-am-a-laptop": {}, "i-0abc/i-0def": {},
		"aws:///a/b/i-0abc": {}, "aws:///eu-west-1a/i-placeholder-workers-3": {},
	} {
		if got := new(plugin).Claim(t.Context(), sdk.Node{ProviderID: id}); got != want {
			t.Errorf("%q: got %+v, want %+v", id, got, want)
		}
	}
}

func TestClaimNamesOtherOwners(t *testing.T) {
	for label, reason := range map[string]string{
		"karpenter.sh/nodepool":                 "EC2 instance run by Karpenter",
		"node-role.kubernetes.io/control-plane": "EC2 instance of the control plane",
	} {
		got := new(plugin).Claim(t.Context(), sdk.Node{ProviderID: "aws:///eu-west-1a/i-0abc", Labels: map[string]string{label: ""}})
		if want := (sdk.Claim{Claimed: true, Instance: "i-0abc", Reason: reason, Pinned: true}); got != want {
			t.Errorf("%s: got %+v, want %+v", label, got, want)
		}
	}
}
