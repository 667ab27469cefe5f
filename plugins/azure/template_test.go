//go:build !wasip1

package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/azuresim"
)

func TestTheTemplateFollowsTheVMSize(t *testing.T) {
	for sizes, want := range map[string]string{
		"Standard_D2s_v5":            "amd64 map[cpu:2 memory:8192Mi]",
		"standard_d2s_v5_Promo":      "amd64 map[cpu:2 memory:8192Mi]",
		"Standard_B1ls":              "amd64 map[cpu:1 memory:512Mi]",
		"Standard_D2ps_v5":           "arm64 map[cpu:2 memory:8192Mi]",
		"Standard_E8-2s_v5":          "amd64 map[cpu:2 memory:65536Mi]",
		"Standard_NC4as_T4_v3":       "amd64 map[cpu:4 memory:28672Mi nvidia.com/gpu:1]",
		"Standard_ND96isr_MI300X_v5": "amd64 map[amd.com/gpu:8 cpu:96 memory:1894400Mi]",

		"Standard_NC4as_T4_v3 Standard_E8-2s_v5": "amd64 map[cpu:2 memory:28672Mi]",
	} {
		template := newRig(t, azuresim.Set{Sizes: strings.Fields(sizes)}).group().Template
		delete(template.Capacity, "ephemeral-storage")
		_, typed := template.Labels["node.kubernetes.io/instance-type"]
		if got := fmt.Sprint(template.Labels["kubernetes.io/arch"], " ", template.Capacity); got != want || typed == strings.Contains(sizes, " ") {
			t.Errorf("%s: got %s with %v, want %s", sizes, got, template.Labels, want)
		}
	}
}

func TestTemplateTags(t *testing.T) {
	tags := map[string]string{clusterTag: "test", "aks-managed-poolName": "win"}
	bad := map[string]string{"label_shift": "at night", "taint_bare": "NoSchedule", "resources_memory": "lots", "autoscaling-options_speed": "1", "lable_a": "b"}
	for _, entries := range []map[string]string{bad, {
		"label_acme.io_cpu~2kind": "fast", "taint_acme.io_only": "batch:NoSchedule", "taint_plain": ":NoExecute",
		"resources_cpu": "1900m", "resources_acme.io_fuse": "2", "resources_acme.io~2tape": "3", "autoscaling-options_scaledownunneededtime": "20M",
	}} {
		for key, value := range entries {
			tags[templateTag+key] = value
		}
	}
	group := newRig(t, azuresim.Set{Tags: tags, Zones: []string{"3", "2"}, Windows: true}).group()

	wantCapacity := map[string]string{"cpu": "1900m", "memory": "8192Mi", "ephemeral-storage": "64Gi", "acme.io/fuse": "2", "acme.io/tape": "3"}
	wantTaints := []sdk.Taint{{Key: "acme.io/only", Value: "batch", Effect: "NoSchedule"}, {Key: "plain", Effect: "NoExecute"}}
	if diff := cmp.Diff(wantCapacity, group.Template.Capacity) + cmp.Diff(wantTaints, group.Template.Taints) + cmp.Diff(&sdk.Options{ScaleDownUnneededTime: "20m"}, group.Options); diff != "" {
		t.Error(diff)
	}
	for key, want := range map[string]string{
		"acme.io/cpu_kind": "fast", "kubernetes.io/os": "windows", "topology.kubernetes.io/zone": "westeurope-2", "topology.kubernetes.io/region": "westeurope",
		"kubernetes.azure.com/agentpool": "win", "storagetier": "Premium_LRS", "shift": "", clusterTag: "",
	} {
		if got := group.Template.Labels[key]; got != want {
			t.Errorf("the label %s is %q, want %q", key, got, want)
		}
	}
	for key := range bad {
		if !mentions(group.Warnings, "the tag "+templateTag+key+" is ignored") || len(group.Warnings) != len(bad) {
			t.Errorf("the warnings about %s: %+v", key, group.Warnings)
		}
	}
}

func TestTagsStandInForTheCatalogue(t *testing.T) {
	r := newRig(t, azuresim.Set{})
	r.Behave(refusing("/skus", http.StatusForbidden, "AuthorizationFailed", "The client may not read SKUs."))
	if group := r.group(); group.Template != nil || group.Frozen != nil || !mentions(group.Warnings, "may not read SKUs") {
		t.Errorf("without the catalogue: %+v", group)
	}
	r.ChangeSet("workers", func(set *azuresim.Set) {
		set.Tags[templateTag+"resources_cpu"], set.Tags[templateTag+"resources_memory"] = "2", "7Gi"
	})
	if group := r.group(); group.Template == nil || len(group.Warnings) > 0 || r.Count("/skus") != 1 {
		t.Errorf("with tags, after %d requests for the catalogue: %+v", r.Count("/skus"), group)
	}
}

func TestTheCatalogueIsReadOnceForEachNewSize(t *testing.T) {
	r := newRig(t, azuresim.Set{})
	for i, size := range []string{"Standard_D2s_v5", "Standard_Unheard_Of", "Standard_B1ls"} {
		r.ChangeSet("workers", func(set *azuresim.Set) { set.Sizes = []string{size} })
		r.list()
		if group := r.group(); (group.Template == nil) != (i == 1) || r.Count("/skus") != i+1 {
			t.Errorf("%s, after %d requests for the catalogue: %+v", size, r.Count("/skus"), group)
		}
	}
}
