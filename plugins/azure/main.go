// Command azure is the Motley plugin for Azure. It claims Azure's nodes and, once it is given scale sets, scales them.
package main

import "github.com/motley/motley/sdk"

func init() { sdk.Register(&plugin{}) }

func main() {}

const gpuLabel = "kubernetes.azure.com/accelerator"

type plugin struct {
	subscription, resourceGroup, cluster string
	forceDelete                          bool

	named     []namedSet
	discovery discovery
	// warnings are about the settings.
	warnings []sdk.Problem
}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{
		Name: "azure", Version: "0.1.0", Prefixes: prefixes(), GPULabel: gpuLabel,
		// Changes to one scale set that overlap fail each other with 409.
		MaxParallelChanges: 1,
		Config:             sdk.SchemaOf(config{}),
		// A plugin without scale sets only claims, and needs no grant.
		Grants: []sdk.Grant{
			{Name: "read", Methods: []string{"GET"}, Optional: true, Description: "azure: {}, to list scale sets, their VMs and the VM sizes."},
			{Name: "scale", Methods: []string{"PATCH", "POST"}, Optional: true, Description: "azure: {}, to set a capacity and to delete a scale set's VMs."},
		},
	}
}
