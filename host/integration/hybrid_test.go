package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/hetznersim"
)

// newHybridRig has the bundled plugins that are on by default.
func newHybridRig(t *testing.T, specs ...string) *hetznerRig {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, specs...)
	r.options.Bundled = []string{"hetzner", "robot", "aws-passthrough"}
	return r
}

// growsByOne asks for a server, and expects exactly one more, in the cloud and in the group.
func (r *hetznerRig) growsByOne(group string, nodes ...autoscaler.Node) {
	r.tb.Helper()
	servers, target := len(r.cloud.Servers()), r.Loop(nodes...).Groups[group].Target
	r.increase(group, 1)
	for range 8 {
		if got := r.Loop(nodes...).Groups[group]; got.Target != target+1 || len(got.Failed()) > 0 {
			r.tb.Fatalf("%s has %v, want %d sound instances", group, got.Instances, target+1)
		}
	}
	if got := len(r.cloud.Servers()); got != servers+1 {
		r.tb.Errorf("the cloud has %d servers, want %d", got, servers+1)
	}
}

func TestARobotNodeAndADeletedServerStopNothing(t *testing.T) {
	r := newHybridRig(t, "0:5:cx23:fsn1:workers")
	r.cloud.AddServer(hetznersim.Server{ID: 1, Labels: map[string]string{"hcloud/node-group": "workers"}})
	nodes := []autoscaler.Node{
		node("cloud", "hcloud://1"),
		node("dedicated", "robot://1", "hcloud/node-group", "workers"),
		node("syself", "hcloud://bm-1"),
		node("deleted", "hcloud://404", "hcloud/node-group", "workers"),
	}
	r.start().growsByOne("workers", nodes...)
	view := r.Look(nodes...)
	for _, n := range nodes[1:] {
		if err := r.CA.Delete(t.Context(), "workers", n); err == nil || view.Nodes[n.Name].ID != "" {
			t.Errorf("%s is in the group %q, and deleting it gives %v", n.Name, view.Nodes[n.Name].ID, err)
		}
	}
	r.wantCount("DELETE /servers/{id}", 0)
	wantRoute(t, r.Host, "cloud", "hetzner", diagnose.Managed, "workers")
	wantRoute(t, r.Host, "dedicated", "robot", diagnose.Fixed, "dedicated")
	wantRoute(t, r.Host, "deleted", "hetzner", diagnose.Fixed, "no group lists it")
}

func TestARetiredServerTypeStopsOnlyItsPool(t *testing.T) {
	r := newHybridRig(t, "0:5:cx22:fsn1:old", "1:5:cx11:fsn1:ancient", "0:5:cx23:fsn1:new").start()
	r.growsByOne("new")
	for pool, serverType := range map[string]string{"old": "cx22", "ancient": "cx11"} {
		problem, _ := r.Problem(pool, serverType)
		if got := r.Look().Groups[pool].Bounds; got != (autoscaler.Bounds{ID: pool}) || problem.Group != pool || problem.Fix == "" {
			t.Errorf("%s is heard as %+v, with the problem %+v", pool, got, problem)
		}
	}
}

func TestNoProviderIDFailsACall(t *testing.T) {
	r := newHybridRig(t, "0:5:cx23:fsn1:workers")
	r.cloud.AddServer(hetznersim.Server{ID: 42, Labels: map[string]string{"hcloud/node-group": "workers"}})
	owners := map[string]string{
		"azure:///subscriptions/s/resourceGroups/r/providers/Microsoft.Compute/virtualMachines/vm": "",
		"aws:///eu-west-1a/i-0abc": "aws-passthrough", "aws:////i-0abc": "aws-passthrough", "i-0abc": "aws-passthrough",
		"aws:///eu-west-1a/1a2b/fargate-ip-10-0-0-1": "aws-passthrough", "eks-hybrid:///eu-west-1/demo/n": "aws-passthrough",
		"hrobot://42": "robot", "hcloud://bm-42": "robot",
		"k3s://n": "", "kwok:n": "", "": "", " ": "", "://": "", "hcloud://": "", "hcloud://-42": "", "hcloud://42/": "", "hcloud://4 2": "",
		"HCLOUD://42": "", "hcloud://99999999999999999999": "", "hcloud://\x00\n\x1b[2J": "", "hcloud://" + strings.Repeat("4", 100_000): "",
	}
	var nodes []autoscaler.Node
	for id := range owners {
		nodes = append(nodes, node(fmt.Sprint("n", len(nodes)), id))
	}
	r.start().growsByOne("workers", nodes...)
	view, routes := r.Look(nodes...), r.Routes()
	for _, n := range nodes {
		if route := routes[n.Name]; view.Nodes[n.Name].ID != "" || route.Plugin != owners[n.ProviderID] || route.State == diagnose.Quarantined {
			t.Errorf("%.60q is in the group %q, routed to %q as %s", n.ProviderID, view.Nodes[n.Name].ID, route.Plugin, route.State)
		}
	}
}

func TestNodesInNoGroupCostNoLogLineAndNoCall(t *testing.T) {
	r := newHybridRig(t, "0:5:cx23:fsn1:workers")
	optedOut := r.cloud.AddPoolServer("workers")
	nodes := []autoscaler.Node{node("opted-out", optedOut.ProviderID(), "motley/ignore", "true")}
	for i := range 200 {
		name := fmt.Sprint("n", i)
		nodes = append(nodes, []autoscaler.Node{
			node(name, fmt.Sprintf("aws:///eu-west-1a/i-%08x", i), "karpenter.sh/nodepool", "default"),
			node(name, fmt.Sprint("aws:///eu-west-1a/1a2b/fargate-ip-10-0-0-", i)),
			node(name, fmt.Sprint("hcloud://", i), "node-role.kubernetes.io/control-plane", ""),
		}[i%3])
	}
	r.start()
	r.Loop(nodes...)
	r.Loop(nodes...)
	logged, claims := r.Log(), metricLines(r.Host, `motley_plugin_calls_total{export="claim"`)
	var view autoscaler.View
	for range 20 {
		view = r.Loop(nodes...)
	}
	if added := strings.TrimPrefix(r.Log(), logged); added != "" {
		t.Errorf("unchanged loops logged:\n%s", added)
	}
	if after := metricLines(r.Host, `motley_plugin_calls_total{export="claim"`); claims == "" || after != claims {
		t.Errorf("known nodes were claimed again:\n%s\nbecame\n%s", claims, after)
	}
	wantRoute(t, r.Host, "opted-out", "", diagnose.Unmanaged, "motley/ignore")
	if err := r.CA.Delete(t.Context(), "workers", nodes[0]); err == nil || !view.Pinned("opted-out") {
		t.Errorf("the node that opted out is heard as %+v, and deleting it gives %v", view.Nodes["opted-out"], err)
	}
}

func TestAPoolBelowItsMinimumNamesTheFlagAndCanReachIt(t *testing.T) {
	r := newHybridRig(t, "6:9:cx23:fsn1:a")
	r.cloud.AddPoolServer("a")
	group := r.start().Loop().Groups["a"]
	r.WantProblem("1 of at least 6", "--enforce-node-group-min-size")
	r.wantCount("POST /servers", 0)

	// This is what CA asks for under that flag.
	r.increase("a", group.Min-group.Target)
	r.converge(6)
	if problem, ok := r.Problem("--enforce-node-group-min-size"); ok {
		t.Errorf("still reported: %+v", problem)
	}
}

func TestAPluginThatMisbehavesOnANodeCostsOnlyThatNode(t *testing.T) {
	r := newHybridRig(t, "0:5:cx23:fsn1:workers")
	causes := map[string]string{
		"panic": "the fixture was told to panic (at github.com/motley/motley/test/harness/fixtures/faulty/exports.go:", "loop": "timed out", "sleep": "timed out",
		"recurse": "stack overflow", "memory": "out of memory", "exit": "exited", "garbage": "garbage", "flood": "timed out",
	}
	r.options.Files = map[string][]byte{
		"faulty.wasm": modules.Build(t, "test/harness/fixtures/faulty"),
		"faulty.yaml": []byte(`limits: {claimTimeout: 3s}
config: {groups: [{name: g, maxSize: 5, instances: [{id: "faulty://ok"}, {id: "faulty://panic"}]}]}`),
	}
	nodes := []autoscaler.Node{node("ok", "faulty://ok"), hetznerRigNode(r.cloud.AddPoolServer("workers"))}
	for how := range causes {
		nodes = append([]autoscaler.Node{node(how, "faulty://"+how)}, nodes...)
	}
	r.start()
	for range 2 {
		view := r.Loop(nodes...)
		if got := [3]string{view.Nodes["ok"].ID, view.Nodes["panic"].ID, view.Nodes[nodes[len(nodes)-1].Name].ID}; got != [3]string{"faulty/g", "faulty/g", "workers"} {
			t.Errorf("listed nodes are in the groups %q", got)
		}
	}
	for how, cause := range causes {
		wantRoute(t, r.Host, how, "faulty", diagnose.Quarantined, cause)
		r.WantProblem("faulty", how, cause)
	}
	wantRoute(t, r.Host, "ok", "faulty", diagnose.Managed, "a test machine")
	if log := r.Log(); strings.Count(log, "plugin says") > 100 || strings.Count(log, "logs too much") != 1 || strings.Contains(log, "\x1b") || !strings.Contains(log, "main.claim") {
		t.Errorf("the log should hold a stack, and a flood that is cut short and printable:\n%.3000s", log)
	}
	r.increase("workers", 1)
	r.Settle()
	r.wantCount("POST /servers", 1)
}

func TestAPluginThatMisbehavesWhenListingFreezesOnlyItsGroups(t *testing.T) {
	r := newHybridRig(t, "0:5:cx23:fsn1:workers")
	listing := newListingServer(t, `{"groups": [{"name": "g", "maxSize": 5, "instances": [{"id": "faulty://1"}]}]}`)
	r.options.Files = map[string][]byte{
		"faulty.wasm": modules.Build(t, "test/harness/fixtures/faulty"),
		"faulty.yaml": fmt.Appendf(nil, "listEvery: 10s\nconfig: {url: %q}\nhttp: [{url: %[1]q}]", listing.URL),
	}
	r.start()
	for answer, cause := range map[string]string{
		`<html>`: "garbage", `{"error": "no"}`: "no groups key", `{"groups": 7}`: "not a list",
		`{"groups": [{"name": "g", "maxSize": "5"}]}`:            "maxSize cannot be a JSON string",
		`{"groups": [` + strings.Repeat(`{},`, 1000) + `{}]}`:    "over the limit of 1000",
		`{"groups": [` + strings.Repeat(`{},`, 500_000) + `{}]}`: "more than 400000 objects",
	} {
		listing.answer.Store(&answer)
		view := r.LoopUntil(cause, 5, func(autoscaler.View) bool {
			_, reported := r.Problem("faulty", cause)
			return reported
		})
		if g := view.Groups["faulty/g"]; g.Bounds != (autoscaler.Bounds{ID: "faulty/g", Min: 1, Max: 1}) || len(g.Instances) != 1 {
			t.Errorf("after %q the group is %+v", cause, g)
		}
	}
	r.growsByOne("workers")
}
