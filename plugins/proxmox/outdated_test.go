package main

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

func editTemplate(key, value string) func(*rig) {
	return func(r *rig) { r.sim.Edit(9000, func(vm *proxmoxsim.VM) { vm.Config[key] = value }) }
}

func (r *rig) wantOutdated(want string) {
	r.Helper()
	if got := r.workers().Instances[0].Outdated; !strings.Contains(got, want) || (want == "" && got != "") {
		r.Errorf("the machine is outdated as %q, want %q", got, want)
	}
}

func TestAMachineIsOutdatedOnlyWhereItIsKnownToDiffer(t *testing.T) {
	for name, c := range map[string]struct {
		keys   []string
		change func(*rig)
		want   string
	}{
		"nothing":                {},
		"the same size, written": {keys: []string{`"cpu": 2, "memory": "4Gi"`}},
		"a further template":     {keys: []string{`"templates": [9001, 9000]`}},
		"size":                   {keys: []string{`"cpu": 4, "memory": "6Gi"`}, want: "its number of CPUs is 2, not 4; its memory is 4096 MiB, not 6144 MiB"},
		"the template's size":    {change: editTemplate("cores", "8"), want: "is 2, not 8"},
		"template":               {keys: []string{`"templates": [9001]`}, want: "its template is 9000, not 9001"},
		"a rebuilt template":     {change: editTemplate("meta", "creation-qemu=10.0.2,ctime=1900000000"), want: "its template is an earlier 9000"},
		"a template's notes":     {change: editTemplate("description", "Debian")},
		"a template of no age":   {change: editTemplate("meta", "")},
		"cloud-init":             {keys: []string{`"cloudInit": {"custom": "vendor=ceph:snippets/v2.yaml"}`}, want: "its cloudInit checksum is"},
		"a misspelt template":    {keys: []string{`"templates": [900]`, `"cpu": 4`}},
		"one of two misspelt":    {keys: []string{`"templates": [900, 9001]`}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, proxmoxsim.Options{})
			r.sim.AddTemplate(9001, "pve2", "ceph")
			r.add("a")
			if c.change != nil {
				c.change(r)
			}
			r.configure("test", poolJSON("workers", c.keys...))
			r.wantOutdated(c.want)
		})
	}
}

func TestACloneIsJudgedByTheSettingsThatItStartedWith(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{Lag: 2})
	in := r.order("a")
	r.configure("test", poolJSON("workers", `"cpu": 4, "cloudInit": {"user": "admin"}`))
	r.must(r.finish(in))
	r.wantOutdated("")
	r.configure("test", poolJSON("workers", `"cpu": 4`))
	r.wantOutdated("cloudInit")
}

func TestAMachineWhoseSpecTagIsForbiddenIsFinishedAndNeverOutdated(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	in := r.order("a")
	r.ctx = sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte("motley-spec")) {
			http.Error(w, `{"message": "Permission check failed (/, Sys.Modify)"}`, http.StatusForbidden)
			return
		}
		r.ServeHTTP(w, req)
	}))
	r.must(r.finish(in))
	r.configure("test", poolJSON("workers", `"cpu": 4`))
	r.wantOutdated("")
}

func TestATemplateMayNotPassOnASpecTag(t *testing.T) {
	r := newRig(t, proxmoxsim.Options{})
	editTemplate("tags", "motley-spec+8000+0+1+512+0")(r)
	_, err := r.create("a")
	r.wantError(err, sdk.Misconfigured, "a tag of Motley's")
}
