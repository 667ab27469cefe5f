package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/hetznersim"
)

func TestTemplate(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools(`a: {serverType: CAX11, location: NBG1, reserved: {cpu: 300m, memory: 600Mi, ephemeral-storage: 1Gi}, options: {scaleDownUnneededTime: 50m}},
			b: {memoryOverheadPercent: 0, maxPods: 200, omitLabels: topology.kubernetes.io/zone}`)
		a, b := r.group("a"), r.group("b")
		r.equal("template", a.Template, &sdk.Template{
			Capacity:    map[string]string{"cpu": "2", "memory": "4096Mi", "ephemeral-storage": "40Gi", "pods": "110"},
			Allocatable: map[string]string{"cpu": "1700m", "memory": "3209Mi", "ephemeral-storage": "37122Mi"},
			Labels: map[string]string{
				"kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64", "hcloud/node-group": "a",
				"node.kubernetes.io/instance-type": "cax11", "beta.kubernetes.io/instance-type": "cax11",
				"topology.kubernetes.io/region": "nbg1", "topology.kubernetes.io/zone": "nbg1-dc3",
				"csi.hetzner.cloud/location": "nbg1", "instance.hetzner.cloud/provided-by": "cloud",
			},
			OptionalLabels: []string{"hcloud/node-group", "topology.kubernetes.io/zone"},
		})
		r.equal("price and options", []any{a.HourlyPrice, a.Options, b.Options}, []any{0.0053, &sdk.Options{ScaleDownUnneededTime: "50m"}, (*sdk.Options)(nil)})
		r.equal("overrides", []string{b.Template.Allocatable["memory"], b.Template.Capacity["pods"], b.Template.Labels["topology.kubernetes.io/zone"]}, []string{"4096Mi", "200", ""})
	})
}

func TestLabelsThatNodesMayLack(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools("a: {labels: {hcloud/node-group: a}}")
		r.equal("optional beside a written one", r.group("a").Template.OptionalLabels, []string{zoneLabel})
		for enabled, zone := range map[string]string{"false": "", "True": "fsn1-dc14", "never": "fsn1-dc14"} {
			r.configure(fmt.Sprintf(`{nodes: ["0:1:cx23:fsn1:a"], legacy: {cloudInit: eA==, image: debian-12, zoneLabel: %q}}`, enabled))
			r.equal("zone with "+enabled, r.group("a").Template.Labels[zoneLabel], zone)
			r.equal("warned of "+enabled, strings.Contains(fmt.Sprint(r.list().Warnings), "HCLOUD_INSTANCES_ZONE_LABEL_ENABLED"), enabled == "never")
		}
	})
}

func TestTypesAreJudgedPerLocation(t *testing.T) {
	withRig(t, func(r *rig) {
		r.SetOffer("cx23", "fsn1", hetznersim.Offer{RetiredAfter: time.Now().Add(48 * time.Hour)})
		r.SetOffer("cx23", "hel1", hetznersim.Offer{Unavailable: true})
		r.RemoveServerType("cx33")
		r.pools("a: {}, b: {location: nbg1}, hinted: {location: hel1}, gone: {serverType: cx33}")
		r.says(r.group("a").Warnings, `"cx23" is deprecated in fsn1`, "2000-01-03", "such as cpx22")
		r.says(r.group("hinted").Warnings, "unavailable in hel1")
		r.says(r.group("gone").CannotGrow, `pool "gone"`, `"cx33" is not in Hetzner's catalogue`, "current server type")
		r.boot("hinted")
		r.boot("a")

		time.Sleep(48 * time.Hour)
		retired := r.group("a")
		r.says(retired.CannotGrow, `pool "a"`, `"cx23" was retired in fsn1 on 2000-01-03`)
		r.equal("retired pool", []any{len(retired.Instances), retired.Template != nil, retired.Frozen == nil}, []any{1, true, true})
		r.equal("other location", r.group("b").CannotGrow == nil, true)
	})
}

func TestClusterName(t *testing.T) {
	withRig(t, func(r *rig) {
		r.cluster = "prod"
		r.pools("a: {}")
		own := r.boot("a")
		unlabelled := r.AddServer(hetznersim.Server{Status: "off", Image: own.Image, Labels: map[string]string{poolLabel: "a"}})
		foreign := r.AddServer(hetznersim.Server{Labels: map[string]string{poolLabel: "a", clusterLabel: "test"}})
		r.equal("label", own.Labels[clusterLabel], "prod")
		r.equal("instances", r.group("a").Instances, []sdk.Instance{
			{ID: own.ProviderID(), Name: own.Name, State: sdk.Running},
			{ID: unlabelled.ProviderID(), Name: unlabelled.Name, State: sdk.Running, Adopted: true},
		})
		r.fails(r.plugin.Delete(r.ctx, ref("a", foreign.ProviderID())), sdk.Misconfigured, "left alone")

		r.cluster = ""
		r.pools("a: {}")
		r.equal("without a name", r.only(), sdk.Instance{ID: unlabelled.ProviderID(), Name: unlabelled.Name, State: sdk.Running})
		r.says(r.list().Warnings, "--cluster-name")
	})
}

func TestServersGetOutdatedThenOrphaned(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools("a: {}")
		s := r.boot("a")
		r.equal("warnings", len(r.group("a").Warnings), 0)
		r.equal("outdated", r.only().Outdated, "")
		r.pools("a: {image: ubuntu-24.04}")
		r.says(r.only().Outdated, "its image is")
		r.pools("a: {serverType: CX33}")
		r.equal("outdated", r.only().Outdated, "its type is cx23, not cx33")
		r.pools("a: {cloudInit: another}")
		r.says(r.only().Outdated, "its user data's checksum is")
		r.pools("")
		listing := r.list()
		r.says(listing.Warnings, `pool "a" is not configured`, s.Name)
		r.says(listing.Fixed, s.ProviderID(), "orphaned")
		r.equal("servers", len(r.Servers()), 1)

		// Without our cluster's label it may be another's, so it is reported only if it is a node.
		r.cluster = "prod"
		r.pools("")
		listing = r.list()
		r.equal("warnings", len(listing.Warnings), 0)
		r.says(listing.Fixed[0].Warning, s.Name, "orphaned")
	})
}

func TestDeleteBetweenPagesHidesNoServer(t *testing.T) {
	for _, total := range []int{51, 120} {
		withRig(t, func(r *rig) {
			r.pools("a: {}")
			for range total {
				r.AddPoolServer("a")
			}
			r.list()
			r.Inject(hetznersim.Fault{Route: "GET /servers", Skip: 1, Times: 1, Before: func() { r.RemoveServer(r.Servers()[0].ID) }})
			shifted := r.Servers()[pageSize]
			r.says(r.group("a").Instances, shifted.ProviderID())
		})
	}
}

func TestListingIsWholeOrAnError(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools("a: {}")
		for range 60 {
			r.AddPoolServer("a")
		}
		r.Inject(hetznersim.Fault{Skip: 1, Times: 1, Status: 500})
		_, err := r.plugin.List(r.ctx)
		r.fails(err, sdk.Transient)
		for _, body := range []string{``, `<html>`, `{}`, `{"servers": null}`, `{"servers": [{"id": 1}`, `{"servers": [{}]}`, `{"servers": [], "meta": {"pagination": {"next_page": 1}}}`} {
			r.api = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
			_, err := r.plugin.List(r.ctx)
			r.fails(err, sdk.Transient, "no readable")
		}
	})
}

func TestOptionalFieldsMayBeAbsent(t *testing.T) {
	withRig(t, func(r *rig) {
		optional := regexp.MustCompile(`"(locations|last_page|total_entries|next_actions|private_net|deprecation|created)":`)
		r.api = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			reply := httptest.NewRecorder()
			r.ServeHTTP(reply, req)
			w.WriteHeader(reply.Code)
			fmt.Fprint(w, optional.ReplaceAllString(reply.Body.String(), `"other":`))
		})
		r.pools("a: {}")
		r.boot("a")
		r.equal("pool", []any{r.only().State, r.group("a").HourlyPrice}, []any{sdk.Running, 0.0048})
	})
}

func TestFailedLookupsHideNoServer(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools(fmt.Sprintf("a: {sshKeys: %d}", r.AddSSHKey("key")))
		r.AddPoolServer("a")
		heal := r.Inject(hetznersim.Fault{Route: "GET /server_types", Status: 500})
		r.Inject(hetznersim.Fault{Route: "GET /ssh_keys", Status: 500})
		g := r.group("a")
		r.equal("pool", []any{len(g.Instances), g.Template == nil}, []any{1, true})
		r.says(g.Warnings, `serverType "cx23" cannot be looked up`)
		r.equal("requests of the next listing", r.cost(func() { r.list() }), 1)
		_, err := r.tryCreate("a")
		r.fails(err, sdk.Transient)

		heal()
		r.equal("keys, sent by their ID", len(r.boot("a").SSHKeys), 1)
		r.Inject(hetznersim.Fault{Route: "GET /server_types", Status: 500})
		time.Sleep(time.Hour)
		r.equal("the last catalogue serves", r.group("a").Template != nil, true)
	})
}

func TestFirstLookupRidesOutOneFault(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools("a: {}")
		r.Inject(hetznersim.Fault{Route: "GET /server_types", Status: 500, Times: 1})
		r.equal("has a template", r.group("a").Template != nil, true)
	})
}

func TestLookupsGiveWayOnlyNearTheDeadline(t *testing.T) {
	for _, c := range []struct {
		allowed, serversTake time.Duration
		looksUp              bool
	}{
		{time.Minute, 30 * time.Second, true}, {time.Minute, 40 * time.Second, false},
		{10 * time.Second, time.Second, true}, {10 * time.Second, 6 * time.Second, false},
	} {
		withRig(t, func(r *rig) {
			r.pools("a: {}")
			r.AddPoolServer("a")
			r.Inject(hetznersim.Fault{Route: "GET /servers", Latency: c.serversTake})
			ctx, cancel := context.WithTimeout(r.ctx, c.allowed)
			defer cancel()
			listing, err := r.plugin.List(ctx)
			r.must(err)
			g := listing.Groups[0]
			r.equal(fmt.Sprint(c.serversTake, " of ", c.allowed), []any{len(g.Instances), g.Template != nil}, []any{1, c.looksUp})
		})
	}
}

func TestLookupsFollowTheProject(t *testing.T) {
	withRig(t, func(r *rig) {
		talos := hetznersim.Image{Labels: map[string]string{"os": "talos"}}
		r.AddImage(talos)
		r.pools("a: {network: net, image: os=talos}")
		r.says(r.group("a").CannotGrow, `"net" does not exist`)
		first := r.AddNetwork("net")
		time.Sleep(missingLife)
		r.equal("grows once the network exists", r.group("a").CannotGrow == nil, true)

		r.RemoveNetwork(first)
		second, newest := r.AddNetwork("net"), r.AddImage(talos)
		_, err := r.tryCreate("a")
		r.fails(err, sdk.Misconfigured, "network not found")
		r.list()
		s := r.boot("a")
		r.equal("network and image", []int64{s.Networks[0].Network, s.Image}, []int64{second, newest})
	})
}

func TestIdleHourWithEveryKindOfLookup(t *testing.T) {
	withRig(t, func(r *rig) {
		r.AddNetwork("net")
		r.AddFirewall("wall")
		r.AddSSHKey("key")
		r.AddImage(hetznersim.Image{Labels: map[string]string{"os": "talos"}})
		r.AddImage(hetznersim.Image{Labels: map[string]string{"os": "talos"}, Architecture: "arm"})
		var pools []string
		for i := range 20 {
			name := fmt.Sprint("p", i)
			r.AddPlacementGroup(name)
			pools = append(pools, fmt.Sprintf("%s: {serverType: %s, image: os=talos, network: net, firewalls: wall, sshKeys: key, placementGroup: %[1]s}", name, []string{"cx23", "cax11"}[i%2]))
			for range 6 {
				r.AddPoolServer(name)
			}
		}
		r.UpdateServer(r.Servers()[0].ID, func(s *hetznersim.Server) { s.Status = "off" })
		r.pools(strings.Join(pools, ", "))
		for range 61 {
			r.list()
			time.Sleep(time.Minute)
		}
		if t.Logf("%d requests", r.Count("")); r.Count("") > 200 {
			t.Error("want at most 200")
		}

		time.Sleep(resourceLife)
		r.Inject(hetznersim.Fault{Status: 500})
		r.equal("requests of a listing in an outage", r.cost(func() {
			_, err := r.plugin.List(r.ctx)
			r.fails(err, sdk.Transient)
		}), 1)
	})
}
