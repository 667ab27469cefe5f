package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/sim/hetznersim"
)

// wantNothingScales expects that Cluster Autoscaler hears of no group, and that the cloud hears nothing at all.
func (r *hetznerRig) wantNothingScales() {
	r.tb.Helper()
	if groups := r.Loop().Groups; len(groups) > 0 || r.CA.Increase(r.tb.Context(), "a", 3) == nil {
		r.tb.Errorf("Cluster Autoscaler can scale %v", groups)
	}
	r.wantCount("", 0)
}

func TestNoPluginStartsUntilConfigMapsAreRead(t *testing.T) {
	t.Parallel()
	r, cluster, wire := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a"), newClusterRig(t), &cable{cut: true}
	r.options.Server.Cluster, r.options.Server.Namespace = cluster.options.Server.Cluster, cluster.options.Server.Namespace
	r.options.Server.Cluster.Dial = wire.dial
	r.options.Files = map[string][]byte{"acme.wasm": acme("1")}
	cluster.put("hetzner", map[string][]byte{"plugin.yaml": []byte("disabled: true")})
	r.start().wantNothingScales()
	r.WantProblem("ConfigMaps cannot be read", "none is loaded yet", "the cable is cut")
	if r.Get("/readyz?plugins=all") == "ok\n" {
		t.Error("a rolling update would take this pod for a working one")
	}

	wire.setCut(false)
	r.AwaitPlugin("hetzner", func(p status.Plugin) bool { return p.State == loader.Off })
	r.AwaitPlugin("acme", runs("1"))
	wantAcmeServes(t, r.Host, "1")
	r.wantCount("", 0)
}

func TestARejectedManifestIsNotReplacedByAnotherSources(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ directory, configMap map[string][]byte }{
		"a tab":            {directory: map[string][]byte{"hetzner.yaml": []byte("disabled: true\n\torder: 10")}},
		"a quoted number":  {directory: map[string][]byte{"hetzner.yaml": []byte("disabled: true\norder: \"10\"")}},
		"an empty file":    {directory: map[string][]byte{"hetzner.yaml": {}}},
		"two manifests":    {directory: map[string][]byte{"hetzner.yaml": []byte("disabled: true"), "hetzner.yml": []byte("{}")}},
		"a plugin.yaml":    {directory: map[string][]byte{"plugin.yaml": []byte("\ufeffname: 'Hetzner'\r\n\tdisabled: true")}},
		"an indented one":  {directory: map[string][]byte{"plugin.yaml": []byte("  http:\n    - {name: api}\n  name: hetzner\n  order: \"10\"")}},
		"one in JSON":      {directory: map[string][]byte{"plugin.yaml": []byte(`{"name": "hetzner", "disabled": "true"}`)}},
		"a misnamed one":   {directory: map[string][]byte{"off.yaml": []byte("name: hetzner\ndisabled: true\n\torder: 10")}},
		"a ConfigMap":      {configMap: map[string][]byte{"plugin.yaml": []byte("disabled: true\n\torder: 10")}},
		"a misnamed key":   {configMap: map[string][]byte{"plugin.yaml.txt": []byte("disabled: true")}},
		"a missing Secret": {configMap: map[string][]byte{"plugin.yaml": []byte("config: {k: {$secret: none/k}}")}},
		"a bad module":     {configMap: map[string][]byte{"plugin.yaml": []byte("{}"), "hetzner.wasm": []byte("?")}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a")
			r.options.Files = c.directory
			if c.configMap != nil {
				cluster := newClusterRig(t)
				r.options.Server.Cluster, r.options.Server.Namespace = cluster.options.Server.Cluster, cluster.options.Server.Namespace
				cluster.put("hetzner", c.configMap)
			}
			r.start().wantNothingScales()
			r.WantProblem("error", "hetzner", "is rejected", "No revision of it is running")
		})
	}
}

func TestAMisnamedManifestStillTurnsItsPluginOff(t *testing.T) {
	t.Parallel()
	r, off := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a"), []byte("name: Hetzner\r\ndisabled: true")
	r.options.Files = map[string][]byte{"off.yaml": off}
	r.start().wantNothingScales()
	r.WantProblem("error", "off", `"hetzner" differs from "off"`)

	// A copy that kept its name by mistake costs only itself.
	r.Write("off.yaml", []byte("name: hetzner"))
	r.AwaitPlugin("hetzner", func(p status.Plugin) bool { return p.State == loader.Active })
	r.Write("off.yaml", off)
	r.AwaitPlugin("hetzner", func(p status.Plugin) bool { return p.State == loader.Off })
}

func TestAPluginThatIsOffStaysOffWhenItsManifestBreaks(t *testing.T) {
	t.Parallel()
	r := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a")
	r.options.Files = map[string][]byte{"hetzner.yaml": []byte("disabled: true")}
	r.start().Write("hetzner.yaml", []byte("disabled: true\n\torder: 10"))
	r.AwaitPlugin("hetzner", rejectedFor("line 2"))
	r.wantNothingScales()

	must(t, os.Remove(filepath.Join(r.Dir, "hetzner.yaml")))
	r.AwaitPlugin("hetzner", func(p status.Plugin) bool { return p.State == loader.Active })
	if groups := r.Loop().Groups; groups["a"].Max != 5 {
		t.Errorf("without the manifest, the groups are %v", groups)
	}
}
