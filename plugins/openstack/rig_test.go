package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/openstacksim"
)

const (
	ours        = "motley-cluster=test"
	inPoolA     = "motley-pool=a"
	createRoute = "POST /compute/v2.1/servers"
	deleteRoute = "DELETE /compute/v2.1/servers/{id}"
)

type rig struct {
	*plugin
	t     *testing.T
	ctx   context.Context
	cloud *openstacksim.Cloud
}

// newRig has a working pool named a, and one more for each set of JSON members. Those override the members of a.
func newRig(t *testing.T, options openstacksim.Options, pools ...string) *rig {
	const working = `"name": "a", "maxSize": 9, "flavor": "small", "image": "debian", "networks": ["private"], "userData": "#cloud-config\ntoken: the-clusters-secret\n"`
	written := "{" + working + "}"
	for _, members := range pools {
		written += fmt.Sprintf(`, {%s, "name": "b", %s}`, working, members)
	}
	r := &rig{plugin: &plugin{}, t: t, cloud: openstacksim.New(options)}
	sdktest.Configure(t, r.plugin, `{"region": "RegionOne", "pools": [`+written+`]}`)
	r.restart()
	return r
}

// restart forgets all that the plugin has remembered.
func (r *rig) restart() { r.ctx = sdktest.Context(r.t, r.cloud.Grants()) }

func (r *rig) list() sdk.Listing {
	r.t.Helper()
	listing, err := r.List(r.ctx)
	if err != nil {
		r.t.Fatal(err)
	}
	return listing
}

func (r *rig) create(pool string) (sdk.Instance, error) {
	return r.Create(r.ctx, sdk.CreateRequest{Group: pool, Name: pool + "-1"})
}

func (r *rig) retry() (sdk.Instance, error) {
	return r.Create(r.ctx, sdk.CreateRequest{Group: "a", Name: "a-1", Retry: true})
}

func (r *rig) delete(id string) error {
	return r.Delete(r.ctx, sdk.InstanceRef{Group: "a", ID: instanceID(id), Name: "a-1"})
}

// answer replies in place of the cloud to requests whose method and path start with route.
func (r *rig) answer(route string, status int, body string) {
	r.cloud.Intercept(func(w http.ResponseWriter, req *http.Request, cloud http.Handler) {
		if !strings.HasPrefix(req.Method+" "+req.URL.Path, route) {
			cloud.ServeHTTP(w, req)
			return
		}
		w.Header().Set(versionHeader, microversion)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

func wantError(t *testing.T, err error, kind sdk.Kind, mention string) {
	t.Helper()
	if sdk.KindOf(err) != kind || (err != nil && !strings.Contains(err.Error(), mention)) {
		t.Errorf("the error is %q of kind %q, want the kind %q and %q", err, sdk.KindOf(err), kind, mention)
	}
}
