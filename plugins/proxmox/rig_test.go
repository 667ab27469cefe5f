package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

const (
	cloneRoute  = "POST /nodes/{node}/qemu/{vmid}/clone"
	updateRoute = "PUT /nodes/{node}/qemu/{vmid}/config"
	// mostSteps is far more calls than any create or delete takes.
	mostSteps = 100
)

// rig has the pool workers, two hosts with room for three machines each, and the template 9000 on shared storage.
type rig struct {
	*testing.T
	sim *proxmoxsim.Cluster
	p   *plugin
	ctx context.Context
	// cutAfter, if positive, counts down the requests until one loses its reply. All later ones fail until a restart.
	cutAfter int
	cut      bool
}

// newRig takes further keys of the pool, as JSON.
func newRig(t *testing.T, opts proxmoxsim.Options, keys ...string) *rig {
	r := &rig{T: t, sim: proxmoxsim.New(opts)}
	r.sim.AddHost("pve1", 16*proxmoxsim.GiB)
	r.sim.AddHost("pve2", 16*proxmoxsim.GiB)
	r.sim.AddTemplate(9000, "pve1", "ceph")
	r.configure("test", poolJSON("workers", keys...))
	return r
}

// poolJSON lets a later key replace an earlier one, as package json does.
func poolJSON(name string, keys ...string) string {
	keys = append([]string{fmt.Sprintf(`"name": %q, "maxSize": 10, "templates": [9000], "hosts": ["pve1", "pve2"]`, name)}, keys...)
	return "{" + strings.Join(keys, ", ") + "}"
}

func (r *rig) configure(cluster string, pools ...string) {
	r.Helper()
	r.p = &plugin{}
	r.restart()
	r.must(r.p.Configure(r.ctx, sdk.Settings{ClusterName: cluster, Config: []byte(`{"region": "lab", "pools": [` + strings.Join(pools, ",") + `]}`)}))
}

func (r *rig) restart() { r.ctx, r.cut = sdktest.Context(r.T, r), false }

func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if !r.cut {
		r.sim.ServeHTTP(w, req)
		r.cutAfter--
		r.cut = r.cutAfter == 0
	}
	if r.cut {
		panic(http.ErrAbortHandler)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) list() sdk.Listing {
	r.Helper()
	listing, err := r.p.List(r.ctx)
	r.must(err)
	return listing
}

func (r *rig) workers() sdk.Group {
	r.Helper()
	return r.list().Groups[0]
}

func (r *rig) create(name string) (sdk.Instance, error) {
	return r.p.Create(r.ctx, sdk.CreateRequest{Group: "workers", Name: name})
}

func (r *rig) order(name string) sdk.Instance {
	r.Helper()
	in, err := r.create(name)
	r.must(err)
	return in
}

func refOf(in sdk.Instance) sdk.InstanceRef {
	return sdk.InstanceRef{Group: "workers", ID: in.ID, Name: in.Name}
}

func vmidIn(in sdk.Instance) int {
	_, vmid, _ := parseProviderID(in.ID)
	return vmid
}

// repeat calls again as the host does, and gives up at a cut.
func (r *rig) repeat(call func() error) (err error) {
	for range mostSteps {
		err = call()
		if kind := sdk.KindOf(err); r.cut || (kind != sdk.Transient && kind != sdk.InProgress) {
			break
		}
	}
	return err
}

// finish returns the machine's failure as an error.
func (r *rig) finish(in sdk.Instance) error {
	return r.repeat(func() error {
		next, err := r.p.Finish(r.ctx, refOf(in))
		switch {
		case err != nil:
			return err
		case next.Error != nil:
			return next.Error
		case next.Unfinished:
			return sdk.Errorf(sdk.InProgress, "%s is unfinished", in.ID)
		}
		return nil
	})
}

func (r *rig) add(name string) sdk.Instance {
	r.Helper()
	in := r.order(name)
	r.must(r.finish(in))
	return in
}

func (r *rig) delete(in sdk.Instance) error {
	return r.repeat(func() error { return r.p.Delete(r.ctx, refOf(in)) })
}

func (r *rig) wantError(err error, kind sdk.Kind, text string) {
	r.Helper()
	if sdk.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		r.Errorf("the error is %v (%s), want %s with %q", err, sdk.KindOf(err), kind, text)
	}
}

// wantVMs takes each machine as NAME:RUNNING, in the order of their VMIDs.
func (r *rig) wantVMs(want string) {
	r.Helper()
	var got []string
	for _, vm := range r.sim.VMs() {
		got = append(got, fmt.Sprintf("%s:%t", vm.Config["name"], vm.Running))
	}
	if strings.Join(got, " ") != want {
		r.Fatalf("Proxmox has %q, want %q", got, want)
	}
}

func (r *rig) perHost() string {
	counts := map[string]int{}
	for _, vm := range r.sim.VMs() {
		counts[vm.Host]++
	}
	return fmt.Sprint(counts)
}

// orderBlank leaves a clone that has no name yet, and keeps it so.
func (r *rig) orderBlank(name string) sdk.Instance {
	in := r.order(name)
	r.sim.Pass(1)
	r.sim.SetPaused(true)
	return in
}
