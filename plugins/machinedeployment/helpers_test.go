//go:build !wasip1

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/sim/machines"
)

func TestMain(m *testing.M) {
	defer controlplane.StopShared()
	m.Run()
}

var installed sync.Once

// fixture is a plugin that selects one namespace of the real API server.
type fixture struct {
	*machines.Controller
	t         *testing.T
	cluster   *controlplane.Cluster
	api       machines.API
	namespace string
	// kind is that of the group named pool.
	kind   string
	plugin plugin
	// intercept stands between the plugin and the API server.
	intercept func(w http.ResponseWriter, r *http.Request, server http.Handler)
	server    http.Handler
}

func forEachAPI(t *testing.T, test func(f *fixture)) {
	for _, api := range []machines.API{machines.ClusterAPI, machines.OldClusterAPI, machines.KubeOne} {
		t.Run(api.Version, func(t *testing.T) { test(newFixture(t, api)) })
	}
}

// forEachKind gives the test a group named pool, with two Machines.
func forEachKind(t *testing.T, test func(f *fixture)) {
	for _, kind := range []string{deploymentKind, setKind, poolKind} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t, machines.ClusterAPI)
			f.kind = kind
			f.AddKind(kind, "pool", 2, 0, 9)
			test(f)
		})
	}
}

// pinned returns the names of the pool's Machines whose Nodes must not be drained.
func (f *fixture) pinned() (names []string) {
	for _, in := range f.pool().Instances {
		if in.Pinned {
			names = append(names, cmp.Or(in.Name, in.ID))
		}
	}
	return names
}

// limitTo holds the plugin to a Role with these rules.
func (f *fixture) limitTo(rules string) {
	f.cluster.Apply(f.t, f.namespace, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: plugin}, rules: `+rules+`}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: plugin},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plugin}, subjects: [{kind: User, name: plugin}]}`)
	f.intercept = func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		r.Header.Set("Impersonate-User", "plugin")
		server.ServeHTTP(w, r)
	}
	// The API server learns of a Role a moment later.
	f.expect(wait.PollUntilContextCancel(f.t.Context(), 20*time.Millisecond, true, func(context.Context) (bool, error) {
		_, err := get(f.context(), api{f.api.Group, f.api.Version}.path(f.namespace, "machines"))
		return sdk.KindOf(err) != sdk.Unauthorized, nil
	}), nil)
}

func newFixture(t *testing.T, api machines.API) *fixture {
	cluster := controlplane.Shared(t)
	installed.Do(func() { machines.Install(t, cluster) })
	f := &fixture{t: t, cluster: cluster, api: api, kind: deploymentKind, namespace: cluster.Namespace(t)}
	f.Controller = machines.New(t, cluster, api, f.namespace)

	address, err := url.Parse(cluster.Config.Host)
	f.expect(err, nil)
	transport, err := rest.TransportFor(cluster.Config)
	f.expect(err, nil)
	f.server = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(address) }, Transport: transport}

	f.discover("")
	return f
}

// discover sets one spec for each of pairs, confined to the fixture's namespace.
func (f *fixture) discover(pairs ...string) {
	var specs []string
	for _, pair := range pairs {
		specs = append(specs, fmt.Sprintf("%q", "clusterapi:namespace="+f.namespace+","+pair))
	}
	version := ""
	if f.api == machines.OldClusterAPI {
		version = f.api.Version
	}
	f.expect(f.plugin.Configure(f.t.Context(), settings(`{"version": %q, "discovery": [%s]}`, version, strings.Join(specs, ","))), nil)
}

func settings(format string, args ...any) sdk.Settings {
	return sdk.Settings{Config: fmt.Appendf(nil, format, args...)}
}

// context has a cache of its own, so every call is like the first after a restart.
func (f *fixture) context() context.Context {
	return sdktest.Context(f.t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f.intercept == nil {
			f.server.ServeHTTP(w, r)
		} else {
			f.intercept(w, r, f.server)
		}
	}))
}

// atWrite calls fault for the nth PATCH from now on. Unless fault panics, the request then goes through.
func (f *fixture) atWrite(n int, fault func(send func())) {
	f.intercept = func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPatch {
			n--
			if n == 0 {
				fault(func() { server.ServeHTTP(httptest.NewRecorder(), r) })
			}
		}
		server.ServeHTTP(w, r)
	}
}

func (f *fixture) list() sdk.Listing {
	f.t.Helper()
	listing, err := f.plugin.List(f.context())
	if err != nil {
		f.t.Fatal(err)
	}
	return listing
}

// pool is the group of that name, which most tests have alone.
func (f *fixture) pool() sdk.Group { return f.list().Groups[0] }

func (f *fixture) poolName() string { return f.kind + "/" + f.namespace + "/pool" }

func (f *fixture) resize(from, to int) (int, error) {
	return f.plugin.Resize(f.context(), sdk.ResizeRequest{Group: f.poolName(), From: from, To: to})
}

func (f *fixture) grow(boot machines.Boot, by int) {
	f.t.Helper()
	f.SetBoot(boot)
	from := f.Replicas("pool")
	size, err := f.resize(from, from+by)
	f.expect([]any{size, err}, []any{from + by, nil})
	f.Step()
}

func (f *fixture) delete(name string) error {
	return f.plugin.Delete(f.context(), sdk.InstanceRef{Group: f.poolName(), ID: f.namespace + "/" + name})
}

func (f *fixture) annotate(kind, name string, pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		f.Patch(kind, name, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, pairs[i], pairs[i+1]))
	}
}

// expectOutcome lets the controller finish, and checks that it left no mark behind.
func (f *fixture) expectOutcome(replicas int, deleted ...string) {
	f.t.Helper()
	f.Step()
	f.expect([]any{f.Replicas("pool"), f.Deleted()}, []any{replicas, deleted})
	for _, m := range f.Machines() {
		if m.Marked {
			f.t.Errorf("%s is still marked", m.Name)
		}
	}
}

func (f *fixture) expect(got, want any) {
	f.t.Helper()
	if !reflect.DeepEqual(got, want) {
		f.t.Errorf("got  %s\nwant %s", asJSON(got), asJSON(want))
	}
}

func (f *fixture) expectText(got any, text string) {
	f.t.Helper()
	if !strings.Contains(asJSON(got), text) {
		f.t.Errorf("%s lacks %q", asJSON(got), text)
	}
}

func asJSON(value any) string {
	if err, ok := value.(error); ok {
		value = abi.ErrorFrom(err)
	}
	encoded, _ := json.Marshal(value) // The tests' values all encode.
	return string(encoded)
}
