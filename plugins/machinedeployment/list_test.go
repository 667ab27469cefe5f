//go:build !wasip1

package main

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/machines"
)

func TestClaimsMatchTheListing(t *testing.T) {
	forEachAPI(t, func(f *fixture) {
		f.Add("pool", 1, 1, 9)
		f.grow(machines.Hang, 1)
		f.grow(machines.Fail, 1)
		group, joined := f.pool(), f.Machines()[0]
		f.expect([]any{group.Name, group.MinSize, group.MaxSize, *group.Size}, []any{f.poolName(), 1, 9, 3})

		running := sdk.Instance{ID: f.namespace + "/pool-001", ProviderID: joined.ProviderID, Name: "pool-001", State: sdk.Running, Adopted: true}
		creating := sdk.Instance{ID: f.namespace + "/pool-002", Name: "pool-002", State: sdk.Creating}
		if f.api == machines.KubeOne {
			running.ProviderID, running.Alias = "", joined.NodeLabels[kubeOneOwnerLabel]
			creating.Alias = f.Machines()[1].NodeLabels[kubeOneOwnerLabel]
		}
		f.expect(group.Instances[:2], []sdk.Instance{running, creating})
		f.expectText(group.Instances[2].Error, machines.FailureMessage)

		f.expect(f.plugin.Claim(f.t.Context(), sdk.Node{ProviderID: joined.ProviderID, Annotations: joined.NodeAnnotations}).Instance, running.ID)
		f.expect(f.plugin.Claim(f.t.Context(), sdk.Node{ProviderID: joined.ProviderID}), sdk.Claim{})
	})
}

func TestAJoinedMachineGetsNoCreateError(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.Add("pool", 1, 0, 9)
	f.Patch("Machine", "pool-001", `{"status": {"deprecated": {"v1beta1": {"failureReason": "UpdateError", "failureMessage": "disk lost"}}}}`)
	group := f.pool()
	f.expect([]any{group.Instances[0].State, group.Instances[0].Error == nil}, []any{sdk.Running, true})
	f.expectText(group.Warnings, "UpdateError: disk lost")
}

func TestDiscovery(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	for _, name := range []string{"a", "b", "c"} {
		f.Add(name, 1, 0, 9)
	}
	f.Add("unscaled", 1, 0, 0)
	machines.New(t, f.cluster, machines.KubeOne, f.namespace).Add("kubeone", 1, 0, 9)
	machines.New(t, f.cluster, machines.ClusterAPI, f.cluster.Namespace(t)).Add("elsewhere", 1, 0, 9)
	f.Patch("MachineDeployment", "a", `{"spec": {"clusterName": "one"}, "metadata": {"labels": {"tier": "web"}}}`)
	f.Patch("MachineDeployment", "b", `{"metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "one"}}}`)
	f.Patch("MachineDeployment", "c", `{"spec": {"clusterName": "two"}, "metadata": {"labels": {"tier": "web"}}}`)
	// Pages of one show that every page is read.
	f.intercept = func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=200", "limit=1", 1)
		server.ServeHTTP(w, r)
	}
	for want, specs := range map[string][]string{
		"a b c kubeone": {""},
		"a b":           {" ClusterName = one\n"},
		"a":             {"clusterName=one,tier=web"},
		"a b c":         {"clusterName=one", "tier=web"},
	} {
		f.discover(specs...)
		var names []string
		for _, group := range f.list().Groups {
			names = append(names, strings.TrimPrefix(group.Name, "MachineDeployment/"+f.namespace+"/"))
		}
		f.expect(strings.Join(names, " "), want)
	}
	f.discover("")
	f.expectText(f.list().Fixed, "unscaled has no maximum size")
	f.discover("tier=none")
	f.expectText(f.list().Warnings, "is both selected")
}

func TestBadSettingsAreNamed(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	for config, place := range map[string]string{
		`{"pools": []}`:                                  "pools",
		`{"discovery": ["clusterapi:tier"]}`:             "clusterapi:tier",
		`{"discovery": ["clusterapi:namespace=a/../b"]}`: "a/../b",
		`{"discovery": ["clusterapi:clusterName="]}`:     "clusterapi:clusterName=",
		`{"group": "cluster.k8s.io/v1alpha1"}`:           "CAPI_GROUP",
	} {
		f.expectText(f.plugin.Configure(t.Context(), settings("%s", config)), place)
	}
	for config, cause := range map[string]string{
		`{"group": "absent.example.com"}`:                 "does not serve absent.example.com",
		`{"group": " Cluster.k8s.io\n", "version": "v9"}`: "CAPI_VERSION",
	} {
		f.expect(f.plugin.Configure(t.Context(), settings("%s", config)), nil)
		_, err := f.plugin.List(f.context())
		f.expectText(err, cause)
		f.expect(sdk.KindOf(f.delete("any")), sdk.Misconfigured)
	}
}

func TestBadBoundsFreezeOneGroup(t *testing.T) {
	f := newFixture(t, machines.KubeOne)
	f.Add("pool", 1, 5, 2)
	f.Add("text", 1, 0, 2)
	f.Add("valid", 1, 0, 2)
	f.annotate("MachineDeployment", "text", "cluster.k8s.io/cluster-api-autoscaler-node-group-max-size", "many")
	groups := f.list().Groups
	f.expectText(groups[0].Frozen, "not a range")
	f.expectText(groups[1].Frozen, "many")
	f.expect(groups[2].Frozen == nil, true)
}

func TestTemplateFromAnnotations(t *testing.T) {
	f := newFixture(t, machines.KubeOne)
	f.Add("pool", 0, 0, 9)
	f.expectText(f.pool().CannotGrow, capacityPrefix+"cpu")

	f.Patch("MachineDeployment", "pool", `{"spec": {"template": {"spec": {"metadata": {"labels": {"tier": "web", "zone": "a"}},
		"taints": [{"key": "gpu", "value": "old", "effect": "NoSchedule"}, {"key": "kept", "effect": "NoExecute"}]}}}}`)
	f.annotate("MachineDeployment", "pool",
		capacityPrefix+"cpu", "4", capacityPrefix+"memory", " 8Gi\n", capacityPrefix+"ephemeral-disk", "80Gi", capacityPrefix+"maxPods", "60",
		capacityPrefix+"gpu-type", "nvidia.com/gpu", capacityPrefix+"gpu-count", "2",
		capacityPrefix+"labels", "tier=batch, bare=,broken", capacityPrefix+"taints", "gpu=new:NoSchedule, wrong",
		"cluster.k8s.io/autoscaling-options-scaledownunreadytime", "5m", "cluster.k8s.io/autoscaling-options-scaledownunneededtime", "soon")
	group := f.pool()
	f.expect(group.Template, &sdk.Template{
		Capacity: map[string]string{"cpu": "4", "memory": "8Gi", "ephemeral-storage": "80Gi", "pods": "60", "nvidia.com/gpu": "2"},
		Labels:   map[string]string{"tier": "batch", "zone": "a", "bare": ""},
		Taints:   []sdk.Taint{{Key: "gpu", Value: "new", Effect: "NoSchedule"}, {Key: "kept", Effect: "NoExecute"}},
	})
	f.expect([]any{group.Options, group.CannotGrow == nil}, []any{&sdk.Options{ScaleDownUnreadyTime: "5m"}, true})
	for _, fault := range []string{"broken", "wrong", "soon"} {
		f.expectText(group.Warnings, fault)
	}
}

func TestABadAnnotationCostsOnlyItself(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.Add("pool", 1, 0, 9)
	f.annotate("MachineDeployment", "pool", capacityPrefix+"cpu", "2", capacityPrefix+"memory", "4GB")
	group := f.pool()
	f.expect([]bool{group.Template.Partial && group.Template.Capacity["cpu"] == "2", group.Frozen == nil, group.CannotGrow == nil}, []bool{true, true, true})
	f.expectText(group.Warnings, capacityPrefix+`memory is ignored: \"4GB\"`)

	bad := []string{
		capacityPrefix + "ephemeral-disk", "-1", capacityPrefix + "maxPods", "many", capacityPrefix + "gpu-type", "a b",
		capacityPrefix + "labels", "good=yes,tier=night:NoSchedule", capacityPrefix + "taints", "a b:NoSchedule",
		capacityPrefix + "dra-driver", "gpu.example.com", "cluster.x-k8s.io/autoscaling-options-ScaleDownUnneededTime", "5",
	}
	f.annotate("MachineDeployment", "pool", append(bad, capacityPrefix+"memory", "4G", capacityPrefix+"gpu-count", "1")...)
	group = f.pool()
	f.expect(group.Template, &sdk.Template{Capacity: map[string]string{"cpu": "2", "memory": "4G"}, Labels: map[string]string{"good": "yes"}})
	for pair := range slices.Chunk(bad, 2) {
		f.expectText(group.Warnings, pair[0]+" is ignored")
	}
}

func TestTemplateFromTheInfrastructureProvider(t *testing.T) {
	for ref, provider := range map[string]machines.API{
		fmt.Sprintf(`"apiGroup": %q`, machines.OtherInfrastructure.Group): machines.OtherInfrastructure,
		fmt.Sprintf(`"apiVersion": %q`, machines.Infrastructure):          machines.Infrastructure,
	} {
		f := newFixture(t, machines.ClusterAPI)
		f.Add("pool", 0, 0, 9)
		f.Patch("MachineDeployment", "pool", `{"spec": {"template": {"metadata": {"labels": {"node.cluster.x-k8s.io/tier": "web", "private": "x"}},
			"spec": {"infrastructureRef": {"kind": "SimulatedMachineTemplate", "name": "arm", `+ref+`}}}}}`)
		f.expectText(f.pool().CannotGrow, "simulatedmachinetemplates/arm")

		f.cluster.Apply(t, f.namespace, `{"apiVersion": "`+provider.String()+`", "kind": "SimulatedMachineTemplate", "metadata": {"name": "arm"},
			"status": {"capacity": {"cpu": 2, "memory": "4Gi"}, "nodeInfo": {"architecture": "arm64"}}}`)
		f.annotate("MachineDeployment", "pool", capacityPrefix+"memory", "3Gi")
		f.expect(f.pool().Template, &sdk.Template{
			Capacity: map[string]string{"cpu": "2", "memory": "3Gi"},
			Labels:   map[string]string{archLabel: "arm64", "node.cluster.x-k8s.io/tier": "web"},
		})
	}
}

// Real Machines take up to 10 KB each. Kept whole, a few thousand would pass the plugin's memory limit.
func TestAListingKeepsLittleOfEachMachine(t *testing.T) {
	const count, size = 20, 500_000
	f := newFixture(t, machines.ClusterAPI)
	f.Add("pool", count, 0, count)
	for _, m := range f.Machines() {
		f.Patch("Machine", m.Name, `{"status": {"phase": "Running", "padding": "`+strings.Repeat("x", size)+`"}}`)
	}
	liveHeap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // Pools are emptied by the second.
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	ctx, before := f.context(), liveHeap()
	found, err := api{f.api.Group, f.api.Version}.read(ctx, f.namespace)
	if kept := liveHeap() - before; err != nil || len(found.scalables[0].machines) != count || kept > count*size/2 {
		t.Errorf("%d bytes are kept of %d, with the error %v", kept, count*size, err)
	}
}
