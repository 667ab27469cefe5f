//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/sim/machines"
)

// fleet is the namespace of the management cluster that holds the world's Cluster.
const fleet = "fleet"

// management is a second control plane, in which Cluster API's real core controllers run the world's cluster.
// Only the infrastructure provider is simulated. No webhook is registered, so objects spell out their defaults.
type management struct {
	*controlplane.Cluster
	t        testing.TB
	provider *machines.Provider
}

// clusterAPIFolder skips the test unless `make e2e` was given the real controllers.
func clusterAPIFolder(t testing.TB) string {
	t.Helper()
	folder := os.Getenv("CLUSTER_API")
	if folder == "" {
		t.Skip("this needs Cluster API: set CLUSTER_API to a folder with its core controller manager as manager, and its CRDs in crds/")
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		t.Fatal(err)
	}
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); !ok || !network.IP.IsLoopback() {
			t.Fatalf("Cluster API's webhook server would listen on %s; `make e2e` runs this test with loopback only", address)
		}
	}
	return folder
}

// addManagementCluster gives Motley its kubeconfig through the chart, with the role of the in-tree provider.
func (w *world) addManagementCluster(folder string) *management {
	w.t.Helper()
	m := &management{Cluster: controlplane.Start(w.t), t: w.t}
	m.Kubectl(w.t, "create", "namespace", fleet)
	m.Kubectl(w.t, "create", "--filename", filepath.Join(folder, "crds"))
	m.provider = machines.StartProvider(w.t, m.Cluster, fleet)
	m.Apply(w.t, fleet, machines.InTreeRole+`---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: workload}, spec: {controlPlaneEndpoint: {host: 127.0.0.1, port: 6443}}}`)
	w.addKubeconfigSecret(m.Cluster, fleet, "workload-kubeconfig", w.Kubeconfig)
	w.addKubeconfigSecret(w.Cluster, namespace, "management", m.ServiceAccountKubeconfig(w.t, fleet, "autoscaler"))
	w.values.MachineDeployments.KubeconfigSecret = "management"
	w.values.NodeGroupAutoDiscovery = []string{"clusterapi:namespace=" + fleet + ",clusterName=workload"}

	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	w.must(err)
	certs := w.t.TempDir()
	w.must(os.WriteFile(filepath.Join(certs, "tls.crt"), certificate, 0o600))
	w.must(os.WriteFile(filepath.Join(certs, "tls.key"), key, 0o600))
	_, port, _ := strings.Cut(controlplane.FreeAddress(w.t), ":")
	controlplane.StartProcess(w.t, exec.Command(filepath.Join(folder, "manager"), "--kubeconfig="+m.Kubeconfig,
		"--webhook-cert-dir="+certs, "--webhook-port="+port, "--health-addr=0", "--diagnostics-address=0"))

	w.kubelets.watch(func() (running []machine) {
		for _, in := range m.provider.Instances() {
			running = append(running, machine{name: in.Name, providerID: in.ProviderID, cpu: "2", memory: "4Gi", labels: map[string]string{"group": in.Group}})
		}
		return running
	})
	return m
}

func (w *world) addKubeconfigSecret(cluster *controlplane.Cluster, namespace, name, path string) {
	w.t.Helper()
	kubeconfig, err := os.ReadFile(path)
	w.must(err)
	_, err = cluster.Client.CoreV1().Secrets(namespace).Create(w.t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"cluster.x-k8s.io/cluster-name": "workload"}},
		Data:       map[string][]byte{"value": kubeconfig},
	}, metav1.CreateOptions{})
	w.must(err)
}

// addGroup adds an empty group, whose capacity only its infrastructure template tells.
func (m *management) addGroup(kind, name string) {
	m.t.Helper()
	infrastructure, spec := "SimulatedMachineTemplate", "selector: {matchLabels: {group: "+name+"}}"
	switch kind {
	case "MachineDeployment":
		spec += "\n  rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}"
	case "MachinePool":
		infrastructure, spec = "SimulatedMachinePool", ""
	}
	m.Apply(m.t, fleet, fmt.Sprintf(`
apiVersion: %[1]s
kind: %[2]s
metadata: {name: %[6]s}
spec: {template: {spec: {size: small}}}
status: {capacity: {cpu: "2", memory: 4Gi}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: %[3]s
metadata:
  name: %[6]s
  labels: {cluster.x-k8s.io/cluster-name: workload}
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "5"
    capacity.cluster-autoscaler.kubernetes.io/labels: group=%[6]s
spec:
  clusterName: workload
  replicas: 0
  %[4]s
  template:
    metadata:
      labels: {group: %[6]s, cluster.x-k8s.io/cluster-name: workload}
    spec:
      clusterName: workload
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiGroup: %[5]s, kind: %[2]s, name: %[6]s}
`, machines.Infrastructure, infrastructure, kind, spec, machines.Infrastructure.Group, name))
}

// state returns a group's replicas, and the sorted names of its Machines.
func (m *management) state(kind, name string) (replicas int, names []string) {
	m.t.Helper()
	var group struct{ Spec struct{ Replicas int } }
	var list metav1.PartialObjectMetadataList
	m.get(strings.ToLower(kind)+"s/"+name, &group)
	m.get("machines", &list)
	for _, machine := range list.Items {
		if machine.Labels["group"] == name {
			names = append(names, machine.Name)
		}
	}
	return group.Spec.Replicas, names
}

func (m *management) get(path string, into any) {
	m.t.Helper()
	body, err := m.Client.Discovery().RESTClient().Get().AbsPath("/apis", machines.ClusterAPI.String(), "namespaces", fleet, path).DoRaw(m.t.Context())
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		m.t.Fatal(err)
	}
}
