package install_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/hetznersim"
)

const workers = "0:10:cpx32:fsn1:workers"

// newCloud returns a simulated project, and the variables that run the pool workers in it.
func newCloud(t *testing.T) (*hetznersim.Cloud, []corev1.EnvVar) {
	t.Helper()
	cloud := hetznersim.New(hetznersim.Options{Token: install.HetznerToken})
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	return cloud, install.HetznerEnv(t, server.URL+"/v1", workers)
}

// expectScaleUp does Motley's main job: it grows the pool workers through Cluster Autoscaler's calls.
func expectScaleUp(t *testing.T, address string, cloud *hetznersim.Cloud) {
	t.Helper()
	client := autoscaler.Connect(t, address)
	_, err := client.Loop(t.Context())
	must(t, err)
	must(t, client.Increase(t.Context(), "workers", 1))
	eventually(t, "the pool lists its one new server", func() bool {
		view, err := client.Loop(t.Context())
		must(t, err)
		servers := cloud.Servers()
		return len(servers) == 1 && slices.Equal(view.Groups["workers"].InstanceIDs(), []string{servers[0].ProviderID()})
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

// providerAddress returns where the pod's Cluster Autoscaler would call. Of repeated flags the last counts.
func providerAddress(t *testing.T, pod *install.Pod) string {
	t.Helper()
	flags := map[string]string{}
	args, _ := pod.Container("cluster-autoscaler")
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		flags[name] = value
	}
	if flags["--cloud-provider"] != "externalgrpc" {
		t.Fatalf("Cluster Autoscaler runs with %q", args)
	}
	var config struct{ Address string }
	must(t, yaml.Unmarshal([]byte(read(t, flags["--cloud-config"])), &config))
	return config.Address
}

func TestMotleyRunsAsTheChartRunsIt(t *testing.T) {
	cluster := controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	cloud, env := newCloud(t)
	cluster.Kubectl(t, "-n", namespace, "create", "secret", "generic", "hcloud", "--from-literal=token="+install.HetznerToken)
	cluster.Kubectl(t, "-n", namespace, "annotate", "secret", "hcloud", "motley/plugins=hetzner", "motley/urls="+env[0].Value)
	// The operator's manifest takes the token from the API server, so that this needs every right of the Role.
	manifest := read(t, modules.Root(), "plugins/hetzner/plugin.yaml")
	install.Chart(t, cluster, namespace, install.Values{
		Nodes:           []string{workers},
		Env:             slices.DeleteFunc(env, func(v corev1.EnvVar) bool { return v.Name == "HCLOUD_TOKEN" }),
		ReadableSecrets: []string{"hcloud"},
		Manifests:       map[string]string{"hetzner": strings.Replace(manifest, "$env: HCLOUD_TOKEN", "$secret: hcloud/token", 1)},
	})

	pod := install.NewPod(t, cluster, namespace, namespace)
	sidecar := pod.ContainerSpec("motley")
	started, alive, ready := pod.Probe(sidecar.StartupProbe), pod.Probe(sidecar.LivenessProbe), pod.Probe(sidecar.ReadinessProbe)
	// The first listing waits until the probes have been tried, so Motley cannot be ready by then.
	whileStarting := make(chan string, 1)
	cloud.Inject(hetznersim.Fault{Times: 1, Before: func() {
		whileStarting <- fmt.Sprint("started ", started(), ", alive ", alive(), ", ready ", ready())
	}})
	motley := pod.StartMotley()
	expectScaleUp(t, providerAddress(t, pod), cloud)
	if got, want := <-whileStarting, "started false, alive true, ready false"; got != want || !started() || !ready() {
		t.Errorf("while starting the probes said %q, want %q; now started %t, ready %t", got, want, started(), ready())
	}

	cluster.Apply(t, namespace, `{apiVersion: v1, kind: ConfigMap, metadata: {name: acme, labels: {motley/plugin: acme}}, data: {acme.wasm: "no module"}}`)
	eventually(t, "an Event and the published status name the broken plugin", func() bool {
		return strings.Contains(cluster.Kubectl(t, "-n", namespace, "get", "events", "--field-selector=involvedObject.name=acme"), "Warning") &&
			strings.Contains(cluster.Kubectl(t, "-n", namespace, "get", "configmap", "motley-status", "-o=yaml"), "acme")
	})
	if strings.Contains(motley.Log(), "forbidden") {
		t.Error("RBAC refused Motley something")
	}

	metrics, err := motley.Get("/metrics")
	must(t, err)
	for _, name := range regexp.MustCompile(`[ (]motley_\w+`).FindAllString(read(t, modules.Root(), "deploy/chart/alerts.yaml"), -1) {
		if !strings.Contains(string(metrics), "# TYPE "+name[1:]+" ") && !strings.Contains(name, "_tls_") {
			t.Errorf("an alert rests on%s, which Motley does not serve", name)
		}
	}
}

func TestPatchAddsMotleyToAnExistingDeployment(t *testing.T) {
	const namespace, deployment = "kube-system", "cluster-autoscaler"
	cluster := controlplane.Shared(t)
	cloud, env := newCloud(t)
	cluster.Apply(t, namespace, read(t, "testdata/autoscaler.yaml"))
	cluster.Kubectl(t, "-n", namespace, "create", "secret", "generic", "hcloud",
		"--from-literal=token="+install.HetznerToken, "--from-literal=clusterConfig="+env[2].Value)

	patch := filepath.Join(modules.Root(), "deploy", "patch")
	cluster.Kubectl(t, "apply", "-f", filepath.Join(patch, "resources.yaml"))
	cluster.Kubectl(t, "-n", namespace, "patch", "deployment", deployment, "--patch-file", filepath.Join(patch, "deployment.yaml"))
	cluster.Kubectl(t, "-n", namespace, "patch", "deployment", deployment, "--patch",
		`spec: {template: {spec: {initContainers: [{name: motley, env: [{name: HCLOUD_ENDPOINT, value: "`+env[0].Value+`"}]}]}}}`)

	pod := install.NewPod(t, cluster, namespace, deployment)
	if kept := pod.ContainerSpec("cluster-autoscaler"); len(pod.Spec.Containers) != 1 || len(kept.VolumeMounts) != 2 || len(kept.Command) == 0 {
		t.Errorf("the patch lost part of the Deployment: %+v", pod.Spec.Containers)
	}
	if path := pod.ContainerSpec("motley").StartupProbe.HTTPGet.Path; path != "/readyz" {
		t.Errorf("Cluster Autoscaler starts once %s answers", path)
	}
	if got := ignoredLabels(strings.Join(pod.ContainerSpec("cluster-autoscaler").Args, "\n")); got != awsLabels {
		t.Errorf("balancing ignores %s, want %s", got, awsLabels)
	}
	pod.StartMotley("--cache-dir=" + modules.CacheDir())
	expectScaleUp(t, providerAddress(t, pod), cloud)
	eventually(t, "status is published", func() bool {
		return strings.Contains(cluster.Kubectl(t, "-n", namespace, "get", "configmap", "motley-status", "-o=yaml"), "workers")
	})
	eventually(t, "the ledger has the order", func() bool {
		return strings.Contains(cluster.Kubectl(t, "-n", namespace, "get", "configmap", "motley-state", "-o=yaml"), "workers-")
	})
}
