package install

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
)

// The tools that people deploy the in-tree Hetzner provider with. Each has a file in setups/, in the shape of what the tool writes.
const (
	HetznerK3s    = "hetzner-k3s"
	KubeHetzner   = "kube-hetzner"
	HcloudK8s     = "hcloud-k8s"
	OfficialChart = "official-chart"
)

// JoinToken is in the cloud-init of every pool of a SetUp.
const JoinToken = "the-clusters-join-token"

// SetUp is the input of one such tool.
type SetUp struct {
	Tool, Namespace, Endpoint string
	// Pools are min:max:type:location:name.
	Pools             []string
	Network, Firewall string
	// Flags are further ones for Cluster Autoscaler.
	Flags []string
}

// Deployment is the name of the tool's Deployment.
func (s SetUp) Deployment() string {
	if s.usesChart() {
		return "cluster-autoscaler-hetzner-cluster-autoscaler"
	}
	return "cluster-autoscaler"
}

// Container is the name of Cluster Autoscaler's container.
func (s SetUp) Container() string { return strings.TrimPrefix(s.Deployment(), "cluster-autoscaler-") }

func (s SetUp) usesChart() bool { return s.Tool == HcloudK8s || s.Tool == OfficialChart }

// ClusterConfig is the JSON of the in-tree provider.
func (s SetUp) ClusterConfig() string {
	var pools []string
	for _, pool := range s.Pools {
		pools = append(pools, fmt.Sprintf(`%q: {"cloudInit": "#cloud-config\nruncmd: [join %s]\n", "labels": {}, "taints": []}`, pool[strings.LastIndex(pool, ":")+1:], JoinToken))
	}
	return `{"imagesForArch": {"amd64": "ubuntu-24.04", "arm64": "ubuntu-24.04"}, "nodeConfigs": {` + strings.Join(pools, ", ") + `}}`
}

// Token is the project's.
func (SetUp) Token() string { return HetznerToken }

func setUpsDir() string { return filepath.Join(modules.Root(), "test", "harness", "install", "setups") }

func (s SetUp) render(tb testing.TB, file string) string {
	tb.Helper()
	parsed, err := template.New(file).Funcs(template.FuncMap{
		"base64": func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) },
		"json":   func(value any) (string, error) { encoded, err := json.Marshal(value); return string(encoded), err },
		"split":  strings.Split,
	}).ParseFiles(filepath.Join(setUpsDir(), file))
	var out strings.Builder
	if err == nil {
		err = parsed.Execute(&out, s)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return out.String()
}

// Run does what the tool does at each of its runs. values are further files of values, for those that use the chart.
func (s SetUp) Run(tb testing.TB, cluster *controlplane.Cluster, values ...string) {
	tb.Helper()
	objects := s.render(tb, "shared.yaml")
	if !s.usesChart() {
		objects += s.render(tb, s.Tool+".yaml")
	} else {
		args := []string{"template"}
		if s.Tool == OfficialChart {
			args = []string{"upgrade", "--install", "--kubeconfig", cluster.Kubeconfig}
		} else {
			objects += s.render(tb, "hcloud-k8s.yaml")
		}
		// OFFICIAL_CHART is for trying the real chart in place of the one here.
		chart := filepath.Join(setUpsDir(), "chart")
		if other := os.Getenv("OFFICIAL_CHART"); other != "" {
			chart = other
		}
		args = append(args, "cluster-autoscaler", chart, "--namespace", s.Namespace, "--values", "-")
		for _, file := range values {
			args = append(args, "--values", file)
		}
		helm := exec.Command(controlplane.Tool(tb, "helm"), args...)
		helm.Stdin = strings.NewReader(s.render(tb, s.Tool+".values.yaml"))
		if rendered := controlplane.Output(tb, helm); s.Tool == HcloudK8s {
			objects += rendered
		}
	}
	file := filepath.Join(tb.TempDir(), "objects.yaml")
	if err := os.WriteFile(file, []byte(objects), 0o600); err != nil {
		tb.Fatal(err)
	}
	cluster.Kubectl(tb, "--namespace", s.Namespace, "apply", "--server-side", "--force-conflicts", "--field-manager", s.Tool, "--filename", file)
}
