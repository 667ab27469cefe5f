package main

import (
	"context"
	"strings"

	"github.com/motley/motley/sdk"
)

const (
	awsScheme      = "aws://"
	hybridScheme   = "eks-hybrid://"
	instancePrefix = "i-"
)

func (*plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	id := node.ProviderID
	if path, ok := strings.CutPrefix(id, hybridScheme); ok && strings.Trim(path, "/") != "" {
		return sdk.Claim{Claimed: true, Reason: "EKS hybrid node"}
	}
	path, hasScheme := strings.CutPrefix(id, awsScheme)
	segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(segments) == 0 || !hasScheme && id != segments[0] {
		return sdk.Claim{}
	}
	last := segments[len(segments)-1]
	switch {
	case hasScheme && strings.Contains(path, "/sagemaker/"):
		return sdk.Claim{Claimed: true, Reason: "SageMaker HyperPod node"}
	case hasScheme && strings.HasPrefix(last, "fargate-"):
		return sdk.Claim{Claimed: true, Reason: "Fargate node"}
	case len(segments) <= 2 && isInstanceID(last):
		return claimInstance(last, node.Labels)
	}
	return sdk.Claim{}
}

func isInstanceID(text string) bool {
	digits, ok := strings.CutPrefix(text, instancePrefix)
	return ok && digits != "" && strings.Trim(digits, "0123456789abcdef") == ""
}

// otherOwners are the labels that mark an instance as run by something other than Cluster Autoscaler.
var otherOwners = []struct{ label, kind string }{
	{"node-role.kubernetes.io/control-plane", "EC2 instance of the control plane"},
	{"node-role.kubernetes.io/master", "EC2 instance of the control plane"},
	{"karpenter.sh/nodepool", "EC2 instance run by Karpenter"},
	{"karpenter.sh/provisioner-name", "EC2 instance run by Karpenter"},
}

func claimInstance(id string, labels map[string]string) sdk.Claim {
	for _, owner := range otherOwners {
		if _, ok := labels[owner.label]; ok {
			return sdk.Claim{Claimed: true, Instance: id, Reason: owner.kind, Pinned: true}
		}
	}
	return sdk.Claim{Claimed: true, Instance: id, Reason: "EC2 instance"}
}
