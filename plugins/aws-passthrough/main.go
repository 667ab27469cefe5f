// Command aws-passthrough is the Motley plugin for AWS. It claims AWS nodes and,
// once it is given groups, passes scaling through to EC2 Auto Scaling.
package main

import "github.com/motley/motley/sdk"

func init() { sdk.Register(&plugin{}) }

func main() {}

type plugin struct {
	named []namedGroup
	// tags select the discovered groups. Without any, none is discovered.
	tags []tag
}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{
		Name: "aws-passthrough", Version: "0.1.0", GPULabel: "k8s.amazonaws.com/accelerator",
		Prefixes: []string{awsScheme, hybridScheme, instancePrefix},
		Config:   sdk.SchemaOf(config{}),
		// A plugin without groups only claims, and needs no grant.
		Grants: []sdk.Grant{
			{Name: autoScaling.name, Methods: []string{"POST"}, Optional: true, Description: "aws: {service: autoscaling}. Every group needs it."},
			{Name: ec2.name, Methods: []string{"POST"}, Optional: true, Description: "aws: {service: ec2}, for templates and the names of instances."},
			{Name: eksGrant, Methods: []string{"GET"}, Optional: true, Description: "aws: {service: eks}, for the templates of managed node groups."},
		},
	}
}
