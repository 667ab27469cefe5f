//go:build e2e

package e2e

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/sim/hetznersim"
)

const poolLabel = "hcloud/node-group"

// hetzner is a simulated project whose running servers join the cluster.
type hetzner struct {
	*hetznersim.Cloud
	types map[string]*hcloud.ServerType
}

// addHetzner adds a project and gives Motley pools in it, each as min:max:type:location:name.
func (w *world) addHetzner(pools ...string) *hetzner {
	w.t.Helper()
	h := w.newHetzner(pools...)
	w.kubelets.watch(h.machines)
	return h
}

// newHetzner is addHetzner for a test that decides itself how servers join.
func (w *world) newHetzner(pools ...string) *hetzner {
	w.t.Helper()
	h := &hetzner{Cloud: hetznersim.New(hetznersim.Options{Token: install.HetznerToken}), types: map[string]*hcloud.ServerType{}}
	server := httptest.NewServer(h)
	w.t.Cleanup(server.Close)
	endpoint := server.URL + "/v1"

	client := hcloud.NewClient(hcloud.WithEndpoint(endpoint), hcloud.WithToken(install.HetznerToken))
	types, err := client.ServerType.All(w.t.Context())
	w.must(err)
	for _, serverType := range types {
		h.types[serverType.Name] = serverType
	}

	w.values.Nodes = append(w.values.Nodes, pools...)
	w.values.Env = append(w.values.Env, install.HetznerEnv(w.t, endpoint, pools...)...)
	return h
}

// machines labels the running servers as Hetzner's cloud controller and a pool's cloud-init would.
func (h *hetzner) machines() (running []machine) {
	for _, server := range h.Servers() {
		if server.Status != string(hcloud.ServerStatusRunning) {
			continue
		}
		serverType := h.types[server.Type]
		running = append(running, machine{
			name: server.Name, providerID: server.ProviderID(),
			cpu: fmt.Sprint(serverType.Cores), memory: fmt.Sprint(serverType.Memory, "Gi"),
			labels: map[string]string{
				poolLabel:                            server.Pool(),
				corev1.LabelArchStable:               strings.NewReplacer("x86", "amd64", "arm", "arm64").Replace(string(serverType.Architecture)),
				corev1.LabelInstanceType:             server.Type,
				corev1.LabelInstanceTypeStable:       server.Type,
				corev1.LabelTopologyRegion:           server.Location,
				corev1.LabelTopologyZone:             zones[server.Location],
				"csi.hetzner.cloud/location":         server.Location,
				"instance.hetzner.cloud/provided-by": "cloud",
			},
		})
	}
	return running
}

var zones = map[string]string{"fsn1": "fsn1-dc14", "nbg1": "nbg1-dc3", "hel1": "hel1-dc2"}

// pool returns the names of a pool's servers, sorted.
func (h *hetzner) pool(name string) (servers []string) {
	for _, server := range h.Servers() {
		if server.Pool() == name {
			servers = append(servers, server.Name)
		}
	}
	slices.Sort(servers)
	return servers
}

// expectOrders fails the test unless the project was asked for exactly this many creates and deletes.
func (w *world) expectOrders(h *hetzner, creates, deletes int) {
	w.t.Helper()
	if c, d := h.Count("POST /servers"), h.Count("DELETE /servers/{id}"); c != creates || d != deletes {
		w.t.Errorf("Hetzner got %d creates and %d deletes, want %d and %d", c, d, creates, deletes)
	}
}
