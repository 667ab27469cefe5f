//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/sim/proxmoxsim"
)

// proxmox is a simulated Proxmox VE cluster whose running machines join.
type proxmox struct{ *proxmoxsim.Cluster }

// addProxmox gives Motley the empty pool proxmox/workers, whose Nodes have the label cloud=proxmox.
func (w *world) addProxmox() *proxmox {
	return w.addProxmoxBehind(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) { cloud.ServeHTTP(w, r) })
}

func (w *world) addProxmoxBehind(gateway func(w http.ResponseWriter, r *http.Request, cloud http.Handler)) *proxmox {
	p := &proxmox{proxmoxsim.New(proxmoxsim.Options{})}
	p.AddHost("pve1", 32*proxmoxsim.GiB)
	p.AddHost("pve2", 32*proxmoxsim.GiB)
	p.AddTemplate(9000, "pve1", "ceph")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { gateway(w, r, p) }))
	w.t.Cleanup(server.Close)

	w.setEnv("PVE_TOKEN", proxmoxsim.Token)
	w.values.Manifests["proxmox"] = fmt.Sprintf(`
config:
  region: lab
  pools: [{name: workers, maxSize: 5, templates: [9000], hosts: [pve1, pve2], labels: {cloud: proxmox}}]
http:
  - name: api
    url: %s/api2/json
    methods: [GET, POST, PUT, DELETE]
    headers: {Authorization: {$env: PVE_TOKEN, $prefix: PVEAPIToken=}}
`, server.URL)
	w.kubelets.watch(p.machines)
	return p
}

func (p *proxmox) count() int { return len(p.VMs()) }

func (p *proxmox) machines() (running []machine) {
	for _, vm := range p.VMs() {
		if vm.Running {
			running = append(running, machine{
				name: vm.Config["name"], providerID: fmt.Sprint("proxmox://lab/", vm.ID),
				cpu: fmt.Sprint(vm.CPUs()), memory: fmt.Sprint(vm.MemoryMiB(), "Mi"),
				labels: map[string]string{"cloud": "proxmox", corev1.LabelTopologyRegion: "lab", corev1.LabelTopologyZone: vm.Host},
			})
		}
	}
	return running
}

func TestAProxmoxPoolGrowsFromZeroAndShrinks(t *testing.T) {
	w := newWorld(t)
	cloud := w.addProxmox()
	w.start()

	w.addPod("work", selecting("cloud", "proxmox"))
	node := w.awaitRunning("work")
	if machines := cloud.count(); machines != 1 {
		t.Errorf("one pod bought %d machines", machines)
	}
	w.deletePod("work")
	w.awaitGone(node)
	w.await("the machine is destroyed", func() bool { return cloud.count() == 0 })
	w.expectNoFailedCall()
}
