package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/text"
)

// hasOverridesKey is true of a bare `overrides:` too, which is left when every entry is commented out.
func hasOverridesKey(data []byte) bool {
	var keys struct {
		Overrides json.RawMessage `json:"overrides"`
	}
	return yaml.Unmarshal(data, &keys) == nil && keys.Overrides != nil
}

// placeOverride names the group whose override has a value of the wrong type, which the decoder does not. Any other error stays as it is.
func placeOverride(data []byte, err error) error {
	var keys struct {
		Overrides map[string]json.RawMessage `json:"overrides"`
	}
	if !strings.HasPrefix(err.Error(), "overrides") || yaml.Unmarshal(data, &keys) != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(keys.Overrides)) {
		if own := json.Unmarshal(keys.Overrides[name], &backend.WrittenOverride{}); own != nil {
			return fmt.Errorf("overrides.%s: %w", text.Line(name, 260), plainError(own))
		}
	}
	return err
}

// OverBundled returns the plugin's bundled manifest with m's overrides, if m has nothing else. Otherwise it returns m.
func (m *Manifest) OverBundled(bundled fs.FS, plugin string, operator bool) (*Manifest, error) {
	if m.Overrides == nil || !reflect.DeepEqual(m, &Manifest{Name: m.Name, Overrides: m.Overrides}) {
		return m, nil
	}
	data, err := fs.ReadFile(bundled, path.Join(plugin, "plugin.yaml"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return m, nil
	case err != nil:
		return m, err
	case !operator:
		return m, errors.New("it has only overrides, and a ConfigMap cannot keep the bundled settings and grants; put it in --plugins, or in the chart's manifests")
	}
	base, err := Parse(data)
	if err != nil {
		return m, err
	}
	base.Name, base.Overrides = m.Name, m.Overrides
	return base, nil
}

func (r *resolver) overrides(written map[string]backend.WrittenOverride) backend.Overrides {
	if len(written) > backend.MaxGroups {
		r.problem("overrides", "it names more than %d groups", backend.MaxGroups)
		return nil
	}
	checked := backend.Overrides{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		where := "overrides." + text.Line(name, 260)
		override, err := written[name].Check(where)
		if err != nil {
			r.problem(where, "%w", err)
		}
		checked[name] = override
	}
	return checked
}
