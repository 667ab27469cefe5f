package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/hetznersim"
)

const (
	createTime = 20 * time.Second
	actionTime = 5 * time.Second
	bootTime   = createTime + 2*actionTime
)

// rig is the plugin and a simulated project on a fake clock.
type rig struct {
	*hetznersim.Cloud
	t       *testing.T
	ctx     context.Context // It holds the plugin's cache.
	api     http.Handler
	plugin  plugin
	cluster string
	created int
}

func withRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, Cloud: hetznersim.New(hetznersim.Options{CreateTime: createTime, ActionTime: actionTime})}
		r.api = r.Cloud
		r.restart()
		test(r)
	})
}

// restart loses everything that the plugin remembered.
func (r *rig) restart() {
	r.ctx = sdktest.Context(r.t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req.URL.Path = "/v1" + req.URL.Path
		r.api.ServeHTTP(w, req)
	}))
}

func (r *rig) tryConfigure(config string) error {
	r.t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte(config))
	r.must(err)
	return r.plugin.Configure(r.ctx, sdk.Settings{Config: encoded, ClusterName: r.cluster, Grants: []string{"api"}})
}

func (r *rig) configure(config string) {
	r.t.Helper()
	r.must(r.tryConfigure(config))
}

// pools configures the entries of a YAML flow map, over defaults that work.
func (r *rig) pools(entries string) {
	r.t.Helper()
	r.configure(`{defaults: {maxSize: 5, serverType: cx23, location: fsn1, image: debian-12, cloudInit: join}, pools: {` + entries + `}}`)
}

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

func (r *rig) group(name string) sdk.Group {
	r.t.Helper()
	for _, group := range r.list().Groups {
		if group.Name == name {
			return group
		}
	}
	r.t.Fatalf("pool %s is not listed", name)
	return sdk.Group{}
}

// only returns the one instance of pool a.
func (r *rig) only() sdk.Instance {
	r.t.Helper()
	instances := r.group("a").Instances
	if len(instances) != 1 {
		r.t.Fatalf("instances = %+v, want one", instances)
	}
	return instances[0]
}

func (r *rig) tryCreate(pool string) (sdk.Instance, error) {
	r.created++
	return r.plugin.Create(r.ctx, sdk.CreateRequest{Group: pool, Name: fmt.Sprint("node-", r.created)})
}

func (r *rig) create(pool string) sdk.Instance {
	r.t.Helper()
	instance, err := r.tryCreate(pool)
	r.must(err)
	return instance
}

// boot makes a server as the host would, and returns it once it runs.
func (r *rig) boot(pool string) hetznersim.Server {
	r.t.Helper()
	for instance := r.create(pool); instance.Unfinished; time.Sleep(actionTime) {
		var err error
		instance, err = r.plugin.Finish(r.ctx, ref(pool, instance.ID))
		r.must(err)
	}
	time.Sleep(bootTime)
	servers := r.Servers()
	return servers[len(servers)-1]
}

func ref(pool, id string) sdk.InstanceRef { return sdk.InstanceRef{Group: pool, ID: id} }

// cost returns how many requests work sends.
func (r *rig) cost(work func()) int {
	before := r.Count("")
	work()
	return r.Count("") - before
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// says fails the test unless what, printed, holds every phrase.
func (r *rig) says(what any, phrases ...string) {
	r.t.Helper()
	text := fmt.Sprintf("%+v", what)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			r.t.Errorf("%q is missing from: %s", phrase, text)
		}
	}
}

func (r *rig) fails(err error, kind sdk.Kind, phrases ...string) {
	r.t.Helper()
	if sdk.KindOf(err) != kind {
		r.t.Errorf("error is %s (%v), want %s", sdk.KindOf(err), err, kind)
	}
	r.says(err, phrases...)
}
