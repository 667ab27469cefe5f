package integration

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/hetznersim"
)

const hetznerRigToken = "the-first-projects-token"

// hetznerRig is the host with the bundled hetzner plugin, and a simulated project on the same clock.
type hetznerRig struct {
	*hosttest.Host
	tb      testing.TB
	cloud   *hetznersim.Cloud
	options hosttest.Options
}

// newHetznerRig leaves the project and the options open to changes until start.
func newHetznerRig(tb testing.TB, timing hetznersim.Options, specs ...string) *hetznerRig {
	clock := hosttest.NewClock()
	timing.Token, timing.Now = hetznerRigToken, clock.Now
	r := &hetznerRig{tb: tb, cloud: hetznersim.New(timing), options: hosttest.Options{Clock: clock, Bundled: []string{"hetzner"}}}
	r.options.Server.Nodes = specs
	r.options.Env = map[string]string{
		"HCLOUD_ENDPOINT": hetznerEndpoint(tb, r.cloud), "HCLOUD_TOKEN": hetznerRigToken + "\n",
		"HCLOUD_CLOUD_INIT": base64.StdEncoding.EncodeToString([]byte("join")), "HCLOUD_IMAGE": "ubuntu-24.04",
	}
	return r
}

func hetznerEndpoint(tb testing.TB, cloud http.Handler) string {
	api := httptest.NewServer(cloud)
	tb.Cleanup(api.Close)
	return api.URL + "/v1"
}

func (r *hetznerRig) setNodeConfigs(entries string) {
	config := `{"imagesForArch": {"amd64": "ubuntu-24.04"}, "nodeConfigs": {` + entries + `}}`
	r.options.Env["HCLOUD_CLUSTER_CONFIG"] = base64.StdEncoding.EncodeToString([]byte(config))
}

func (r *hetznerRig) start() *hetznerRig {
	r.tb.Helper()
	r.Host = hosttest.Start(r.tb, r.options)
	r.Loop()
	return r
}

func (r *hetznerRig) increase(group string, delta int) {
	r.tb.Helper()
	must(r.tb, r.CA.Increase(r.tb.Context(), group, delta))
}

// second is a loop of a Cluster Autoscaler with --scan-interval=1s, which asks the most of a cloud.
func (r *hetznerRig) second() {
	r.tb.Helper()
	r.Settle()
	r.Clock.Step(time.Second)
	r.Look()
	r.Settle()
}

// nodes returns the Nodes that the running servers register as.
func (r *hetznerRig) nodes() (nodes []autoscaler.Node) {
	for _, s := range r.cloud.Servers() {
		if s.Status == "running" {
			nodes = append(nodes, hetznerRigNode(s))
		}
	}
	return nodes
}

func hetznerRigNode(s hetznersim.Server) autoscaler.Node {
	return autoscaler.Node{Name: s.Name, ProviderID: s.ProviderID()}
}

// converge acts as Cluster Autoscaler does when pool a needs size nodes, until the cloud and Motley
// agree on that many running servers. It returns how many failed creates it had deleted.
func (r *hetznerRig) converge(size int) (failures int) {
	const group = "a"
	r.tb.Helper()
	for range 150 {
		nodes := r.nodes()
		view := r.Loop(nodes...)
		g := view.Groups[group]
		switch {
		case len(g.Failed()) > 0:
			failures += len(g.Failed())
			must(r.tb, r.CA.DeleteFailed(r.tb.Context(), g))
		case g.Target < size:
			r.increase(group, size-g.Target)
		case g.Target > size && len(nodes) > 0 && view.Nodes[nodes[0].Name].ID == group && !view.Pinned(nodes[0].Name):
			must(r.tb, r.CA.Delete(r.tb.Context(), group, nodes[0]))
		case len(nodes) == size && len(r.cloud.Servers()) == size && len(g.Instances) == size && !strings.Contains(strings.Join(g.InstanceIDs(), " "), "placeholder"):
			return failures
		}
	}
	r.tb.Fatalf("the cloud has %+v, want %d running servers; status: %+v", r.cloud.Servers(), size, r.Report())
	return failures
}

// wantCount fails the test unless the project has had that many requests on a route.
func (r *hetznerRig) wantCount(route string, want int) {
	r.tb.Helper()
	if got := r.cloud.Count(route); got != want {
		r.tb.Errorf("%d requests on %s, want %d", got, cmp.Or(route, "any route"), want)
	}
}
