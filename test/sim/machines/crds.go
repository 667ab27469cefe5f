// Package machines stands in for Cluster API and KubeOne's machine-controller on a real API server:
// small CRDs with their names, and a controller that makes and deletes Machines by their rules.
package machines

import (
	"fmt"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
)

// API is a group and version of the machine resources.
type API struct{ Group, Version string }

// The APIs that Install serves.
var (
	ClusterAPI    = API{"cluster.x-k8s.io", "v1beta2"}
	OldClusterAPI = API{"cluster.x-k8s.io", "v1beta1"}
	KubeOne       = API{"cluster.k8s.io", "v1alpha1"}
	// Infrastructure has the kind SimulatedMachineTemplate.
	Infrastructure = API{"infrastructure.cluster.x-k8s.io", "v1beta1"}
	// OtherInfrastructure has it too, as providers with an API group of their own do.
	OtherInfrastructure = API{"vmware.infrastructure.cluster.x-k8s.io", "v1beta1"}
)

// The kinds of the simulated infrastructure provider.
const (
	templateKind     = "SimulatedMachineTemplate"
	infraMachineKind = "SimulatedMachine"
	infraPoolKind    = "SimulatedMachinePool"
)

func (a API) String() string { return a.Group + "/" + a.Version }

// Install adds the CRDs of every API, and waits until they are served.
func Install(tb testing.TB, cluster *controlplane.Cluster) {
	tb.Helper()
	crds := []string{
		crd(templateKind, Infrastructure), crd(templateKind, OtherInfrastructure), crd("MachinePool", ClusterAPI, OldClusterAPI),
	}
	for _, kind := range []string{"MachineDeployment", "MachineSet", "Machine"} {
		crds = append(crds, crd(kind, ClusterAPI, OldClusterAPI), crd(kind, KubeOne))
	}
	apply(tb, cluster, crds...)
}

func apply(tb testing.TB, cluster *controlplane.Cluster, crds ...string) {
	tb.Helper()
	cluster.Apply(tb, "default", strings.Join(crds, "\n---\n"))
	cluster.Kubectl(tb, "wait", "--for=condition=Established", "customresourcedefinitions", "--all")
}

func crd(kind string, apis ...API) string {
	subresources := "{}"
	if kind == "MachineDeployment" || kind == "MachineSet" || kind == "MachinePool" {
		subresources = "{status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}"
	}
	text := fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[1]s.%[2]s
  annotations: {api-approved.kubernetes.io: "unapproved, for tests"}
  labels: {cluster.x-k8s.io/v1beta2: %[4]s} # Cluster API finds a provider's version by this.
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]s}
  versions:`, plural(kind), apis[0].Group, kind, apis[0].Version)
	for i, api := range apis {
		text += fmt.Sprintf(`
    - name: %s
      served: true
      storage: %t
      subresources: %s
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`, api.Version, i == 0, subresources)
	}
	return text
}

func plural(kind string) string { return strings.ToLower(kind) + "s" }

// InTreeRole makes the ServiceAccount autoscaler, with the verbs that users give the in-tree provider: update, and no patch.
const InTreeRole = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: autoscaler}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: autoscaler}
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinedeployments/scale, machinesets, machinesets/scale, machinepools, machinepools/scale, machines]
    verbs: [get, list, update, watch]
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: autoscaler}
subjects: [{kind: ServiceAccount, name: autoscaler}]
`
