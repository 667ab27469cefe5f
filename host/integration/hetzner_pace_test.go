package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/hosttest"
	pb "github.com/motley/motley/internal/externalgrpcpb"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/hetznersim"
)

const halfOfHetznersBudget = 1800

// pacedRig is a project of many servers, under a Cluster Autoscaler that loops every ten seconds.
type pacedRig struct {
	*hetznerRig
	// victims are the nodes to scale down next. They are spread over the pages, as servers of all ages would be.
	victims []autoscaler.Node
}

func newPacedRig(tb testing.TB, servers int) *pacedRig {
	r := &pacedRig{hetznerRig: newHetznerRig(tb, hetznersim.Options{CreateTime: 20 * time.Second, ActionTime: 10 * time.Second},
		fmt.Sprint("0:", 2*largestCluster, ":cx23:fsn1:a"), "0:10:cx33:fsn1:b")}
	for range servers {
		r.cloud.AddPoolServer("a")
	}
	nodes := r.nodes()
	for i := range servers {
		r.victims = append(r.victims, nodes[i*617%servers]) // 617 is prime.
	}
	r.start()
	return r
}

// refresh is a loop without its reads, which cost the cloud nothing.
func (r *pacedRig) refresh() {
	r.Clock.Step(hosttest.ScanInterval)
	_, err := r.CA.RPC.Refresh(r.tb.Context(), &pb.Empty{})
	must(r.tb, err)
	r.Settle()
}

// hour returns the requests of an hour in which so many servers are ordered, and then as many deleted, every five minutes.
func (r *pacedRig) hour(batch int) int {
	before := r.cloud.Count("")
	for loop := range 360 {
		switch {
		case batch > 0 && loop%30 == 0:
			created := r.cloud.Count("POST /servers")
			r.increase("a", batch)
			r.Settle()
			r.wantCount("POST /servers", created+batch) // The clock has not moved.
		case batch > 0 && loop%30 == 15:
			r.Look(r.victims[:batch]...)
			must(r.tb, r.CA.Delete(r.tb.Context(), "a", r.victims[:batch]...))
			r.victims = r.victims[batch:]
		}
		r.refresh()
	}
	return r.cloud.Count("") - before
}

// failureShowsAfter returns how long it takes until Cluster Autoscaler hears of a server that fails after Hetzner accepted it.
func (r *pacedRig) failureShowsAfter() time.Duration {
	defer r.cloud.FailActions(hetznersim.ActionFault{Command: "create_server"})()
	ordered := r.Clock.Now()
	r.increase("b", 1)
	view := r.LoopUntil("the failure", 30, func(view autoscaler.View) bool { return len(view.Groups["b"].Failed()) > 0 })
	must(r.tb, r.CA.DeleteFailed(r.tb.Context(), view.Groups["b"]))
	return r.Clock.Now().Sub(ordered)
}

func TestHetznerListingsSpendTheManifestsRequests(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a")
	r.options.Files = map[string][]byte{"hetzner.yaml": []byte(`
listRequestsPerHour: 20
config: {pools: {a: {maxSize: 5, serverType: cx23, location: fsn1, image: debian-12, cloudInit: join}}}
http: [{name: api, url: {$env: HCLOUD_ENDPOINT}, bearer: {$env: HCLOUD_TOKEN}}]`)}
	if requests := (&pacedRig{hetznerRig: r.start()}).hour(0); requests < 15 || requests > 24 {
		t.Errorf("%d requests in an idle hour, want about 20 in place of 60", requests)
	}
}

// standbyHour returns the requests of the chart's second replica, which no Cluster Autoscaler calls, from its start on.
func standbyHour(tb testing.TB) int {
	r := newHetznerRig(tb, hetznersim.Options{}, fmt.Sprint("0:", largestCluster, ":cx23:fsn1:a"))
	for range largestCluster {
		r.cloud.AddPoolServer("a")
	}
	h := hosttest.Start(tb, r.options)
	for range 60 {
		h.Clock.Step(time.Minute)
		// The standby's timer fires in the background.
		time.Sleep(20 * time.Millisecond)
		h.Settle()
	}
	return r.cloud.Count("")
}

// BenchmarkHetznerBudget counts an hour's requests at the largest size, idle and while scaling.
func BenchmarkHetznerBudget(b *testing.B) {
	for b.Loop() {
		small := newPacedRig(b, 10).failureShowsAfter()
		r := newPacedRig(b, largestCluster)
		start := r.cloud.Count("")
		idle := r.hour(0)
		afterIdle := r.failureShowsAfter()
		scaling := r.hour(10)
		afterScaling := r.failureShowsAfter()
		standby := standbyHour(b)
		b.Logf("requests: %d at the start, %d in an idle hour, %d in an hour of scaling, %d on a standby", start, idle, scaling, standby)
		b.Logf("a failed create shows after %s with 10 servers; %s after the idle hour, %s after the hour of scaling", small, afterIdle, afterScaling)
		if start+idle+standby > halfOfHetznersBudget || scaling+standby > halfOfHetznersBudget || max(afterIdle, afterScaling) > small {
			b.Errorf("want at most %d requests an hour with the standby's, and no later failure than with 10 servers", halfOfHetznersBudget)
		}
	}
}
