package integration

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/status"
	pb "github.com/motley/motley/internal/externalgrpcpb"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/tinywasm"
	"github.com/motley/motley/test/sim/awssim"
	"github.com/motley/motley/test/sim/hetznersim"
)

func scalingAcme(groups string) []byte {
	return tinywasm.Answering("describe", `{"abi":1}`, "claim", `{}`, "create", `{}`, "delete", `{}`, "groups", `{"groups":[`+groups+`]}`).Bytes()
}

// summary is a group's bounds and template, without what the host adds to every template.
func summary(g autoscaler.Group) string {
	for _, key := range []string{corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable} {
		delete(g.Template.Labels, key)
	}
	var taints []string
	for _, taint := range g.Template.Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	free := g.Template.Status.Allocatable
	return fmt.Sprint(g.Min, "-", g.Max, " ", free.Cpu(), " ", free.Memory(), " ", len(free), " ", g.Template.Labels, taints)
}

func TestABadEntryCostsOnlyItself(t *testing.T) {
	t.Parallel()
	h := hosttest.Start(t, hosttest.Options{Env: map[string]string{"KEY": "hunter two"}, Files: map[string][]byte{
		"acme.yaml": []byte(`config: {key: {$env: KEY, $sensitive: true}}`),
		"acme.wasm": scalingAcme(`
		{"name":"values","maxSize":5,"hourlyPrice":-1,"options":{"maxNodeProvisionTime":"10s","scaleDownUtilizationThreshold":50},"template":{
			"capacity":{"cpu":"2","memory":" 4Gi\n","x.io/big":"1e999999999","x.io/disk":"4GB"},"labels":{"tier":"night:NoSchedule","ok":"yes","leak":"hunter two"},
			"taints":[{"key":"a"},{"key":"b c","effect":"NoExecute"},{"key":"d","effect":"noschedule"}]}},
		{"name":"types","maxSize":5,"hourlyPrice":"cheap","options":{"scaleDownUnneededTime":600},"template":{
			"capacity":{"cpu":2,"memory":"4Gi","x.io/disk":[]},"allocatable":7,"labels":{"version":1.10,"ok":"yes"},"taints":[7,"d:NoSchedule"]}},
		{"name":"copied","maxSize":5,"instances":[{"id":"acme://7"}],"template":{"capacity":{"cpu":"two","memory":"4Gi"}}}`),
	}})
	groups := h.Loop().Groups
	for _, name := range []string{"acme/values", "acme/types"} {
		if got, want := summary(groups[name]), "0-5 2 4Gi 3 map[ok:yes] [d:NoSchedule]"; got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
	if copied := groups["acme/copied"]; copied.Min != 0 || copied.Max != 5 {
		t.Errorf("a group that lost its template has the bounds %+v", copied.Bounds)
	}
	for group, entries := range map[string][]string{
		"values": {
			"hourlyPrice", "options.maxNodeProvisionTime", "options.scaleDownUtilizationThreshold", "capacity.x.io/big", "capacity.x.io/disk",
			"labels.tier", "labels.leak", "taints.a", "taints.b c",
		},
		"types":  {"hourlyPrice", "options.scaleDownUnneededTime", "capacity.x.io/disk", "template.allocatable", "labels.version", "taints[0]"},
		"copied": {"capacity.cpu", "needs cpu and memory"},
	} {
		for _, entry := range entries {
			h.WantProblem("acme/"+group, entry)
		}
	}
	if problems := h.Get("/status"); strings.Contains(problems, "hunter two") {
		t.Errorf("status shows a secret: %s", problems)
	}
}

func TestAManifestOverridesGroups(t *testing.T) {
	t.Parallel()
	h := hosttest.Start(t, hosttest.Options{Files: map[string][]byte{
		"acme.wasm": scalingAcme(`
		{"name":"known","minSize":4,"maxSize":9,"template":{"capacity":{"cpu":"2","memory":"4Gi"},"allocatable":{"cpu":"1900m","memory":"3Gi"},
			"labels":{"a":"plugin","b":"plugin"},"taints":[{"key":"t","value":"plugin","effect":"NoSchedule"}]}},
		{"name":"bare","maxSize":2}`),
		"acme.yaml": []byte(strings.ReplaceAll(`
overrides:
  known:
    maxSize: 3
    template:
      capacity: {cpu: 8, nvidia.com/gpu: 1}
      labels: {b: manifest, c: "no good", d: yes}
      taints: ["t=manifest:NoSchedule", {key: u, effect: NoExecute}]
  acme/bare:
    minSize: 5
    hourlyPrice: 0.5
    template: {capacity: {cpu: 1, memory: 1Gi}}
    options: {scaleDownUnneededTime: 1h, typo: 1}
  Known: {maxSize: 1}
`, "\n", "\r\n")),
	}})
	want := map[string]string{
		"acme/known": "3-3 8 3Gi 4 map[a:plugin b:manifest] [t=manifest:NoSchedule u:NoExecute]",
		"acme/bare":  "2-2 1 1Gi 3 map[] []",
	}
	check := func() {
		t.Helper()
		for name, g := range h.Loop().Groups {
			if got := summary(g); got != want[name] {
				t.Errorf("%s is %s, want %s", name, got, want[name])
			}
		}
	}
	check()
	h.WantProblem("overrides.known.template.labels.c is left out")
	h.WantProblem("overrides.known.template.labels.d", "in quotes")
	h.WantProblem("overrides.acme/bare.options.typo")
	h.WantProblem("overrides.acme/bare.minSize is 5")
	h.WantProblem(`overrides for "Known"`)
	request := &pb.NodePriceRequest{
		Node:     &pb.Node{Annotations: map[string]string{"motley/group": "acme/bare"}},
		NewStart: &timestamppb.Timestamp{}, NewEnd: &timestamppb.Timestamp{Seconds: 3600},
	}
	if price, err := h.CA.RPC.PricingNodePrice(t.Context(), request); price.GetPrice() != 0.5 {
		t.Errorf("the price is %v, %v", price, err)
	}

	h.Write("acme.yaml", []byte("overrides: {known: {minSize: 2, maxSize: 1}}"))
	h.AwaitPlugin("acme", func(p status.Plugin) bool { return p.State == loader.Rejected })
	h.WantProblem("overrides.known: its minSize is above its maxSize")
	check()
}

func TestAnOverrideOfTheWrongShapeCostsOnlyItself(t *testing.T) {
	t.Parallel()
	h := hosttest.Start(t, hosttest.Options{Files: map[string][]byte{
		"acme.wasm": scalingAcme(`{"name":"g","maxSize":9,"template":{"capacity":{"cpu":"2","memory":"4Gi"}}}`),
		// Without a prefix, acme/g is the ID that the group gets if another plugin has a g.
		"acme.yaml": []byte(`
groupPrefix: ""
overrides:
  acme/g:
    maxSize: 3
    template: {labels: [tier=night], capacity: 8, taints: "t=x:NoSchedule"}
    options: scaleDownUnneededTime=1h
`),
	}})
	if got, want := summary(h.Loop().Groups["g"]), "0-3 2 4Gi 3 map[] [t=x:NoSchedule]"; got != want {
		t.Errorf("the group is %s, want %s", got, want)
	}
	for _, entry := range []string{"template.labels", "template.capacity", "options"} {
		h.WantProblem("overrides.acme/g."+entry, "not a mapping")
	}
}

func TestAPartialTemplateServesOnlyOnceItIsCompleted(t *testing.T) {
	t.Parallel()
	const group = `{"name":"%s","maxSize":9,"instances":[{"id":"acme://%[1]s"}],"template":{"partial":true,"labels":{"tier":"night"}}}`
	h := hosttest.Start(t, hosttest.Options{Files: map[string][]byte{
		"acme.wasm": scalingAcme(fmt.Sprintf(group, "completed") + "," + fmt.Sprintf(group, "copied")),
		"acme.yaml": []byte("overrides: {completed: {template: {capacity: {cpu: 2, memory: 4Gi}}}}"),
	}})
	if got, want := summary(h.Loop().Groups["acme/completed"]), "0-9 2 4Gi 3 map[tier:night] []"; got != want {
		t.Errorf("the group is %s, want %s", got, want)
	}
	if report := h.Get("/status"); strings.Contains(report, "needs cpu and memory") {
		t.Errorf("status warns of a partial template: %s", report)
	}
}

func TestOverridesAloneKeepABundledPluginsSettings(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a")
	r.options.Files = map[string][]byte{"hetzner.yaml": []byte("overrides: {a: {maxSize: 2, template: {labels: {tier: night}}}}")}
	r.start()
	if g := r.Loop().Groups["a"]; g.Max != 2 || g.Template.Labels["tier"] != "night" || g.Template.Status.Capacity.Cpu().Value() != 2 {
		t.Errorf("the group has the bounds %+v and the template %+v", g.Bounds, g.Template)
	}
}

func TestAnOverrideCompletesAnAWSTemplateAndKeepsItsTags(t *testing.T) {
	tags := map[string]string{"k8s.io/cluster-autoscaler/node-template/taint/batch": "true:NoSchedule"}
	region := newAWSRegion(t, "eu-west-1", awssim.Group{Name: "workers", Max: 5, Tags: tags})
	region.useStaticKeys(t)
	region.SetDenied("DescribeInstanceTypes", true)
	opts := awsOptions("0:5:workers")
	opts.Files = map[string][]byte{"aws-passthrough.yaml": []byte("overrides: {workers: {template: {capacity: {cpu: 4, memory: 8Gi}}}}")}
	g := hosttest.Start(t, opts).Loop().Groups["workers"]
	if g.Max != 5 || g.Template.Status.Capacity.Cpu().Value() != 4 || len(g.Template.Spec.Taints) != 1 {
		t.Errorf("the group has the bounds %+v and the template %+v", g.Bounds, g.Template)
	}
}
