package hetznersim_test

import (
	"net"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/motley/motley/test/sim/hetznersim"
)

// project is a simulator seen through Hetzner's own client.
type project struct {
	*hetznersim.Cloud
	api     *hcloud.Client
	elapsed atomic.Int64
}

func newProject(t *testing.T, options hetznersim.Options) *project {
	p := &project{}
	options.Token = "token"
	options.Now = func() time.Time { return time.Unix(1_800_000_000, p.elapsed.Load()) }
	p.Cloud = hetznersim.New(options)
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.api = hcloud.NewClient(hcloud.WithEndpoint(server.URL+"/v1"), hcloud.WithToken("token"),
		hcloud.WithRetryOpts(hcloud.RetryOpts{MaxRetries: 0}), hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(0)}))
	return p
}

func order() hcloud.ServerCreateOpts {
	return hcloud.ServerCreateOpts{
		Name: "one", ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{Name: "debian-12"}, Location: &hcloud.Location{Name: "nbg1"},
	}
}

func must[T any](value T, _ *hcloud.Response, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestServerLifeFollowsTheClock(t *testing.T) {
	p, ctx := newProject(t, hetznersim.Options{CreateTime: time.Minute, ActionTime: time.Second}), t.Context()
	p.AddNetwork("net", "10.0.0.0/24", "10.0.1.0/24")
	p.AddFirewall("wall")
	p.AddSSHKey("key")
	p.AddPlacementGroup("spread")
	opts := order()
	opts.StartAfterCreate = new(false)
	opts.PublicNet = &hcloud.ServerCreatePublicNet{EnableIPv6: true}
	opts.SSHKeys = []*hcloud.SSHKey{must(p.api.SSHKey.Get(ctx, "key"))}
	opts.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: *must(p.api.Firewall.Get(ctx, "wall"))}}
	opts.PlacementGroup = must(p.api.PlacementGroup.Get(ctx, "spread"))
	server := must(p.api.Server.Create(ctx, opts)).Server
	after := func(d time.Duration, want hcloud.ServerStatus) {
		t.Helper()
		p.elapsed.Add(int64(d))
		server = must(p.api.Server.GetByName(ctx, "one"))
		if server.Status != want {
			t.Fatalf("status = %s, want %s", server.Status, want)
		}
	}

	after(59*time.Second, "initializing")
	if _, _, err := p.api.Server.Poweron(ctx, server); !hcloud.IsError(err, hcloud.ErrorCodeLocked) {
		t.Fatalf("power on while it is created: %v", err)
	}
	after(time.Second, "off")
	_, second, _ := net.ParseCIDR("10.0.1.0/24")
	must(p.api.Server.AttachToNetwork(ctx, server, hcloud.ServerAttachToNetworkOpts{Network: must(p.api.Network.Get(ctx, "net")), IPRange: second}))
	after(time.Second, "off")
	must(p.api.Server.Poweron(ctx, server))
	after(0, "starting")
	after(time.Second, "running")
	if !second.Contains(server.PrivateNet[0].IP) || !server.PublicNet.IPv4.IsUnspecified() || server.PublicNet.IPv6.IsUnspecified() ||
		len(server.PublicNet.Firewalls) != 1 || len(server.PlacementGroup.Servers) != 1 || server.Location.Name != "nbg1" || server.Image.Name != "debian-12" {
		t.Errorf("server = %+v", server)
	}
	if history, err := p.api.Server.Action.AllFor(ctx, server, hcloud.ActionListOpts{}); err != nil || len(history) != 3 {
		t.Errorf("history = %v, %v", history, err)
	}
	must(p.api.Server.DeleteWithResult(ctx, server))
	after(0, "deleting")
	p.elapsed.Add(int64(time.Second))
	if left := must(p.api.Server.GetByID(ctx, server.ID)); left != nil {
		t.Errorf("still there: %+v", left)
	}
}

func TestPagingAndSelectors(t *testing.T) {
	p := newProject(t, hetznersim.Options{})
	for range 60 {
		p.AddPoolServer("a")
		p.AddPoolServer("b")
	}
	p.AddServer(hetznersim.Server{})
	for selector, want := range map[string]int{"": 121, "hcloud/node-group": 120, "!hcloud/node-group": 1, "hcloud/node-group=a": 60, "hcloud/node-group notin (a,b)": 1} {
		before := p.Count("GET /servers")
		servers, err := p.api.Server.AllWithOpts(t.Context(), hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{LabelSelector: selector, PerPage: 500}})
		if pages := p.Count("GET /servers") - before; err != nil || len(servers) != want || pages != (want+49)/50 {
			t.Errorf("%q: %d servers in %d pages, %v; want %d", selector, len(servers), pages, err, want)
		}
	}
}

func TestCatalogue(t *testing.T) {
	p, ctx := newProject(t, hetznersim.Options{}), t.Context()
	retired := must(p.api.ServerType.GetByName(ctx, "cx22"))
	if !retired.Locations[0].IsDeprecated() || retired.Pricings[0].Hourly.Net != "0.0060000000" {
		t.Errorf("cx22 = %+v", retired)
	}
	snapshot := hetznersim.Image{Architecture: "arm", Labels: map[string]string{"os": "talos"}}
	p.AddImage(snapshot)
	newest := p.AddImage(snapshot)
	p.AddImage(hetznersim.Image{Labels: snapshot.Labels})
	images, err := p.api.Image.AllWithOpts(ctx, hcloud.ImageListOpts{
		ListOpts: hcloud.ListOpts{LabelSelector: "os=talos"}, Architecture: []hcloud.Architecture{"arm"}, Sort: []string{"created:desc"},
	})
	if err != nil || len(images) != 2 || images[0].ID != newest {
		t.Errorf("snapshots = %v, %v", images, err)
	}
}

func TestRefusedCreates(t *testing.T) {
	for code, arrange := range map[hcloud.ErrorCode]func(*project){
		"unauthorized":            func(p *project) { p.SetToken("another") },
		"rate_limit_exceeded":     func(p *project) { p.SetRemaining(0) },
		"resource_unavailable":    func(p *project) { p.SetSoldOut("cx23", "nbg1", true) },
		"resource_limit_exceeded": func(p *project) { p.SetQuota(0) },
		"invalid_input":           func(p *project) { p.RemoveServerType("cx23") },
		"uniqueness_error":        func(p *project) { p.AddServer(hetznersim.Server{Name: "one"}) },
		"maintenance":             func(p *project) { p.Inject(hetznersim.Fault{Route: "POST /servers", Status: 403, Code: "maintenance"}) },
	} {
		p := newProject(t, hetznersim.Options{})
		arrange(p)
		before := len(p.Servers())
		if _, _, err := p.api.Server.Create(t.Context(), order()); !hcloud.IsError(err, code) || len(p.Servers()) != before {
			t.Errorf("want %s and no server, got %v and %v", code, err, p.Servers())
		}
	}
}

func TestLostReplyStillCreates(t *testing.T) {
	p := newProject(t, hetznersim.Options{})
	p.Inject(hetznersim.Fault{LoseReply: true, Times: 1})
	if _, _, err := p.api.Server.Create(t.Context(), order()); err == nil {
		t.Error("the reply arrived")
	}
	if server := must(p.api.Server.GetByName(t.Context(), "one")); server == nil || server.Status != "running" {
		t.Errorf("server = %+v", server)
	}
}

func TestFailedAction(t *testing.T) {
	for vanish, left := range map[bool]int{false: 1, true: 0} {
		p := newProject(t, hetznersim.Options{})
		p.FailActions(hetznersim.ActionFault{Command: "create_server", Code: "resource_unavailable", Vanish: vanish})
		created := must(p.api.Server.Create(t.Context(), order()))
		if err := p.api.Action.WaitFor(t.Context(), created.Action); err == nil || len(p.Servers()) != left {
			t.Errorf("vanish=%t: %v, servers %v", vanish, err, p.Servers())
		}
	}
}

func TestRateLimitRefillsOneASecond(t *testing.T) {
	p := newProject(t, hetznersim.Options{})
	p.SetRemaining(10)
	p.elapsed.Add(int64(5500 * time.Millisecond))
	_, res, err := p.api.Server.List(t.Context(), hcloud.ServerListOpts{})
	if err != nil || res.Meta.Ratelimit.Limit != 3600 || res.Meta.Ratelimit.Remaining != 14 {
		t.Errorf("rate limit = %+v, %v", res.Meta.Ratelimit, err)
	}
}
