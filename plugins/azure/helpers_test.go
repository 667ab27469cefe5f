//go:build !wasip1

package main

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/azuresim"
)

// rig is the plugin for the cluster "test", with a cloud that has the scale set "workers".
type rig struct {
	*azuresim.Cloud
	t      *testing.T
	ctx    context.Context
	plugin *plugin
}

func newRig(t *testing.T, set azuresim.Set) *rig {
	r := &rig{Cloud: azuresim.New(time.Now), t: t, plugin: &plugin{}}
	set.Name = "workers"
	if set.Tags == nil {
		set.Tags = map[string]string{clusterTag: "test"}
	}
	r.AddSet(set)
	r.configure(config{Nodes: []string{"0:10:workers"}})
	return r
}

func (r *rig) configure(c config) {
	c.Subscription, c.ResourceGroup = azuresim.Subscription, strings.ToLower(azuresim.ResourceGroup)+"\r\n"
	written, err := json.Marshal(c)
	r.must(err)
	sdktest.Configure(r.t, r.plugin, string(written))
	r.restart()
}

func (r *rig) restart() { r.ctx = sdktest.Context(r.t, r.Cloud) }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) list() sdk.Listing {
	r.t.Helper()
	listing, err := r.plugin.List(r.ctx)
	r.must(err)
	return listing
}

func (r *rig) group() sdk.Group { r.t.Helper(); return r.list().Groups[0] }

func (r *rig) resize(from, to int) (int, error) {
	return r.plugin.Resize(r.ctx, sdk.ResizeRequest{Group: "workers", From: from, To: to})
}

func (r *rig) mustResize(from, to int) {
	r.t.Helper()
	if size, err := r.resize(from, to); size != to || err != nil {
		r.t.Fatalf("a resize from %d to %d gave %d, %v", from, to, size, err)
	}
}

// wantRefusal also checks that the refusal has cost no VM and changed no capacity.
func (r *rig) wantRefusal(from, to int, kind sdk.Kind) {
	r.t.Helper()
	before := r.Capacity("workers")
	if size, err := r.resize(from, to); sdk.KindOf(err) != kind || r.Capacity("workers") != before || len(r.Victims()) > 0 {
		r.t.Fatalf("a resize from %d to %d gave %d, %v (%s), a capacity of %d and the victims %q; want %s",
			from, to, size, err, sdk.KindOf(err), r.Capacity("workers"), r.Victims(), kind)
	}
}

func (r *rig) remove(instance sdk.Instance) error {
	return r.plugin.Delete(r.ctx, sdk.InstanceRef{Group: "workers", ID: instance.ID, Name: instance.Name})
}

func bothModes(t *testing.T, test func(t *testing.T, flexible bool)) {
	t.Run("uniform", func(t *testing.T) { test(t, false) })
	t.Run("flexible", func(t *testing.T) { test(t, true) })
}

// refusing answers the requests that have text in their method and URI.
func refusing(text string, status int, code, message string) azuresim.Behavior {
	return azuresim.Behavior{Intercept: func(w http.ResponseWriter, req *http.Request) bool {
		if !strings.Contains(req.Method+" "+req.URL.RequestURI(), text) {
			return false
		}
		w.Header().Set("Retry-After", "17")
		azuresim.Refuse(w, status, azuresim.Error{Code: code, Message: message})
		return true
	}}
}

func mentions(problems []sdk.Problem, text string) bool {
	return slices.ContainsFunc(problems, func(p sdk.Problem) bool { return strings.Contains(p.Cause, text) })
}
