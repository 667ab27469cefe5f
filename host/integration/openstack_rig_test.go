package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/openstacksim"
)

// openstackRig is the host with the openstack plugin, and gophercloud as a second view of the same project.
type openstackRig struct {
	*hosttest.Host
	tb       testing.TB
	keystone string
	cluster  string
	manifest string
	nova     *gophercloud.ServiceClient
	// pause is what a real cloud gets between two loops.
	pause time.Duration
}

// newOpenStackRig uses the real cloud that `make test-openstack` names, and otherwise a simulator with pages as short.
func newOpenStackRig(t *testing.T, cluster string) *openstackRig {
	keystone := os.Getenv("OPENSTACK_TEST_URL")
	if keystone == "" {
		return simulatedOpenStackRig(t, openstacksim.New(openstacksim.Options{PageSize: 2, Lag: 2}), cluster)
	}
	t.Log("against the real OpenStack at", keystone)
	r := openstackRigAt(t, keystone, cluster)
	r.pause = 2 * time.Second
	return r
}

func simulatedOpenStackRig(tb testing.TB, cloud *openstacksim.Cloud, cluster string) *openstackRig {
	api := httptest.NewServer(cloud)
	tb.Cleanup(api.Close)
	return openstackRigAt(tb, api.URL+"/identity/v3", cluster)
}

func openstackRigAt(tb testing.TB, keystone, cluster string) *openstackRig {
	provider, err := openstack.AuthenticatedClient(tb.Context(), gophercloud.AuthOptions{
		IdentityEndpoint: keystone, Username: "demo", Password: "demo", DomainID: "default", TenantName: "demo",
	})
	must(tb, err)
	endpoint, err := provider.EndpointLocator(gophercloud.EndpointOpts{Type: "compute", Availability: gophercloud.AvailabilityPublic})
	must(tb, err)
	nova := &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: endpoint, Type: "compute", Microversion: "2.67"}
	return &openstackRig{tb: tb, keystone: keystone, cluster: cluster, nova: nova}
}

// openrc has the variables of the file that Horizon offers.
func (r *openstackRig) openrc() map[string]string {
	return map[string]string{
		"OS_AUTH_URL": r.keystone, "OS_USERNAME": "demo", "OS_PASSWORD": "demo", "OS_PROJECT_NAME": "demo", "OS_USER_DOMAIN_NAME": "Default",
		"OS_PROJECT_DOMAIN_ID": "default", "OS_REGION_NAME": "RegionOne", "OS_INTERFACE": "public", "OS_IDENTITY_API_VERSION": "3",
	}
}

// start takes each pool as the YAML keys in which it differs from one that works. Without a computeURL, Nova's comes from the catalog.
func (r *openstackRig) start(env map[string]string, computeURL string, pools ...string) {
	env["COMPUTE_URL"] = computeURL
	working := []string{
		"maxSize: 2000", "flavor: small", "image: debian", "networks: [private]", fmt.Sprintf("userData: %q", openstackUserData),
		"options: {maxNodeProvisionTime: 10h}", // A real build takes many loops.
	}
	for i := range pools {
		for _, setting := range working {
			if key, _, _ := strings.Cut(setting, " "); !strings.Contains(pools[i], key) {
				pools[i] += ", " + setting
			}
		}
	}
	r.manifest = fmt.Sprintf(`
groupPrefix: ""
config: {region: RegionOne, pools: [{%s}]}
http:
  - {name: compute, openstack: {service: compute}, methods: [GET, POST, DELETE], url: {$env: COMPUTE_URL}}
  - {name: image, openstack: {service: image}}
  - {name: network, openstack: {service: network}}
`, strings.Join(pools, "}, {"))
	options := hosttest.Options{Bundled: []string{"openstack"}, Env: env, Files: map[string][]byte{"openstack.yaml": []byte(r.manifest)}}
	options.Server.ClusterName, options.Server.StateDir = r.cluster, r.tb.TempDir()
	r.Host = hosttest.Start(r.tb, options)
	r.LoopUntil("a listing", 5, func(v autoscaler.View) bool { return len(v.Groups) > 0 })
}

const openstackUserData = "#cloud-config\nruncmd: [join --token the-clusters-secret]\n"

// servers returns a pool's, those that are being deleted included.
func (r *openstackRig) servers(pool string) []servers.Server {
	r.tb.Helper()
	pager := servers.List(r.nova, servers.ListOpts{Tags: "motley-cluster=" + r.cluster + ",motley-pool=" + pool})
	pages, err := pager.AllPages(r.tb.Context())
	if gophercloud.ResponseCodeIs(err, http.StatusBadRequest) { // The last server of a page went before the next page.
		pages, err = pager.AllPages(r.tb.Context())
	}
	must(r.tb, err)
	all, err := servers.ExtractServers(pages)
	must(r.tb, err)
	return all
}

// openstackNodes returns the Nodes of the servers that run, with the provider IDs of a regional cloud controller.
func openstackNodes(all []servers.Server) (nodes []autoscaler.Node) {
	for _, s := range all {
		if s.Status == "ACTIVE" && s.TaskState == "" {
			nodes = append(nodes, autoscaler.Node{Name: s.Name, ProviderID: "openstack://RegionOne/" + s.ID})
		}
	}
	return nodes
}

// until loops with a pool's running servers as Nodes.
func (r *openstackRig) until(what, pool string, done func(autoscaler.View, []servers.Server) bool) (autoscaler.View, []servers.Server) {
	r.tb.Helper()
	for range 150 {
		all := r.servers(pool)
		if view := r.Loop(openstackNodes(all)...); done(view, all) {
			return view, all
		}
		time.Sleep(r.pause)
	}
	r.tb.Fatalf("gave up waiting for %s; the pool has %+v; status: %+v", what, r.servers(pool), r.Report())
	return autoscaler.View{}, nil
}

// awaitSize waits until Nova and Motley agree on that many servers, which all run.
func (r *openstackRig) awaitSize(pool string, size int) []servers.Server {
	r.tb.Helper()
	_, all := r.until(fmt.Sprint(size, " running servers in ", pool), pool, func(v autoscaler.View, all []servers.Server) bool {
		nodes, g := openstackNodes(all), v.Groups[pool]
		return len(all) == size && len(nodes) == size && g.Target == size && len(g.Instances) == size &&
			!slices.ContainsFunc(nodes, func(n autoscaler.Node) bool { return v.Nodes[n.Name].ID != pool || v.Pinned(n.Name) })
	})
	return all
}
