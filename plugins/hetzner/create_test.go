package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/hetznersim"
)

func (r *rig) subnetPool() {
	r.AddNetwork("net", "10.0.0.0/24", "10.0.1.0/24")
	r.pools("a: {network: net, subnetIPRange: 10.0.1.7/24}")
}

func TestPlainCreateIsOneRequest(t *testing.T) {
	withRig(t, func(r *rig) {
		r.AddNetwork("net")
		r.pools("a: {network: net}")
		r.list()
		time.Sleep(24 * time.Hour)
		r.equal("requests for 20 creates", r.cost(func() {
			for range 20 {
				r.create("a")
			}
		}), 20)
		r.list()
		r.equal("requests to follow them", r.cost(func() { r.says(r.group("a").Instances[19], "State:creating Unfinished:false") }), 4)
		time.Sleep(bootTime)
		r.equal("requests to see how their actions ended", r.cost(func() { r.says(r.group("a").Instances[19], "State:running") }), 4)
		r.equal("requests once they run", r.cost(func() { r.says(r.group("a").Instances[19], "State:running") }), 1)
	})
}

func TestRefusalsAreToldApart(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		want   sdk.Kind
	}{
		{412, "resource_unavailable", sdk.SoldOut}, {422, "placement_error", sdk.SoldOut},
		{403, "resource_limit_exceeded", sdk.OverQuota}, {422, "no_subnet_available", sdk.OverQuota},
		{403, "forbidden", sdk.Unauthorized}, {401, "unauthorized", sdk.Unauthorized},
		{422, "invalid_input", sdk.Misconfigured}, {404, "not_found", sdk.Misconfigured},
		{403, "maintenance", sdk.Transient}, {409, "conflict", sdk.Transient}, {423, "locked", sdk.Transient},
		{429, "rate_limit_exceeded", sdk.Transient}, {500, "server_error", sdk.Transient}, {502, "unheard_of", sdk.Transient},
	} {
		withRig(t, func(r *rig) {
			r.pools("a: {}")
			r.Inject(hetznersim.Fault{Route: "POST /servers", Status: c.status, Code: c.code, Message: "for token abc"})
			_, err := r.tryCreate("a")
			r.fails(err, c.want, c.code, "cx23 in fsn1")
			r.equal(c.code+" quotes the message", strings.Contains(err.Error(), "token abc"), c.status != 429)
		})
	}
}

func TestARefusalDoesNotQuoteTheUserData(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools(`a: {cloudInit: "#cloud-config\nruncmd: [TOKEN='the-clusters-join-token' join]"}`)
		r.Inject(hetznersim.Fault{Route: "POST /servers", Status: 422, Code: "invalid_input", Message: "cannot parse TOKEN='the-clusters-join-token' join"})
		_, err := r.tryCreate("a")
		r.fails(err, sdk.Misconfigured, "cannot parse TOKEN='[masked]' join")
	})
}

func TestSoldOutSparesTwinPools(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools("a: {}, twin: {}, elsewhere: {location: nbg1}")
		r.SetSoldOut("cx23", "fsn1", true)
		for _, pool := range []string{"a", "twin"} {
			_, err := r.tryCreate(pool)
			r.fails(err, sdk.SoldOut)
		}
		r.equal("orders", r.Count("POST /servers"), 1)
		r.create("elsewhere")
		r.SetSoldOut("cx23", "fsn1", false)
		time.Sleep(soldOutLife)
		r.create("twin")
	})
}

func TestFullPlacementGroup(t *testing.T) {
	withRig(t, func(r *rig) {
		spread := r.AddPlacementGroup("spread")
		for range 8 {
			r.AddServer(hetznersim.Server{PlacementGroup: spread})
		}
		r.pools("a: {placementGroup: spread}")
		r.create("a")
		r.says(r.group("a").Warnings, `placementGroup "spread"`, "has 8 outside the pools", "add 5")
		r.create("a")
		_, err := r.tryCreate("a")
		r.fails(err, sdk.OverQuota, `"spread" is full`)
	})
}

func TestRepeatedCreateFindsItsServer(t *testing.T) {
	for retry, orders := range map[bool]int{true: 1, false: 2} {
		withRig(t, func(r *rig) {
			r.pools("a: {}, b: {}")
			r.Inject(hetznersim.Fault{Route: "POST /servers", LoseReply: true, Times: 1})
			_, err := r.tryCreate("a")
			r.fails(err, sdk.Transient)
			again, err := r.plugin.Create(r.ctx, sdk.CreateRequest{Group: "a", Name: "node-1", Retry: retry})
			r.must(err)
			r.equal("instance and orders", []any{again, r.Count("POST /servers")}, []any{r.only(), orders})

			_, err = r.plugin.Create(r.ctx, sdk.CreateRequest{Group: "b", Name: "node-1", Retry: retry})
			r.fails(err, sdk.Misconfigured, `not in pool "b"`)
		})
	}
}

func TestFailedActionsAreReported(t *testing.T) {
	for _, command := range []string{"create_server", "attach_to_network", "start_server"} {
		withRig(t, func(r *rig) {
			r.AddNetwork("net")
			r.pools("a: {network: net}")
			r.FailActions(hetznersim.ActionFault{Command: command, Code: "resource_unavailable"})
			r.create("a")
			time.Sleep(bootTime)
			r.fails(r.only().Error, sdk.SoldOut, command+" failed")
			r.restart()
			r.UpdateServer(r.Servers()[0].ID, func(s *hetznersim.Server) { s.Status = "unknown" })
			r.fails(r.only().Error, sdk.SoldOut, command+" failed")
		})
	}
}

func TestVanishedServerTellsWhy(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools("a: {}")
		r.FailActions(hetznersim.ActionFault{Command: "create_server", Code: "timeout", Message: "host did not answer", Vanish: true})
		instance := r.create("a")
		time.Sleep(bootTime)
		_, err := r.plugin.Finish(r.ctx, ref("a", instance.ID))
		r.fails(err, sdk.Failed, "host did not answer")
		r.restart()
		_, err = r.plugin.Finish(r.ctx, ref("a", instance.ID))
		r.fails(err, sdk.Failed, "vanished")
	})
}

func TestSlowCreateFailsOnlyWithATimeout(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Cloud = hetznersim.New(hetznersim.Options{CreateTime: 12 * time.Minute})
		r.api = r.Cloud
		r.pools("a: {}")
		r.create("a")
		time.Sleep(11 * time.Minute)
		r.says(r.only(), "State:creating", "Error:<nil>")
		r.pools("a: {creationTimeout: 10m}")
		r.fails(r.only().Error, sdk.Failed, "within 10m")
	})
}

func TestHalfMadeServerIsFinishedAfterAnyRestart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.subnetPool()
		r.create("a")
		for range 20 {
			r.restart()
			if instance := r.only(); instance.Unfinished {
				r.restart()
				_, err := r.plugin.Finish(r.ctx, ref("a", instance.ID))
				r.must(err)
			}
			time.Sleep(2 * time.Second)
		}
		s := r.Servers()[0]
		r.equal("server", []string{s.Status, s.Networks[0].Subnet}, []string{"running", "10.0.1.0/24"})
		r.equal("steps", []int{r.Count("POST /servers/{id}/actions/attach_to_network"), r.Count("POST /servers/{id}/actions/poweron")}, []int{1, 1})
	})
}

func TestServerThatCannotJoinItsSubnetIsNeverStarted(t *testing.T) {
	for cause, arrange := range map[string]func(*rig){
		"attach_to_network failed": func(r *rig) { r.FailActions(hetznersim.ActionFault{Command: "attach_to_network", Code: "unheard_of"}) },
		`"gone" does not exist`:    func(r *rig) { r.pools("a: {network: gone, subnetIPRange: 10.0.1.0/24}") },
	} {
		withRig(t, func(r *rig) {
			r.subnetPool()
			made := ref("a", r.create("a").ID)
			arrange(r)
			var err error
			for range 2 {
				time.Sleep(bootTime)
				_, err = r.plugin.Finish(r.ctx, made)
			}
			r.says(err, cause)
			r.equal("status", r.Servers()[0].Status, "off")
		})
	}
}

func TestSubnetCreateNeedsNoHistory(t *testing.T) {
	withRig(t, func(r *rig) {
		r.subnetPool()
		r.Inject(hetznersim.Fault{Route: "GET /servers/{id}/actions", Status: 404, Code: "not_found"})
		r.equal("status", r.boot("a").Status, "running")

		halfMade := r.create("a")
		time.Sleep(createTime)
		r.restart()
		for range 2 {
			_, err := r.plugin.Finish(r.ctx, ref("a", halfMade.ID))
			r.must(err)
			time.Sleep(actionTime)
		}
		r.equal("status after a restart", r.Servers()[1].Status, "running")
	})
}

func TestStoppedServerIsLeftAlone(t *testing.T) {
	for _, stopped := range []func(*rig) int64{
		func(r *rig) int64 { return r.boot("a").ID },
		func(r *rig) int64 { return r.AddPoolServer("a").ID }, // Its history has expired.
	} {
		withRig(t, func(r *rig) {
			r.AddNetwork("net")
			r.pools("a: {network: net, subnetIPRange: 10.0.0.0/16, creationTimeout: 5m}")
			id := stopped(r)
			r.UpdateServer(id, func(s *hetznersim.Server) { s.Status = "off" })
			time.Sleep(time.Hour)
			for _, status := range []string{"off", "starting"} {
				r.UpdateServer(id, func(s *hetznersim.Server) { s.Status = status })
				r.restart()
				_, err := r.plugin.Finish(r.ctx, ref("a", instanceID(id)))
				r.must(err)
				r.says(r.only(), "State:running Unfinished:false Error:<nil>")
				r.equal("status", r.Servers()[0].Status, status)
			}
		})
	}
}

func TestDeleteChecksTheServerFirst(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools("a: {}")
		moved, static, own := r.AddPoolServer("b"), r.AddServer(hetznersim.Server{ID: 42}), r.AddPoolServer("a")
		for _, id := range []string{moved.ProviderID(), static.ProviderID(), "hcloud://bm-42"} {
			r.fails(r.plugin.Delete(r.ctx, ref("a", id)), sdk.Misconfigured)
		}
		r.UpdateServer(own.ID, func(s *hetznersim.Server) { s.Protected = true })
		r.fails(r.plugin.Delete(r.ctx, ref("a", own.ProviderID())), sdk.Misconfigured, "protected")
		r.UpdateServer(own.ID, func(s *hetznersim.Server) { s.Protected = false })

		r.must(r.plugin.Delete(r.ctx, ref("a", own.ProviderID())))
		r.equal("state", r.only().State, sdk.Deleting)
		r.must(r.plugin.Delete(r.ctx, ref("a", own.ProviderID())))
		time.Sleep(actionTime)
		r.fails(r.plugin.Delete(r.ctx, ref("a", own.ProviderID())), sdk.NotFound)
		r.equal("deletes and servers", []int{r.Count("DELETE /servers/{id}"), len(r.Servers())}, []int{2, 2})

		r.api = http.NotFoundHandler() // A proxy's 404 proves nothing.
		r.fails(r.plugin.Delete(r.ctx, ref("a", own.ProviderID())), sdk.Misconfigured)
	})
}
