// Command machinedeployment is the Motley plugin for the MachineDeployments of Cluster API and KubeOne.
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
	// A MachineDeployment is scaled if any of these selects it.
	selectors []selector
	// pauses give the controllers time to act on the last change, so that deleting several nodes raises no error.
	pauses []time.Duration
}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{Name: "machinedeployment", Version: "0.1.0", GPULabel: "cluster-api/accelerator"}
}

// Claim goes by the annotation that machine controllers put on a Node, as a Machine may have no provider ID.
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
	}
	return sdk.Claim{}
}
