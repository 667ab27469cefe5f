package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/hetznersim"
)

// hetznerSubnetRig has the pool a, whose servers take the most steps to make.
func hetznerSubnetRig(t *testing.T) *hetznerRig {
	r := newHetznerRig(t, hetznersim.Options{CreateTime: 15 * time.Second, ActionTime: 5 * time.Second}, "0:5:cx23:fsn1:a")
	r.cloud.AddNetwork("net", "10.0.0.0/24", "10.0.1.0/24")
	r.options.Env["HCLOUD_NETWORK"] = "net"
	r.options.Server.ClusterName = "prod"
	r.setNodeConfigs(`"a": {"cloudInit": "join", "subnetIPRange": "10.0.1.0/24"}`)
	return r.start()
}

var hetznerWrites = []string{"POST /servers", "POST /servers/{id}/actions/attach_to_network", "POST /servers/{id}/actions/poweron", "DELETE /servers/{id}"}

// upAndDown makes one server and deletes it, and fails the test if that takes a second one.
func (r *hetznerRig) upAndDown(what string) {
	r.tb.Helper()
	next := r.cloud.AddServer(hetznersim.Server{}).ID + 1
	r.cloud.RemoveServer(next - 1)
	failures := r.converge(1)
	if s := r.cloud.Servers()[0]; failures > 0 || s.ID != next || len(s.Networks) != 1 || s.Networks[0].Subnet != "10.0.1.0/24" {
		r.tb.Errorf("%s: %d failures and %+v, want the first server made, in its subnet", what, failures, s)
	}
	r.converge(0)
}

func TestHetznerFailedRequestsLeakAndDoubleNothing(t *testing.T) {
	t.Parallel()
	r := hetznerSubnetRig(t)
	for _, route := range append([]string{"GET /servers", "GET /servers/{id}", "GET /servers/{id}/actions", "GET /actions"}, hetznerWrites...) {
		for name, fault := range map[string]hetznersim.Fault{
			"refused": {Status: 500}, "timed out after its effect": {Status: 504, Code: "timeout", AfterEffect: true}, "reply lost": {LoseReply: true},
		} {
			hits := 0
			fault.Route, fault.Times, fault.Before = route, 2, func() { hits++ }
			heal := r.cloud.Inject(fault)
			r.upAndDown(route + " " + name)
			if heal(); hits == 0 {
				t.Errorf("%s was never asked", route)
			}
		}
	}
}

func TestHetznerRestartAtAnyStepLeaksAndDoublesNothing(t *testing.T) {
	t.Parallel()
	r := hetznerSubnetRig(t)
	for _, route := range hetznerWrites[:3] {
		arrived, stopped := make(chan struct{}), make(chan struct{})
		r.cloud.Inject(hetznersim.Fault{Route: route, Times: 1, Before: func() { close(arrived); <-stopped }})
		creates := r.cloud.Count("POST /servers")
		r.increase("a", 1)
		r.Await("the request "+route, func() bool {
			select {
			case <-arrived:
				return true
			default:
				if !r.Busy() {
					r.Clock.Step(5 * time.Second)
					r.Look()
				}
				return false
			}
		})
		r.Stop()
		close(stopped) // The request lands, and nobody hears the reply.
		r.Await("the server", func() bool { return len(r.cloud.Servers()) == 1 })
		r.Host = r.Restart()
		if failures := r.converge(1); failures > 0 || len(r.cloud.Servers()[0].Networks) != 1 {
			t.Errorf("stopped at %s: %d failures and %+v", route, failures, r.cloud.Servers())
		}
		r.wantCount("POST /servers", creates+1)
		r.converge(0)
	}
}

func TestHetznerFailedActionsCostNoServer(t *testing.T) {
	t.Parallel()
	r := hetznerSubnetRig(t)
	for _, command := range []string{"create_server", "attach_to_network", "start_server"} {
		for _, vanish := range []bool{false, true} {
			r.cloud.FailActions(hetznersim.ActionFault{Command: command, Vanish: vanish, Times: 1})
			heal := r.cloud.Inject(hetznersim.Fault{Route: "DELETE /servers/{id}", Status: 500, Times: 1})
			if failures := r.converge(1); failures != 1 {
				t.Errorf("%s, vanish=%t: reported %d times, want once", command, vanish, failures)
			}
			heal()
			r.converge(0)
		}
	}
	r.converge(1)
	r.cloud.FailActions(hetznersim.ActionFault{Command: "delete_server", Times: 1})
	must(t, r.CA.Delete(t.Context(), "a", r.nodes()...))
	r.Loop()
	r.cloud.UpdateServer(r.cloud.Servers()[0].ID, func(s *hetznersim.Server) { s.Status = "running" })
	r.converge(0)
}

func TestHetznerFailedCreatesAreToldApartWithinTwoLoops(t *testing.T) {
	t.Parallel()
	const outOfResources, other = 1, 99
	r := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a").start()
	refuse := func(status int, code string) func() func() {
		return func() func() {
			return r.cloud.Inject(hetznersim.Fault{Route: "POST /servers", Status: status, Code: code})
		}
	}
	abort := func(vanish bool) func() func() {
		return func() func() {
			return r.cloud.FailActions(hetznersim.ActionFault{Command: "create_server", Code: "resource_unavailable", Vanish: vanish})
		}
	}
	for _, c := range []struct {
		inject func() (heal func())
		kind   string
		class  int32
	}{
		{refuse(412, "resource_unavailable"), "sold-out", outOfResources},
		{refuse(403, "resource_limit_exceeded"), "over-quota", outOfResources},
		{refuse(422, "invalid_input"), "misconfigured", other},
		{refuse(403, "forbidden"), "unauthorized", other},
		{abort(false), "sold-out", outOfResources},
		{abort(true), "sold-out", outOfResources},
	} {
		heal, creates := c.inject(), r.cloud.Count("POST /servers")
		r.increase("a", 1)
		view := r.LoopUntil("a failure of kind "+c.kind, 2, func(v autoscaler.View) bool { return len(v.Groups["a"].Failed()) == 1 })
		if failure := view.Groups["a"].Failed()[0].GetStatus().GetError(); failure.GetClass() != c.class {
			t.Errorf("%s: %v, want class %d", c.kind, failure, c.class)
		}
		r.WantProblem("scale-up failed", c.kind)
		r.wantCount("POST /servers", creates+1)
		heal()
		r.converge(0)
	}
}

func TestHetznerSlowCreateIsKept(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{CreateTime: 12 * time.Minute}, "0:5:cx23:fsn1:a").start()
	if failures := r.converge(1); failures > 0 {
		t.Errorf("%d failures", failures)
	}
	r.wantCount("POST /servers", 1)
}

func TestHetznerFullPlacementGroupIsNoRetryStorm(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a")
	spread := r.cloud.AddPlacementGroup("spread")
	for range 8 {
		r.cloud.AddServer(hetznersim.Server{PlacementGroup: spread})
	}
	r.setNodeConfigs(`"a": {"cloudInit": "join", "placementGroup": "spread"}`)
	r.start().WantProblem("spread", "8 outside the pools")
	r.increase("a", 3)
	r.LoopUntil("one failure", 2, func(v autoscaler.View) bool { return len(v.Groups["a"].Failed()) == 1 })
	r.Loop()
	r.wantCount("POST /servers", 3)
}

func TestHetznerDeletesOnlyThisClustersServers(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a")
	r.options.Server.ClusterName = "prod"
	labelled := func(pool, cluster string) hetznersim.Server {
		return r.cloud.AddServer(hetznersim.Server{Labels: map[string]string{"hcloud/node-group": pool, "motley/cluster": cluster}})
	}
	foreign, orphan, relabelled, unregistered := labelled("a", "test"), labelled("removed", "prod"), labelled("a", "prod"), labelled("a", "prod")
	joined, stranger := r.cloud.AddPoolServer("a"), r.cloud.AddPoolServer("a")
	nodes := []autoscaler.Node{hetznerRigNode(orphan), hetznerRigNode(relabelled), hetznerRigNode(joined)}
	g := r.start().Loop(nodes...).Groups["a"]
	if ids := fmt.Sprint(g.InstanceIDs()); g.Target != 4 || strings.Contains(ids, foreign.ProviderID()) {
		t.Errorf("the pool lists %s", ids)
	}
	r.WantProblem(`pool "removed" is not configured`, orphan.Name)

	r.cloud.UpdateServer(relabelled.ID, func(s *hetznersim.Server) { s.Labels["motley/cluster"] = "test" })
	for _, node := range []autoscaler.Node{hetznerRigNode(foreign), nodes[0], nodes[1], autoscaler.FakeNode(stranger.ProviderID()), autoscaler.FakeNode(unregistered.ProviderID())} {
		if err := r.CA.Delete(t.Context(), "a", node); err == nil {
			t.Errorf("deleting %s was accepted", node.Name)
		}
	}
	r.Settle()
	r.wantCount("DELETE /servers/{id}", 0)
	r.increase("a", 1)
	r.Settle()
	servers := r.cloud.Servers()
	must(t, r.CA.Delete(t.Context(), "a", nodes[2], autoscaler.FakeNode(servers[len(servers)-1].ProviderID())))
	r.Settle()
	r.wantCount("DELETE /servers/{id}", 2)
}

func TestHetznerServerThatBootsWithoutItsNetworkIsFailed(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a")
	r.cloud.AddNetwork("net")
	r.options.Env["HCLOUD_NETWORK"] = "net"
	r.start()
	r.cloud.FailActions(hetznersim.ActionFault{Command: "attach_to_network", Code: "ip_not_available", Message: "no address"})
	r.increase("a", 1)
	r.Settle()
	r.cloud.UpdateServer(r.cloud.Servers()[0].ID, func(s *hetznersim.Server) { s.Status = "running" })
	r.Loop()
	for range 3 {
		if g := r.Loop().Groups["a"]; len(g.Failed()) != 1 || r.cloud.Servers()[0].Status != "running" {
			t.Fatalf("CA hears %v of %+v", g.Instances, r.cloud.Servers())
		}
	}
}
