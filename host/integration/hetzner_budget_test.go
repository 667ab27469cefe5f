package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/hetznersim"
)

func TestHetznerOutageIsCheapAndSoonOver(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a", "0:5:cx33:fsn1:b").start()
	requests, lines := r.cloud.Count(""), strings.Count(r.Log(), "\n")
	heal := r.cloud.Inject(hetznersim.Fault{Status: 500})
	r.increase("a", 1)
	for range 60 {
		r.second()
		if g := r.Look().Groups["a"]; len(g.Failed()) > 0 || g.Target != 1 {
			t.Fatalf("the outage reached Cluster Autoscaler: %+v", g)
		}
	}
	r.WantProblem("server_error")
	requests, lines = r.cloud.Count("")-requests, strings.Count(r.Log(), "\n")-lines

	heal()
	seconds := 0
	for ; len(r.cloud.Servers()) == 0 && seconds <= 30; seconds++ {
		r.second()
	}
	t.Logf("%d requests, %d log lines, a server %d s after recovery", requests, lines, seconds)
	if requests > 30 || lines > 5 || seconds > 30 {
		t.Error("want at most 30, 5 and 30")
	}
	if failures := r.converge(1); failures > 0 {
		t.Errorf("%d creates failed", failures)
	}
}

func TestHetznerBurstCostsAtMostThreeRequestsAServer(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{CreateTime: 20 * time.Second, ActionTime: 10 * time.Second}, "0:20:cx23:fsn1:a").start()
	before := r.cloud.Count("")
	r.increase("a", 20)
	for range 60 {
		r.second()
	}
	r.converge(20)
	each := float64(r.cloud.Count("")-before) / 20
	if t.Logf("%.2f requests a server, listings included", each); each > 3 {
		t.Error("want at most 3")
	}
	r.wantCount("POST /servers", 20)
}

func TestHetznerIdleHour(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{})
	r.cloud.AddNetwork("demo")
	r.cloud.AddFirewall("demo")
	r.cloud.AddSSHKey("demo")
	r.options.Env["HCLOUD_NETWORK"], r.options.Env["HCLOUD_FIREWALL"], r.options.Env["HCLOUD_SSH_KEY"] = "demo", "demo", "demo"
	for i := range 20 {
		r.options.Server.Nodes = append(r.options.Server.Nodes, fmt.Sprint("0:10:cx23:fsn1:pool", i))
		for range 6 {
			r.cloud.AddPoolServer(fmt.Sprint("pool", i))
		}
	}
	r.start()
	lines := r.Log()
	for range 120 {
		r.Clock.Step(30 * time.Second)
		r.Look()
		r.Settle()
	}
	if t.Logf("%d requests, the start included", r.cloud.Count("")); r.cloud.Count("") > 200 || r.cloud.Count("GET /servers") < 180 {
		t.Error("want a listing a minute, and at most 200 requests")
	}
	if r.Log() != lines {
		t.Error("the log grew")
	}
}

func TestHetznerCreatesRunSideBySide(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:100:cx23:fsn1:a").start()
	pass := make(chan struct{})
	t.Cleanup(func() { close(pass) })
	r.cloud.Inject(hetznersim.Fault{Route: "POST /servers", Before: func() { <-pass }})
	r.increase("a", 100)
	for answered := 0; answered < 100; answered += 10 {
		r.Await("ten creates to be under way", func() bool { return r.cloud.Count("POST /servers") >= answered+10 })
		if g := r.Look().Groups["a"]; g.Target != 100 || r.cloud.Count("POST /servers") > answered+backend.MaxChanges {
			t.Fatalf("target %d, with %d creates sent and %d answered", g.Target, r.cloud.Count("POST /servers"), answered)
		}
		for range 10 {
			pass <- struct{}{}
		}
	}
	r.converge(100)
	r.wantCount("POST /servers", 100)
}

func TestHetznerLeavesAReserveOfTheRateLimit(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a")
	node := hetznerRigNode(r.cloud.AddPoolServer("a"))
	r.start()
	for _, remaining := range []int{300, 0} {
		before := r.cloud.Count("")
		for range 18 {
			r.Clock.Step(10 * time.Second)
			r.cloud.SetRemaining(remaining) // Other clients take all that refills.
			if view := r.Look(node); view.Nodes[node.Name].ID != "a" {
				t.Fatalf("the last good listing is not served: %+v", view)
			}
			r.Settle()
		}
		if sent := r.cloud.Count("") - before; sent > 4 {
			t.Errorf("%d requests in three minutes with %d left", sent, remaining)
		}
	}

	r.cloud.SetRemaining(3600)
	r.LoopUntil("a good listing", 12, func(autoscaler.View) bool { _, failing := r.Problem("listing failed"); return !failing })
	r.cloud.SetRemaining(340)
	r.Loop()
	r.increase("a", 1)
	r.Settle()
	r.increase("a", 1)
	r.Settle()
	r.WantProblem("reserved for its other users")
	if failures := r.converge(3); failures > 0 {
		t.Errorf("%d creates failed rather than wait", failures)
	}
}
