package main

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/awssim"
)

// account is a plugin that discovers every group of a simulated region.
type account struct {
	*awssim.Cloud
	t      *testing.T
	ctx    context.Context
	plugin plugin
}

func newAccount(t *testing.T, groups ...awssim.Group) *account {
	a := &account{Cloud: awssim.New("eu-west-1", time.Now), t: t}
	a.restart()
	a.configure(`{"discovery": ["asg:tag=scaled"]}`)
	for _, group := range groups {
		a.add(group)
	}
	return a
}

func (a *account) restart() { a.ctx = sdktest.Context(a.t, a.Unsigned()) }

func (a *account) add(group awssim.Group) {
	if group.Tags == nil {
		group.Tags = map[string]string{}
	}
	group.Tags["scaled"] = "yes"
	a.AddGroup(group)
}

func (a *account) configure(config string) {
	a.t.Helper()
	equal(a.t, a.plugin.Configure(a.ctx, sdk.Settings{Config: json.RawMessage(config)}), nil)
}

func (a *account) list() sdk.Listing {
	a.t.Helper()
	listing, err := a.plugin.List(a.ctx)
	if err != nil {
		a.t.Fatal(err)
	}
	return listing
}

func (a *account) group(name string) sdk.Group {
	a.t.Helper()
	for _, group := range a.list().Groups {
		if group.Name == name {
			return group
		}
	}
	a.t.Fatalf("%s is not listed", name)
	return sdk.Group{}
}

func (a *account) resize(from, to int) (int, error) {
	return a.plugin.Resize(a.ctx, sdk.ResizeRequest{Group: "g", From: from, To: to})
}

func (a *account) mustResize(from, to int) {
	a.t.Helper()
	if size, err := a.resize(from, to); size != to || err != nil {
		a.t.Fatalf("resize from %d to %d: got %d, %v", from, to, size, err)
	}
}

func (a *account) delete(id string) error {
	return a.plugin.Delete(a.ctx, sdk.InstanceRef{Group: "g", ID: id})
}

func (a *account) failLaunches(message string) {
	a.UpdateGroup("g", func(g *awssim.Group) { g.LaunchError = message })
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

// mentions looks for text anywhere in a value's JSON.
func mentions(t *testing.T, value any, text string) {
	t.Helper()
	if encoded, err := json.Marshal(value); err != nil || !strings.Contains(string(encoded), text) {
		t.Errorf("%s does not mention %q", encoded, text)
	}
}
