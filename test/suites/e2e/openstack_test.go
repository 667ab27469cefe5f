//go:build e2e

package e2e

import (
	"fmt"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/sim/openstacksim"
)

// openstack is a simulated project whose running servers join the cluster.
type openstack struct{ *openstacksim.Cloud }

// addOpenStack adds a project, and gives Motley the pool openstack/workers in it. Its Nodes have the label cloud=openstack.
func (w *world) addOpenStack() *openstack {
	w.t.Helper()
	o := &openstack{openstacksim.New(openstacksim.Options{Lag: 1})}
	server := httptest.NewServer(o)
	w.t.Cleanup(server.Close)

	w.setEnv("OS_AUTH_URL", server.URL+"/identity/v3")
	w.setEnv("OS_REGION_NAME", openstacksim.Region)
	for _, name := range []string{"OS_USERNAME", "OS_PASSWORD", "OS_PROJECT_NAME"} {
		w.setEnv(name, openstacksim.Demo)
	}
	w.values.Manifests["openstack"] = `
config:
  region: {$env: OS_REGION_NAME}
  pools:
    - {name: workers, maxSize: 5, flavor: small, image: debian, networks: [private], zone: nova, userData: "#cloud-config", labels: {cloud: openstack}}
http:
  - {name: compute, openstack: {service: compute}, methods: [GET, POST, DELETE]}
  - {name: image, openstack: {service: image}}
  - {name: network, openstack: {service: network}}
`
	w.kubelets.watch(o.machines)
	return o
}

func (o *openstack) count() int        { return len(o.Servers()) }
func (o *openstack) setDown(down bool) { o.SetDown(down) }

// machines labels the running servers as OpenStack's cloud controller and the pool's user data would.
func (o *openstack) machines() (running []machine) {
	for _, server := range o.Servers() {
		if server.Status != "ACTIVE" {
			continue
		}
		running = append(running, machine{
			name: server.Name, providerID: server.ProviderID(), cpu: fmt.Sprint(server.Flavor.VCPUs), memory: fmt.Sprint(server.Flavor.RAM, "Mi"),
			labels: map[string]string{
				"cloud":                        "openstack",
				corev1.LabelInstanceType:       server.Flavor.Name,
				corev1.LabelInstanceTypeStable: server.Flavor.Name,
				corev1.LabelTopologyRegion:     openstacksim.Region,
				corev1.LabelTopologyZone:       server.Zone,
			},
		})
	}
	return running
}

func TestOpenStackGrowsFromZeroAndShrinks(t *testing.T) {
	w := newWorld(t)
	o := w.addOpenStack()
	w.start()

	w.addPod("work", selecting("cloud", "openstack"))
	node := w.awaitRunning("work")
	w.deletePod("work")
	w.awaitGone(node)
	if creates := o.Count("POST /compute/v2.1/servers"); creates != 1 || o.count() != 0 {
		t.Errorf("Nova got %d creates and has %d servers, want 1 and 0", creates, o.count())
	}
}
