package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/hetznersim"
)

// bootInVain makes servers that run although an action of theirs failed, and returns how many one listing shows as failed.
func (r *rig) bootInVain(servers int) (failed int) {
	r.AddNetwork("net")
	r.pools("a: {network: net, maxSize: 50}")
	r.FailActions(hetznersim.ActionFault{Command: "attach_to_network"})
	for range servers {
		r.create("a")
	}
	time.Sleep(bootTime)
	for _, s := range r.Servers() {
		r.UpdateServer(s.ID, func(s *hetznersim.Server) { s.Status = "running" })
	}
	for _, in := range r.group("a").Instances {
		if in.Error != nil {
			failed++
		}
	}
	return failed
}

func TestEveryFailureOfALargeBurstIsSeen(t *testing.T) {
	withRig(t, func(r *rig) {
		r.equal("failed servers", r.bootInVain(30), 30)
		r.equal("requests for their 90 actions", r.Count("GET /actions"), 4)
	})
}

func TestAReplyThatLacksActionsProvesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.api = http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/v1/actions" {
				req.URL.RawQuery = "id=" + req.URL.Query().Get("id")
			}
			r.ServeHTTP(w, req)
		})
		r.equal("failed servers", r.bootInVain(1), 1)
	})
}

func TestLockedServerIsDeletedOnceItIsFree(t *testing.T) {
	withRig(t, func(r *rig) {
		r.pools("a: {}")
		booting, held := r.create("a"), r.AddServer(hetznersim.Server{Locked: true, Labels: map[string]string{poolLabel: "a"}})
		for _, id := range []string{booting.ID, held.ProviderID()} {
			r.fails(r.plugin.Delete(r.ctx, ref("a", id)), sdk.Transient, "locked, HTTP 423")
		}
		time.Sleep(bootTime)
		r.UpdateServer(held.ID, func(s *hetznersim.Server) { s.Locked = false })
		for _, id := range []string{booting.ID, held.ProviderID()} {
			r.must(r.plugin.Delete(r.ctx, ref("a", id)))
		}
		time.Sleep(actionTime)
		r.equal("servers", len(r.Servers()), 0)
	})
}
