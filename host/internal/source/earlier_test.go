package source

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// setup is what the sources hold for the plugin acme.
type setup struct {
	directory, configMap files
	allow                []string
}

func (s setup) plugin(t *testing.T) Plugin {
	var configMaps []*corev1.ConfigMap
	if s.configMap != nil {
		configMaps = append(configMaps, configMap("acme", s.configMap))
	}
	return snapshot(t, s.directory, s.allow, configMaps...).Plugins["acme"]
}

func TestWhichEarlierRevisionMayServeAgain(t *testing.T) {
	const unreadable = "disabled: true\n\torder: 1"
	allow := []string{"acme"}
	own := setup{configMap: files{"acme.wasm": "good", "plugin.yaml": "order: 2"}}
	for name, c := range map[string]struct {
		before, now setup
		serves      bool
	}{
		"a module in the directory":       {setup{directory: files{"acme.wasm": "good"}}, setup{directory: files{"acme.wasm": "bad"}}, true},
		"a module in a ConfigMap":         {own, setup{configMap: files{"acme.wasm": "bad", "plugin.yaml": "order: 3"}}, true},
		"the same source's manifest":      {own, setup{configMap: files{"acme.wasm": "good", "plugin.yaml": unreadable}}, true},
		"the bundled one under an update": {setup{}, own, true},
		"an allowed override":             {setup{configMap: files{"acme.wasm": "good"}, allow: allow}, setup{configMap: files{"acme.wasm": "bad"}, allow: allow}, true},

		"an override that is no longer allowed":      {setup{configMap: files{"acme.wasm": "good"}, allow: allow}, setup{configMap: files{"acme.wasm": "bad"}}, false},
		"a ConfigMap that was deleted":               {own, setup{directory: files{"acme.wasm": "bad"}}, false},
		"the bundled one under a ConfigMap's typo":   {setup{}, setup{configMap: files{"plugin.yaml": unreadable}}, false},
		"the bundled one under the operator's typo":  {setup{}, setup{directory: files{"acme.yaml": unreadable}}, false},
		"the bundled one under a botched disabled":   {setup{}, setup{configMap: files{"plugin.yaml": "name: other\ndisabled: true"}}, false},
		"the bundled one that the operator disabled": {setup{}, setup{directory: files{"acme.yaml": "disabled: true"}, configMap: own.configMap}, false},
		"a manifest that the operator replaced": {
			setup{directory: files{"acme.yaml": "order: 2"}}, setup{directory: files{"acme.yaml": "order: 3"}, configMap: own.configMap}, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			good, cache, now := c.before.plugin(t).Candidates[0], NewCache(t.TempDir(), "", ""), c.now.plugin(t)
			if err := errors.Join(good.Err, cache.Keep(good, Accepted{})); err != nil {
				t.Fatal(err)
			}
			manifests, modules := cache.read("acme")
			got, found := now.combine(good.Fingerprint, manifests, modules)
			if found != c.serves || (found && (got.Module.layer != good.Module.layer || !bytes.Equal(got.Module.Bytes(), good.Module.Bytes()))) {
				t.Errorf("found: %v, want %v: %+v", found, c.serves, got)
			}
		})
	}
}

func TestTheCacheHoldsNothingThatTheOperatorWroteOrAReferenceGave(t *testing.T) {
	dir := t.TempDir()
	for _, s := range []setup{
		{directory: files{"acme.wasm": "the module", "acme.yaml": "config: {password: stray}"}},
		{configMap: files{"acme.wasm": "the module", "plugin.yaml": "config: {n: {$flag: nodes}}"}},
	} {
		c := s.plugin(t).Candidates[0]
		if err := errors.Join(c.Err, NewCache(dir, "", "").Keep(c, Accepted{})); err != nil || !bytes.Contains(c.Spec.Settings.Config, []byte("stray")) {
			t.Fatalf("%v, with the config %s", err, c.Spec.Settings.Config)
		}
		copies, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
		if len(copies) != 1 {
			t.Fatalf("the cache has %q", copies)
		}
		if data, err := os.ReadFile(copies[0]); err != nil || !bytes.Contains(data, []byte("the module")) || bytes.Contains(data, []byte("stray")) {
			t.Errorf("the cache holds %q, %v", data, err)
		}
	}
}

func TestADamagedCopyIsAMissingOne(t *testing.T) {
	good, cache := setup{directory: files{"acme.wasm": "good"}}.plugin(t).Candidates[0], NewCache(t.TempDir(), "", "")
	keepErr := cache.Keep(good, Accepted{})
	whole, err := os.ReadFile(cache.path("acme"))
	if err := errors.Join(keepErr, err); err != nil {
		t.Fatal(err)
	}
	now := setup{directory: files{"acme.wasm": "bad"}}.plugin(t)
	for _, damaged := range [][]byte{whole[:len(whole)/2], bytes.Replace(whole, []byte("good"), []byte("evil"), 1)} {
		if err := os.WriteFile(cache.path("acme"), damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if c, err := now.Earlier(t.Context(), Accepted{Fingerprint: good.Fingerprint}, cache); !errors.Is(err, ErrNotFound) {
			t.Errorf("got %+v, %v", c, err)
		}
	}
}
