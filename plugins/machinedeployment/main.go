// Command machinedeployment is the Motley plugin for the MachineDeployments, MachineSets and MachinePools of Cluster API and KubeOne.
package main

import (
	"context"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
)

const (
	clusterAPIGroup = "cluster.x-k8s.io"
	kubeOneGroup    = "cluster.k8s.io"

	kubeOneOwnerLabel = "machine-controller/owned-by"
)

func init() {
	sdk.Register(&plugin{pauses: []time.Duration{200 * time.Millisecond, 600 * time.Millisecond}})
}

func main() {}

type plugin struct {
	apiGroups []string
	// version is empty for the one that the API server prefers.
	version     string
	defaultArch string
	// A group is scaled if any of these selects it.
	selectors []selector
	// pauses give the controllers time to act on the last change, so that deleting several nodes raises no error.
	pauses []time.Duration
}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{
		Name: "machinedeployment", Version: "0.1.0", GPULabel: "cluster-api/accelerator",
		Config: sdk.SchemaOf(config{}),
		Grants: []sdk.Grant{
			{Name: "read", Methods: []string{"GET"}, Optional: true, Description: "A kubernetes grant for API groups, Machines, their owners and machine templates. Every group needs it."},
			{Name: "write", Methods: []string{"PATCH", "PUT"}, Optional: true, Description: "A kubernetes grant for Machines and the scale subresources. PUT serves roles without patch."},
		},
	}
}

// Claim goes by what machine controllers put on a Node, as a Machine may have no provider ID.
func (p *plugin) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	for _, group := range p.apiGroups {
		namespace, name, qualified := strings.Cut(node.Annotations[group+"/machine"], "/")
		if !qualified {
			namespace, name = node.Annotations[group+"/cluster-namespace"], namespace
		}
		if namespace != "" && name != "" {
			id := namespace + "/" + name
			return sdk.Claim{Claimed: true, Instance: id, Reason: "Machine " + id}
		}
		// The annotation comes only once the Node is Ready, which it may never be.
		if uid := node.Labels[kubeOneOwnerLabel]; uid != "" && group == kubeOneGroup {
			return sdk.Claim{Claimed: true, Instance: uid, Reason: "the Machine with the UID " + uid}
		}
		// On AWS only the plugin for Auto Scaling groups can delete such a node, so it is left to that one.
		if node.Annotations[group+"/owner-kind"] == poolKind && !strings.HasPrefix(node.ProviderID, "aws://") {
			return sdk.Claim{Claimed: true, Reason: "an instance of MachinePool " + namespace + "/" + node.Annotations[group+"/owner-name"]}
		}
	}
	return sdk.Claim{}
}
