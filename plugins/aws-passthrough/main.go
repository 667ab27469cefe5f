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
	return sdk.Info{Name: "aws-passthrough", Version: "0.1.0", GPULabel: "k8s.amazonaws.com/accelerator", Prefixes: []string{awsScheme, hybridScheme, instancePrefix}}
}
