package integration

import (
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/plugins"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
)

// callsInto returns the series that count calls into a plugin's module, of which there are none until it is compiled.
func callsInto(h *hosttest.Host, plugin string) []string {
	return slices.DeleteFunc(strings.Split(metricLines(h, "motley_plugin_calls_total"), "\n"), func(line string) bool {
		return !strings.Contains(line, `plugin="`+plugin+`"`)
	})
}

func TestABundledPluginIsCompiledOnceItIsConfiguredOrHasANode(t *testing.T) {
	r := newHybridRig(t, "0:5:cx23:fsn1:workers")
	worker, dedicated := hetznerRigNode(r.cloud.AddPoolServer("workers")), node("dedicated", "hcloud://bm-7")
	r.options.Files = map[string][]byte{"later.wasm": tinywasm.Claimer("hcloud://", "1")}
	r.start().Loop(worker)
	wantCompiled := func(names ...string) {
		t.Helper()
		for _, name := range r.options.Bundled {
			p, want := r.Plugin(name), slices.Contains(names, name)
			if p.OnDemand == want || (len(callsInto(r.Host, name)) > 0) != want {
				t.Errorf("%s is %+v, with the calls %q; want it compiled: %v", name, p, callsInto(r.Host, name), want)
			}
			up := metricLines(r.Host, `motley_plugin_up{plugin="`+name+`"} 1`)
			if p.State != loader.Active || p.ActiveDigest != pack.Digest(modules.Build(t, "plugins/"+name)) || p.Version == "" || up == "" {
				t.Errorf("scripts and alerts would take %s for down: %+v, %q", name, p, up)
			}
		}
	}
	wantCompiled("hetzner")

	r.Loop(worker, dedicated)
	wantRoute(t, r.Host, "dedicated", "robot", diagnose.Fixed, "dedicated server 7")
	wantCompiled("hetzner", "robot")
	if calls := strings.Join(callsInto(r.Host, "later"), "\n"); strings.Contains(calls, "claim") {
		t.Errorf("a later plugin was asked about the node:\n%s", calls)
	}

	r.Write("aws-passthrough.yaml", []byte("order: 51"))
	r.Await("the manifest", func() bool {
		return r.Plugin("aws-passthrough").Order == 51 && r.Plugin("aws-passthrough").State == loader.Active
	})
	wantCompiled("hetzner", "robot", "aws-passthrough")
}

// A plugin that is loaded on demand is known by its describe.json until then, and is taken to list nothing.
func TestWhatIsAssumedOfBundledPluginsIsTrue(t *testing.T) {
	t.Parallel()
	manifests, err := fs.Glob(plugins.Files, "*/plugin.yaml")
	must(t, err)
	opts := hosttest.Options{Files: map[string][]byte{}}
	for _, manifest := range manifests {
		name := path.Dir(manifest)
		// A module in the directory is compiled at once, and runs under the bundled manifest.
		opts.Bundled, opts.Files[name+".wasm"] = append(opts.Bundled, name), modules.Build(t, "plugins/"+name)
	}
	opts.Server.AllowOverride = opts.Bundled
	h := hosttest.Start(t, opts)
	report := h.Report()
	if requests := metricLines(h, "motley_plugin_http_requests_total"); len(h.Loop().Groups) > 0 || requests != "" {
		t.Errorf("without settings there are the groups %+v, and the requests\n%s", report.Groups, requests)
	}
	for _, problem := range report.Problems {
		if problem.Plugin != "" {
			t.Errorf("without settings there is the problem %+v", problem)
		}
	}
	for _, name := range opts.Bundled {
		if h.Plugin(name).State == loader.Off {
			h.Write(name+".yaml", []byte("{}"))
		}
		got := h.AwaitPlugin(name, func(p status.Plugin) bool { return p.State != loader.Off })
		written, err := fs.ReadFile(plugins.Files, name+"/describe.json")
		var want abi.Description
		must(t, err, json.Unmarshal(written, &want))
		if got.OnDemand || got.Version != want.Version || !slices.Equal(got.Prefixes, want.Prefixes) || !slices.Equal(got.Exports, want.Exports) {
			t.Errorf("plugins/%s/describe.json says %+v, but the module is %+v", name, want, got)
		}
	}
}
