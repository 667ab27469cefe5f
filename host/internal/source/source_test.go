package source

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/pack"
)

type files map[string]string

func configMap(plugin string, data files) *corev1.ConfigMap {
	cm := &corev1.ConfigMap{Data: data}
	cm.Name, cm.Labels = plugin, map[string]string{PluginLabel: plugin}
	return cm
}

// fixedConfigMaps is a source of ConfigMaps that never change.
type fixedConfigMaps struct{ bundled }

func (fixedConfigMaps) layer() layer { return configMapLayer }

func snapshot(t *testing.T, directory files, allowOverride []string, configMaps ...*corev1.ConfigMap) Snapshot {
	t.Helper()
	return snapshotOf(t, Options{
		Bundled: fstest.MapFS{
			"acme/plugin.yaml": {Data: []byte("order: 1\nconfig: {n: {$flag: nodes, $match: acme}}")}, "packed/acme.wasm.zst": {Data: []byte("bundled")},
			"bare/plugin.yaml": {Data: []byte("{}")}, "packed/README.md": {},
		},
		AllowOverride: allowOverride,
		Host:          manifest.Host{Flags: map[string][]string{manifest.NodesFlag: {"acme", "stray"}}},
	}, directory, configMaps...)
}

func snapshotOf(t *testing.T, opts Options, directory files, configMaps ...*corev1.ConfigMap) Snapshot {
	t.Helper()
	opts.Directory = t.TempDir()
	for name, content := range directory {
		if err := os.WriteFile(filepath.Join(opts.Directory, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	w, err := NewWatcher(opts)
	if err != nil {
		t.Fatal(err)
	}
	w.add(fixedConfigMaps{bundled(fromConfigMaps(configMaps))})
	return w.Snapshot()
}

func TestWhichFilesMakeUpAPlugin(t *testing.T) {
	pinned := "order: 2\nsha256: " + strings.Repeat("a", 64)
	module := configMap("acme", files{"acme.wasm": "cm"})
	for name, c := range map[string]struct {
		plugin    string
		directory files
		allow     []string
		cm        *corev1.ConfigMap
		// Each candidate is its module and order, or a part of its error.
		want []string
	}{
		"bundled":                        {want: []string{"bundled 1"}},
		"a module keeps the settings":    {directory: files{"ACME.Wasm": "dir", "notes.txt": "", ".acme.wasm": "x"}, want: []string{"dir 1", "bundled 1"}},
		"a manifest replaces them whole": {directory: files{"acme.yml": "groupPrefix: x"}, want: []string{"bundled 100", "bundled 1"}},
		"a mounted ConfigMap":            {plugin: "new", directory: files{"new.wasm": "dir", "plugin.yaml": "order: 2"}, want: []string{"dir 2"}},
		"a nameless manifest":            {plugin: "plugin", directory: files{"a.wasm": "", "b.wasm": "", "plugin.yaml": "order: 2"}, want: []string{"give it a name"}},
		"two modules":                    {directory: files{"acme.wasm": "", "acme.wasm.gz": ""}, want: []string{"two modules", "bundled 1"}},
		"a bad name":                     {plugin: "my plugin", directory: files{"my plugin.wasm": ""}, want: []string{"not a plugin name"}},
		"no module":                      {plugin: "new", directory: files{"new.yaml": "{}"}, want: []string{"no module for new"}},
		"no embedded module":             {plugin: "bare", want: []string{"no module for bare"}},
		"a shared module":                {plugin: "second", directory: files{"second.yaml": "module: acme"}, want: []string{"bundled 100"}},
		"an override":                    {cm: module, want: []string{"--allow-override acme", "bundled 1"}},
		"an allowed override":            {cm: module, allow: []string{"acme"}, want: []string{"cm 1", "bundled 1"}},
		"another's allowed override":     {cm: module, allow: []string{"other"}, want: []string{"--allow-override acme", "bundled 1"}},
		"a pinned override":              {cm: module, directory: files{"acme.yaml": pinned}, want: []string{"cm 2", "bundled 2", "bundled 1"}},
		"an override of a lone manifest": {plugin: "new", cm: configMap("new", files{"x.wasm": "cm"}), directory: files{"new.yaml": "{}"}, want: []string{"--allow-override new", "no module"}},
		"its own manifest, no grants":    {cm: configMap("acme", files{"a.wasm": "cm", "plugin.yaml": "order: 3"}), want: []string{"cm 3", "bundled 1"}},
		"an override by way of module": {
			plugin: "second", directory: files{"second.yaml": "module: acme"}, cm: configMap("acme", files{"a.wasm": "cm", "plugin.yaml": "{}"}),
			want: []string{"--allow-override second", "bundled 100"},
		},
		"a ConfigMap with other keys": {cm: configMap("acme", files{"module": ""}), want: []string{"has no key that ends in", "bundled 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			configMaps := slices.DeleteFunc([]*corev1.ConfigMap{c.cm}, func(cm *corev1.ConfigMap) bool { return cm == nil })
			var got []string
			for _, candidate := range snapshot(t, c.directory, c.allow, configMaps...).Plugins[cmp.Or(c.plugin, "acme")].Candidates {
				if candidate.Err != nil {
					got = append(got, candidate.Err.Error())
				} else {
					got = append(got, fmt.Sprintf("%s %d.", candidate.Module.Bytes(), candidate.Spec.Order))
				}
			}
			if !slices.EqualFunc(got, c.want, func(got, want string) bool {
				return got == want+"." || (!strings.HasSuffix(got, ".") && strings.Contains(got, want))
			}) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatThePodCanWriteIsNeitherAPluginNorAPart(t *testing.T) {
	for _, name := range []string{"motley-status", "cluster-autoscaler-status", "motley-state", "motley-requests"} {
		whole := configMap("whole", files{"a.wasm": "cm"})
		split := ToConfigMaps("ns", "split", "split.wasm", make([]byte, pack.ConfigMapSize+1), nil)
		whole.Name, split[0].Name = name, name
		found := fromConfigMaps(append(split, whole))
		if found["whole"] != nil || !strings.Contains(fmt.Sprint(found["split"].err), "part 1 of 2 is missing") {
			t.Errorf("%s gives the plugin %+v, and the split one fails with %v", name, found["whole"], found["split"].err)
		}
	}
}

func TestABrokenConfigMapCannotKeepAPluginOn(t *testing.T) {
	broken := configMap("acme", files{"a.wasm": "", "b.wasm": ""})
	if c := snapshot(t, files{"acme.yaml": "disabled: true"}, nil, broken).Plugins["acme"].Candidates[0]; c.Err != nil || !c.Spec.Off {
		t.Errorf("got %+v", c)
	}
}

func TestASpecThatNoPluginAcceptsIsReported(t *testing.T) {
	if problems := snapshot(t, nil, nil).Problems; len(problems) != 1 || !strings.Contains(problems[0].Cause, `--nodes="stray"`) {
		t.Errorf("got %+v", problems)
	}
}

func TestConfigMapsCannotCrowdTheOperatorsPluginsOut(t *testing.T) {
	var flood []*corev1.ConfigMap
	for i := range 2 * mostPlugins {
		flood = append(flood, configMap(fmt.Sprint("a", i), files{"a.wasm": ""}))
	}
	if s := snapshot(t, files{"z.wasm": ""}, nil, flood...); len(s.Plugins) != mostPlugins || s.Plugins["z"].Candidates == nil || s.Plugins["acme"].Candidates == nil {
		t.Errorf("got %d plugins, with the problems %+v", len(s.Plugins), s.Problems)
	}
}

func TestAnUnreadableDirectoryKeepsItsPlugins(t *testing.T) {
	dir := t.TempDir()
	writeErr := os.WriteFile(filepath.Join(dir, "a.wasm"), nil, 0o600)
	w, err := NewWatcher(Options{Bundled: fstest.MapFS{}, Directory: dir})
	if err := errors.Join(writeErr, err, os.RemoveAll(dir)); err != nil {
		t.Fatal(err)
	}
	if s := w.Snapshot(); s.Plugins["a"].Candidates == nil || len(s.Problems) != 1 {
		t.Errorf("got %+v", s)
	}
}

func TestPartsJoinInAnyOrder(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	for size, count := range map[int]int{pack.ConfigMapSize - 8: 1, pack.ConfigMapSize - 7: 2, 3*pack.ConfigMapSize + 1: 5} {
		module := make([]byte, size)
		_, _ = source.Read(module)
		configMaps := ToConfigMaps("ns", "acme", "acme.wasm.zst", module, []byte("order: 1"))
		if len(configMaps) != count {
			t.Fatalf("%d bytes make %d ConfigMaps, want %d", size, len(configMaps), count)
		}
		old := ToConfigMaps("ns", "acme", "acme.wasm.zst", make([]byte, 2*pack.ConfigMapSize), nil)[:2]
		shuffled := slices.Concat(configMaps, old)
		rand.New(source).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		if d := fromConfigMaps(shuffled)["acme"]; d.err != nil || !bytes.Equal(d.module.Bytes(), module) || d.module.Name != "acme.wasm.zst" || d.manifest == nil {
			t.Errorf("%d bytes: %v", size, d.err)
		}
	}
}

// FuzzParts checks that a split module is either whole or refused.
func FuzzParts(f *testing.F) {
	f.Add("sha256: "+pack.Digest([]byte("ab"))+"\ncount: 2", "1", []byte("a"), "2", []byte("b"))
	f.Fuzz(func(t *testing.T, index, firstNumber string, first []byte, secondNumber string, second []byte) {
		configMaps := []*corev1.ConfigMap{configMap("acme", files{"acme.wasm.parts": index})}
		for number, data := range map[string][]byte{firstNumber: first, secondNumber: second} {
			part := configMap("acme", files{partKey: string(data)})
			part.Annotations = map[string]string{PartOfAnnotation: pack.Digest([]byte("ab")), partAnnotation: number}
			configMaps = append(configMaps, part)
		}
		if d := fromConfigMaps(configMaps)["acme"]; d.err == nil && string(d.module.Bytes()) != "ab" {
			t.Errorf("it took %q", d.module.Bytes())
		}
	})
}
