//go:build !wasip1

package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/machines"
)

func TestEveryKindGrowsAndLosesTheNamedMachine(t *testing.T) {
	forEachKind(t, func(f *fixture) {
		f.grow(machines.Join, 1)
		groups, m := f.list().Groups, f.Machines()[1]
		claim := f.plugin.Claim(f.t.Context(), sdk.Node{ProviderID: m.ProviderID, Annotations: m.NodeAnnotations})
		f.expect([]any{len(groups), groups[0].Name, len(groups[0].Instances), groups[0].Instances[1].ID}, []any{1, f.poolName(), 3, claim.Instance})
		for range 3 {
			f.expect(f.delete("pool-002"), nil)
			f.expectOutcome(2, "pool-002")
		}
		f.expect(f.delete("pool-003"), nil)
		f.expectOutcome(1, "pool-002", "pool-003")
	})
}

func TestAMachinePoolWithoutMachinesOnlyGrows(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.kind = poolKind
	f.AddKind(poolKind, "pool", 0, 0, 9)
	f.Patch(poolKind, "pool", `{"spec": {"replicas": 1, "providerIDList": ["gce://a"], "template": {"spec": {"infrastructureRef": {"kind": "OtherMachinePool"}}}}}`)
	node := sdk.Node{ProviderID: "gce://a", Annotations: map[string]string{"cluster.x-k8s.io/owner-kind": poolKind}}
	claim, group := f.plugin.Claim(t.Context(), node), f.pool()
	f.expect([]any{claim.Claimed, claim.Instance, f.pinned(), group.CannotGrow == nil}, []any{true, "", []string{"gce://a"}, true})
	f.expectText(group.Warnings, "makes no Machines")
	f.expectText(f.plugin.Delete(f.context(), sdk.InstanceRef{Group: f.poolName(), ID: "gce://a"}), "makes no Machines")
	f.grow(machines.Join, 1)
	f.expectOutcome(2)

	node.ProviderID = "aws:///eu-west-1a/i-1"
	f.expect(f.plugin.Claim(t.Context(), node), sdk.Claim{})
}

func TestAMachinePoolKeepsItsSizeWhenItsProviderCouldTakeAnother(t *testing.T) {
	for cause, arrange := range map[string]func(*fixture){
		"AWSMachinePool ignores": func(f *fixture) {
			f.Patch(poolKind, "pool", `{"spec": {"template": {"spec": {"infrastructureRef": {"kind": "AWSMachinePool"}}}}}`)
		},
		"pool-003 is being deleted": func(f *fixture) {
			f.SetStuck("pool-003", true)
			f.Remove("pool-003")
		},
	} {
		f := newFixture(t, machines.ClusterAPI)
		f.kind = poolKind
		f.AddKind(poolKind, "pool", 3, 0, 9)
		arrange(f)
		f.expectText(f.pool().Warnings, cause)
		f.expectText(f.pinned(), "pool-002")
		f.expectText(f.delete("pool-002"), cause)
		f.expectOutcome(3)
	}
}

// The verbs are those of KubeOne's addon. The official chart adds patch only for the scale subresources.
func TestARoleWithUpdateInPlaceOfPatchIsEnough(t *testing.T) {
	forEachKind(t, func(f *fixture) {
		f.limitTo(`[{apiGroups: [cluster.x-k8s.io, cluster.k8s.io], verbs: [get, list, update, watch], resources: ["*"]}]`)
		f.Patch("Machine", "pool-002", `{"metadata": {"annotations": {"kept": "yes"}}, "spec": {"unknown": 12345678901234567}}`)
		f.annotate("Machine", "pool-001", "cluster.x-k8s.io/delete-machine", ourMark)
		f.grow(machines.Join, 1)
		f.expect(f.delete("pool-002"), nil)
		f.expect(f.cluster.Kubectl(t, "get", "-n", f.namespace, "machines.cluster.x-k8s.io", "pool-002", "-o", "jsonpath={.metadata.annotations.kept} {.spec.unknown}"), "yes 12345678901234567")
		f.expectOutcome(2, "pool-002")
	})
}

func TestAnUpdateAppliesOnlyToWhatWasRead(t *testing.T) {
	f := newFixture(t, machines.KubeOne)
	f.Add("pool", 1, 0, 9)
	f.intercept = func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPatch {
			f.Patch(deploymentKind, "pool", `{"spec": {"replicas": 7}}`)
			r.Header.Set("Impersonate-User", "nobody")
		}
		server.ServeHTTP(w, r)
	}
	size, err := f.resize(1, 2)
	f.expect([]any{size, err}, []any{7, nil})
}

func TestARoleWithoutMachinePoolsCostsOnlyThose(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.Add("rest", 1, 0, 9)
	f.AddKind(poolKind, "pool", 1, 0, 9)
	f.limitTo(`[{apiGroups: [cluster.x-k8s.io, cluster.k8s.io], verbs: [list], resources: [machinedeployments, machinesets, machines]}]`)
	listing := f.list()
	f.expect([]any{len(listing.Groups), listing.Warnings, listing.Fixed[0].ID}, []any{1, []sdk.Problem(nil), f.namespace + "/pool-002"})
	f.expectText(listing.Fixed[0].Warning, "cannot list resource")
	f.expectText(listing.Unlisted, "machinepools")
	f.kind = poolKind
	f.expect(sdk.KindOf(f.delete("pool-002")), sdk.Misconfigured)
}

func TestAnAPIMayLackMachineDeployments(t *testing.T) {
	f := newFixture(t, machines.ClusterAPI)
	f.kind = setKind
	f.AddKind(setKind, "pool", 1, 0, 9)
	f.intercept = func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/machinedeployments") {
			server = http.NotFoundHandler()
		}
		server.ServeHTTP(w, r)
	}
	f.expect(f.pool().Name, f.poolName())

	f.Add("rest", 1, 0, 9)
	_, err := f.plugin.List(f.context())
	f.expect(sdk.KindOf(err), sdk.Misconfigured)
}
