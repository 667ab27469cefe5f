package integration

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/test/harness/autoscaler"
)

// These tests run against the simulator in `make test`, and against real OpenStack in `make test-openstack`.
// There they share one project, as two clusters.

func TestOpenStackScales(t *testing.T) {
	t.Parallel()
	r := newOpenStackRig(t, "scaling")
	clouds := filepath.Join(t.TempDir(), "clouds.yaml")
	must(t, os.WriteFile(clouds, []byte(`clouds:
  other: {auth: {auth_url: "http://127.0.0.1:1"}}
  ours:
    region_name: RegionOne
    auth: {auth_url: "`+r.keystone+`", username: demo, password: demo, project_name: demo, user_domain_name: Default}
`), 0o600))
	r.start(map[string]string{"OS_CLIENT_CONFIG_FILE": clouds, "OS_CLOUD": "ours"}, "",
		"name: full, zone: nova, keyPair: operator, securityGroups: [nodes], configDrive: true, metadata: {team: a}, labels: {team: a, bad: two words}",
		"name: sold-out, flavor: fits-nowhere",
		"name: over-quota, flavor: over-quota",
		"name: no-key, keyPair: nobody",
		"name: no-zone, zone: nowhere",
		"name: no-group, securityGroups: nothing",
		"name: bad-field, metadata: {a/b: c}",
		"name: no-flavor, flavor: enormous",
		"name: no-image, image: 00000000-0000-0000-0000-000000000000",
		"name: no-network, networks: [private, elsewhere]",
		"name: volume, bootVolume: {size: 50}",
	)

	openstackTemplates(t, r)
	openstackUpAndDown(t, r)
	openstackRefusals(t, r)
	openstackBootVolume(t, r)
	openstackOutdated(t, r)
	openstackSecrets(t, r)
}

func openstackTemplates(t *testing.T, r *openstackRig) {
	groups := r.Loop().Groups
	full := groups["full"].Template
	if c := full.Status.Capacity; c.Cpu().String() != "2" || c.Memory().String() != "4Gi" || c.StorageEphemeral().String() != "20Gi" {
		t.Errorf("the capacity is %v", c)
	}
	for key, want := range map[string]string{
		corev1.LabelInstanceTypeStable: "small", corev1.LabelTopologyZone: "nova", corev1.LabelTopologyRegion: "RegionOne", "team": "a", "bad": "",
	} {
		if got := full.Labels[key]; got != want {
			t.Errorf("the label %s is %q, want %q", key, got, want)
		}
	}
	r.WantProblem("full", "labels.bad is ignored")
	for pool, missing := range map[string]string{"no-flavor": "enormous", "no-image": "00000000", "no-network": "elsewhere"} {
		r.WantProblem(pool, missing, "has none of that name or ID")
		if groups[pool].Max != 0 {
			t.Errorf("%s may grow to %d", pool, groups[pool].Max)
		}
	}
}

func openstackUpAndDown(t *testing.T, r *openstackRig) {
	must(t, r.CA.Increase(t.Context(), "full", 3))
	all := r.awaitSize("full", 3)
	if s := all[0]; s.KeyName != "operator" || s.AvailabilityZone != "nova" || s.Metadata["team"] != "a" ||
		len(s.SecurityGroups) != 1 || s.SecurityGroups[0]["name"] != "nodes" || s.Addresses["private"] == nil {
		t.Errorf("the server is %+v", s)
	}

	must(t, servers.Lock(t.Context(), r.nova, all[0].ID).Err)
	r.until("the locked server to be pinned", "full", func(v autoscaler.View, _ []servers.Server) bool { return v.Pinned(all[0].Name) })
	r.WantProblem(all[0].Name, "is locked")
	must(t, servers.Unlock(t.Context(), r.nova, all[0].ID).Err)

	must(t, r.CA.Delete(t.Context(), "full", openstackNodes(all)[1]))
	left := r.awaitSize("full", 2)
	if slices.ContainsFunc(left, func(s servers.Server) bool { return s.ID == all[1].ID }) {
		t.Fatalf("another server than %s went", all[1].ID)
	}
	must(t, r.CA.Delete(t.Context(), "full", openstackNodes(left)...))
	r.awaitSize("full", 0)
}

func openstackRefusals(t *testing.T, r *openstackRig) {
	for _, want := range []struct{ pool, kind, message string }{
		{"sold-out", "sold-out", "No valid host"},
		{"over-quota", "over-quota", "Quota exceeded for cores"},
		{"no-key", "misconfigured", "Invalid key_name"},
		{"no-zone", "misconfigured", "availability zone is not available"},
		{"no-group", "misconfigured", "security_group"},
		{"bad-field", "misconfigured", "field/attribute metadata. (badRequest"},
	} {
		must(t, r.CA.Increase(t.Context(), want.pool, 1))
		view, _ := r.until("a failure", want.pool, func(v autoscaler.View, _ []servers.Server) bool { return len(v.Groups[want.pool].Failed()) > 0 })
		failure := view.Groups[want.pool].Failed()[0].GetStatus().GetError()
		if failure.GetCode() != want.kind || !strings.Contains(failure.GetMessage(), want.message) {
			t.Errorf("%s fails with %v, want %s and %q", want.pool, failure, want.kind, want.message)
		}
		must(t, r.CA.DeleteFailed(t.Context(), view.Groups[want.pool]))
		r.awaitSize(want.pool, 0)
	}
}

// The real cloud has no Cinder, so there Nova accepts the order and then fails the build.
func openstackBootVolume(t *testing.T, r *openstackRig) {
	must(t, r.CA.Increase(t.Context(), "volume", 1))
	view, _ := r.until("the end of the build", "volume", func(v autoscaler.View, all []servers.Server) bool {
		return len(v.Groups["volume"].Failed()) > 0 || (len(all) == 1 && v.Nodes[all[0].Name].ID == "volume")
	})
	g := view.Groups["volume"]
	all := r.servers("volume")
	if len(all) != 1 || all[0].Image != nil || g.Template.Status.Capacity.StorageEphemeral().String() != "50Gi" {
		t.Fatalf("the servers are %+v, and the group is %+v", all, g)
	}
	if len(g.Failed()) > 0 {
		must(t, r.CA.DeleteFailed(t.Context(), g))
	} else {
		must(t, r.CA.Delete(t.Context(), "volume", openstackNodes(all)...))
	}
	r.awaitSize("volume", 0)
}

func openstackOutdated(t *testing.T, r *openstackRig) {
	must(t, r.CA.Increase(t.Context(), "full", 1))
	all := r.awaitSize("full", 1)
	outdated := func() string { return r.Routes()[all[0].Name].Outdated }
	if outdated() != "" {
		t.Errorf("a new server is outdated: %s", outdated())
	}

	// Glance takes a colon in a name for an operator, unless the plugin takes care.
	edit := strings.NewReplacer("flavor: small", "flavor: over-quota", "image: debian", "image: 'debian:13'", "join --token", "join --label a --token")
	r.Write("openstack.yaml", []byte(edit.Replace(r.manifest)))
	r.Await("the server to be outdated", func() bool {
		r.Loop(openstackNodes(all)...)
		return outdated() != ""
	})
	for _, want := range []string{"its flavor is small, not over-quota", fmt.Sprint("its image is ", all[0].Image["id"], ", not "), "its user data"} {
		if !strings.Contains(outdated(), want) {
			t.Errorf("the server is outdated as %q, want %q", outdated(), want)
		}
	}
	must(t, r.CA.Delete(t.Context(), "full", openstackNodes(all)...))
	r.awaitSize("full", 0)
}

func openstackSecrets(t *testing.T, r *openstackRig) {
	shown := r.Log() + r.Get("/status") + r.Get("/metrics")
	for _, secret := range []string{"the-clusters-secret", base64.StdEncoding.EncodeToString([]byte(openstackUserData))[:24]} {
		if strings.Contains(shown, secret) {
			t.Errorf("the log or the status has %q", secret)
		}
	}
}

// A create is one write, and a delete a read and a write. The host ends after Nova has taken each, and before it has the reply.
func TestOpenStackSurvivesRestarts(t *testing.T) {
	t.Parallel()
	r := newOpenStackRig(t, "restarts")
	nova, err := url.Parse(r.nova.Endpoint)
	must(t, err)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: nova.Scheme, Host: nova.Host})
	var cutAt atomic.Value
	var creates atomic.Int32
	taken := make(chan struct{})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost {
			creates.Add(1)
		}
		if !cutAt.CompareAndSwap(req.Method+" "+strings.TrimPrefix(req.URL.Path, nova.Path), "") {
			forward.ServeHTTP(w, req)
			return
		}
		forward.ServeHTTP(httptest.NewRecorder(), req)
		taken <- struct{}{}
		<-req.Context().Done()
	}))
	t.Cleanup(proxy.Close)
	r.start(r.openrc(), proxy.URL+nova.Path, "name: plain")
	restartAfter := func(request string, change func() error) {
		cutAt.Store(request)
		go func() { _ = change() }() // The restart may cut this call off too.
		<-taken
		r.Host = r.Restart()
	}

	restartAfter("POST servers", func() error { return r.CA.Increase(t.Context(), "plain", 1) })
	r.awaitSize("plain", 1)
	must(t, r.CA.Increase(t.Context(), "plain", 1))
	all := r.awaitSize("plain", 2)

	remove := func(i int) func() error {
		return func() error { return r.CA.Delete(t.Context(), "plain", openstackNodes(all)[i]) }
	}
	restartAfter("DELETE servers/"+all[0].ID, remove(0))
	r.awaitSize("plain", 1)
	// Without an API server, a delete that has not begun needs the word of the Cluster Autoscaler that is connected now.
	restartAfter("GET servers/"+all[1].ID, remove(1))
	r.awaitSize("plain", 1)
	must(t, remove(1)())
	r.awaitSize("plain", 0)
	if creates.Load() != 2 {
		t.Errorf("Nova got %d creates for 2 servers", creates.Load())
	}
}
