package authoring

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/motley/motley/examples/rest/fakecloud"
	"github.com/motley/motley/internal/wasmbuild"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
)

func TestModulesOfTheFirstReleaseWork(t *testing.T) {
	t.Parallel()
	runOldExamples(t, modules.FromHistory(t, modules.FirstRelease, "go.mod", "go.sum", "sdk", "examples"))
}

func TestSourceOfTheFirstReleaseWorksWithThisSDK(t *testing.T) {
	t.Parallel()
	old := modules.FromHistory(t, modules.FirstRelease, "examples")
	s := newShell(t)
	s.dir = modules.Clone(t, "go.mod", "go.sum", "sdk", "internal/rehearsal")
	must(t, os.CopyFS(s.dir, os.DirFS(old)))
	runOldExamples(t, s.dir)

	s.run("go", "test", "./examples/minimal", "./examples/onprem", "./examples/rest")
	// Its module would take longer to compile than all the others together.
	_, err := wasmbuild.Toolchain{Dir: s.dir}.Run(t.Context(), "list", "-export", "-trimpath", "./examples/hcloud")
	must(t, err)
}

// runOldExamples builds the examples in a checkout, and runs them with the manifests that lie beside them.
func runOldExamples(t *testing.T, checkout string) {
	s := newShell(t)
	add := func(dir, name, example, manifest string) {
		wasm, err := wasmbuild.Toolchain{Dir: checkout}.Build(t.Context(), "./examples/"+example)
		must(t, err)
		s.write(filepath.Join(dir, name+".wasm"), string(wasm))
		s.write(filepath.Join(dir, name+".yaml"), s.read(filepath.Join(checkout, "examples", example, manifest)))
	}
	add("claiming", "acme", "minimal", "plugin.yaml")
	add("scaling", "acme", "rest", "fakecloud/plugin.yaml")
	add("scaling", "onprem", "onprem", "plugin.yaml")
	s.run("motley", check("claiming/acme.wasm", "acme://7")...).has(`"acme://7": claimed \(acme machine 7\)`)

	cloud := fakecloud.New()
	var deleted atomic.Bool
	api := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cloud.ServeHTTP(w, r)
		if r.Method == http.MethodDelete && r.URL.Path == "/machines/1" {
			deleted.Store(true)
		}
	}))
	motley := install.Serve(t, s.motley, []string{"FAKECLOUD_URL=" + api},
		"--plugins", filepath.Join(s.dir, "scaling"), "--state-dir", t.TempDir(), "--cache-dir", modules.CacheDir())
	const group = "acme/small"
	ca := autoscaler.Connect(t, motley.GRPC)
	look := func(nodes ...autoscaler.Node) autoscaler.View {
		view, err := ca.Loop(t.Context(), nodes...)
		must(t, err)
		return view
	}
	if g := look().Groups[group]; g.Max != 5 || g.Template.Status.Capacity.Memory().String() != "4Gi" {
		t.Fatalf("Cluster Autoscaler hears %+v\n%+v", g, motley.Status().Problems)
	}
	must(t, ca.Increase(t.Context(), group, 1))
	await(t, "the machine", func() bool { return slices.Contains(look().Groups[group].InstanceIDs(), "acme://1") })

	made := autoscaler.Node{Name: "made", ProviderID: "acme://1"}
	basement := autoscaler.Node{Name: "basement", Labels: map[string]string{"topology.kubernetes.io/zone": "basement"}}
	await(t, "the claims", func() bool {
		view := look(made, basement)
		return view.Nodes[made.Name].ID == group && !view.Pinned(made.Name) && motley.Routes()[basement.Name].Plugin == "onprem"
	})
	must(t, ca.Delete(t.Context(), group, made))
	await(t, "the deletion", deleted.Load)
}
