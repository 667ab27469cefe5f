//go:build e2e

package e2e

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/sim/azuresim"
)

const azureSet = "azure-workers"

type azure struct{ *azuresim.Cloud }

// addAzure adds an empty scale set whose Nodes are labelled cloud=azure.
func (w *world) addAzure() *azure {
	a := &azure{azuresim.New(time.Now)}
	a.AddSet(azuresim.Set{Name: azureSet, Tags: map[string]string{
		"cluster-autoscaler-name": install.ClusterName, "k8s.io_cluster-autoscaler_node-template_label_cloud": "azure",
	}})
	env := azuresim.Serve(w.t, a)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		w.setEnv(name, env[name])
	}
	w.values.Nodes = append(w.values.Nodes, "azure:0:5:"+azureSet)
	w.kubelets.watch(func() (running []machine) {
		a.Advance()
		for _, vm := range a.VMs(azureSet) {
			if vm.Power == "running" {
				running = append(running, machine{
					name: strings.ToLower(vm.ComputerName), providerID: vm.ProviderID(), cpu: "2", memory: "8Gi",
					labels: map[string]string{"cloud": "azure", corev1.LabelInstanceTypeStable: "Standard_D2s_v5", corev1.LabelTopologyRegion: azuresim.Region},
				})
			}
		}
		return running
	})
	return a
}

func (a *azure) count() int { return len(a.VMs(azureSet)) }

func (a *azure) setDown(down bool) {
	a.Behave(azuresim.Behavior{Intercept: func(w http.ResponseWriter, _ *http.Request) bool {
		if down {
			azuresim.Refuse(w, http.StatusServiceUnavailable, azuresim.Error{Code: "ServiceUnavailable", Message: "The service is unavailable."})
		}
		return down
	}})
}

func TestAScaleSetGrowsFromZeroAndShrinks(t *testing.T) {
	w := newWorld(t)
	cloud := w.addAzure()
	w.addForeignNodes()
	w.start()

	w.addPod("stays", selecting("cloud", "azure"))
	w.addPod("leaves", selecting("cloud", "azure"))
	kept, emptied := w.awaitRunning("stays"), w.awaitRunning("leaves")
	if cloud.count() != 2 {
		t.Errorf("two pods bought %d VMs", cloud.count())
	}
	w.deletePod("leaves")
	w.awaitGone(emptied)
	w.awaitLoops(3)
	if cloud.count() != 1 || cloud.Capacity(azureSet) != 1 || !w.hasNode(kept) || len(cloud.Victims()) > 0 {
		t.Errorf("the capacity is %d, with %+v and the victims %q", cloud.Capacity(azureSet), cloud.VMs(azureSet), cloud.Victims())
	}
	w.expectNoFailedCall()
}
