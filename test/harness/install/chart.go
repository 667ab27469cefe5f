// Package install puts what is in deploy/ onto a test control plane, and runs its containers as local processes.
package install

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
)

// Values holds the chart's values that tests set.
type Values struct {
	Nodes                  []string          `json:"nodes,omitempty"`
	NodeGroupAutoDiscovery []string          `json:"nodeGroupAutoDiscovery,omitempty"`
	Env                    []corev1.EnvVar   `json:"env,omitempty"`
	ReadableSecrets        []string          `json:"readableSecrets,omitempty"`
	Manifests              map[string]string `json:"manifests,omitempty"`
	AllowOverride          []string          `json:"allowOverride,omitempty"`
	AllowURLs              []string          `json:"allowURLs,omitempty"`
	MaxHourlyCost          float64           `json:"maxHourlyCost,omitempty"`
	Overflow               []string          `json:"overflow,omitempty"`
	OverflowDelay          string            `json:"overflowDelay,omitempty"`
	MachineDeployments     struct {
		KubeconfigSecret string `json:"kubeconfigSecret,omitempty"`
	} `json:"machineDeployments"`
	Autoscaler struct {
		// Flags are Cluster Autoscaler's. An empty value removes one that the chart sets.
		Flags map[string]string `json:"flags,omitempty"`
	} `json:"autoscaler"`
}

// ClusterName is the clusterName of every release that [Chart] makes.
const ClusterName = "test"

// Chart applies the rendered chart. The release, and so its Deployment and ServiceAccount, take the namespace's name.
func Chart(tb testing.TB, cluster *controlplane.Cluster, namespace string, values Values) {
	tb.Helper()
	encoded, err := json.Marshal(values)
	if err != nil {
		tb.Fatal(err)
	}
	cmd := Template(tb, namespace, "--namespace", namespace, "--values", "-")
	cmd.Stdin = bytes.NewReader(encoded)
	cluster.Apply(tb, namespace, controlplane.Output(tb, cmd))
}

// Template renders the chart. It names the chart's oldest Kubernetes, since a Helm built from its module assumes a far older one.
func Template(tb testing.TB, release string, args ...string) *exec.Cmd {
	tb.Helper()
	return Helm(tb, "template", release, append(args, "--kube-version", "1.29.0")...)
}

// Helm returns a command on the chart, with the required values set. args may override them.
func Helm(tb testing.TB, verb, release string, args ...string) *exec.Cmd {
	tb.Helper()
	return exec.Command(controlplane.Tool(tb, "helm"), append([]string{
		verb, release, filepath.Join(modules.Root(), "deploy", "chart"),
		"--set", "clusterName=" + ClusterName, "--set", "image.repository=example.com/motley",
	}, args...)...)
}
