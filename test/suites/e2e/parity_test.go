//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/sim/hetznersim"
)

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// inTreeSettings is a deployment of the in-tree provider. Each pool has minimum 1.
type inTreeSettings struct {
	pools []string
	env   map[string]string
}

// furnish fills a project, and returns settings that between them use every variable and key.
func furnish(t *testing.T, cloud *hetznersim.Cloud) map[string]inTreeSettings {
	network := cloud.AddNetwork("net", "10.0.0.0/24", "10.0.1.0/24", "10.0.2.0/24")
	firewall, key := cloud.AddFirewall("wall"), cloud.AddSSHKey("key")
	cloud.AddPlacementGroup("spread")
	talos := map[string]string{"os": "talos", "cluster": "demo"}
	snapshot := cloud.AddImage(hetznersim.Image{Labels: talos})
	cloud.AddImage(hetznersim.Image{Labels: talos})
	cloud.AddImage(hetznersim.Image{Labels: talos, Architecture: "arm"})

	file := t.TempDir() + "/cluster-config"
	if err := os.WriteFile(file, fmt.Appendf(nil, `{"ImagesForArch": {"AMD64": "%d"}, "defaultSubnetIPRange": "10.0.1.0/24", "nodeConfigs": {
		"shared-subnet": {"cloudInit": "H4sIAAAAAAAAA8vKz8wDAF3u1q0EAAAA"},
		"own-subnet": {"cloudInit": "join", "subnetIPRange": "10.0.2.0/24"}}}`, snapshot), 0o600); err != nil {
		t.Fatal(err)
	}
	return map[string]inTreeSettings{
		"variable": {[]string{"1:3:CPX32:FSN1:Big", "1:3:cax11:nbg1:arm", "1:3:cx23:hel1:named"}, map[string]string{
			"HCLOUD_NETWORK": "net", "HCLOUD_FIREWALL": "wall", "HCLOUD_SSH_KEY": "key", "HCLOUD_PUBLIC_IPV4": "false",
			"HCLOUD_CLUSTER_CONFIG": encoded(`{"imagesForArch": {"amd64": "os=talos,cluster=demo", "arm64": "os=talos"}, "nodeConfigs": {
				"Big": {"cloudInit": "#cloud-config\r\n# ü <&>\n", "placementGroup": "spread", "serverLabels": {"team": "a", "hcloud/node-group": "x"}},
				"arm": {"cloudInit": "join", "labels": {"tier": "batch"}, "taints": [{"key": "k", "value": "", "effect": "NoSchedule"}]},
				"named": {"cloudInit": "join", "imagesForArch": {"amd64": "debian-12"}}}}`),
			"HCLOUD_CLUSTER_CONFIG_FILE": file + "-that-is-never-read",
		}},
		"file": {[]string{"1:3:cx23:fsn1:shared-subnet", "1:3:cx33:fsn1:own-subnet"}, map[string]string{
			"HCLOUD_NETWORK": fmt.Sprint(network), "HCLOUD_FIREWALL": fmt.Sprint(firewall), "HCLOUD_SSH_KEY": fmt.Sprint(key), "HCLOUD_PUBLIC_IPV6": "0",
			"HCLOUD_CLUSTER_CONFIG_FILE": file, "HCLOUD_CLOUD_INIT": "", "HCLOUD_IMAGE": "debian-12", "HCLOUD_SERVER_CREATION_TIMEOUT": "10",
		}},
		"legacy": {[]string{"1:3:cx23:fsn1:x86", "1:3:cax21:fsn1:arm"}, map[string]string{"HCLOUD_CLOUD_INIT": encoded(encoded("join"))}},
	}
}

// startInTree runs Cluster Autoscaler with its own Hetzner provider, and without Motley.
func (w *world) startInTree(settings inTreeSettings, flags ...string) {
	w.t.Helper()
	address := controlplane.FreeAddress(w.t)
	flags = append(flags, "--cloud-provider=hetzner", "--kubeconfig="+w.Kubeconfig, "--address="+address, "--leader-elect=false", "--scan-interval=1s")
	for _, pool := range settings.pools {
		flags = append(flags, "--nodes="+pool)
	}
	var env []string
	for name, value := range settings.env {
		env = append(env, name+"="+value)
	}
	w.autoscaler = w.runAutoscaler(address, flags, env)
}

// awaitServers returns the project's servers, by pool, once that many run.
func (w *world) awaitServers(cloud *hetznersim.Cloud, count int) (servers []hetznersim.Server) {
	w.t.Helper()
	w.await(fmt.Sprint(count, " servers run"), func() bool {
		servers = cloud.Servers()
		return len(servers) == count && !slices.ContainsFunc(servers, func(s hetznersim.Server) bool { return s.Status != "running" })
	})
	slices.SortFunc(servers, func(a, b hetznersim.Server) int { return strings.Compare(a.Pool(), b.Pool()) })
	return servers
}

func TestServersMatchTheInTreeProviders(t *testing.T) {
	for _, form := range []string{"variable", "file", "legacy"} {
		t.Run(form, func(t *testing.T) {
			w, cloud := newWorld(t), hetznersim.New(hetznersim.Options{Token: install.HetznerToken})
			api := httptest.NewServer(cloud)
			t.Cleanup(api.Close)
			settings := furnish(t, cloud)[form]
			settings.env["HCLOUD_ENDPOINT"], settings.env["HCLOUD_TOKEN"] = api.URL+"/v1", install.HetznerToken

			w.startInTree(settings, "--enforce-node-group-min-size")
			want := w.awaitServers(cloud, len(settings.pools))
			w.autoscaler.Kill()
			for _, server := range want {
				cloud.RemoveServer(server.ID)
			}
			w.Kubectl(t, "--namespace", namespace, "delete", "configmap", "cluster-autoscaler-status", "--ignore-not-found")

			w.values.Nodes = settings.pools
			for name, value := range settings.env {
				w.setEnv(name, value)
			}
			w.start()
			got := w.awaitServers(cloud, len(settings.pools))
			for _, server := range got {
				if !regexp.MustCompile(`(?i)^`+server.Pool()+`-[0-9a-f]+$`).MatchString(server.Name) || server.Labels["motley/cluster"] != install.ClusterName {
					t.Errorf("server %s has the labels %v", server.Name, server.Labels)
				}
				delete(server.Labels, "motley/cluster")
				delete(server.Labels, "motley/user-data")
			}
			if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(hetznersim.Server{}),
				cmpopts.IgnoreFields(hetznersim.Server{}, "ID", "Name", "Created"), cmpopts.IgnoreFields(hetznersim.Attachment{}, "IP")); diff != "" {
				t.Errorf("servers differ (-in-tree +Motley):\n%s", diff)
			}
		})
	}
}

func TestServersMoveFromTheInTreeProviderAndBack(t *testing.T) {
	w := newWorld(t)
	cloud := w.addHetzner(workers)
	settings := inTreeSettings{pools: w.values.Nodes, env: map[string]string{}}
	for _, variable := range w.values.Env {
		settings.env[variable.Name] = variable.Value
	}
	w.startInTree(settings)
	w.addPod("first")
	adopted := w.awaitRunning("first")
	w.autoscaler.Kill()
	w.Kubectl(t, "--namespace", namespace, "delete", "configmap", "cluster-autoscaler-status", "--ignore-not-found")

	w.start()
	if route := w.awaitRoute(adopted, "managed"); route.Group != "workers" {
		t.Errorf("the adopted node is in group %q", route.Group)
	}
	w.addPod("second")
	made := w.awaitRunning("second")
	w.deletePod("first")
	w.awaitGone(adopted)
	w.autoscaler.Kill()
	w.motley.Kill()

	w.deletePod("second")
	w.startInTree(settings, "--scale-down-unneeded-time=2s", "--scale-down-delay-after-add=0s", "--node-delete-delay-after-taint=1s")
	w.awaitGone(made)
	w.expectOrders(cloud, 2, 2)
}
