package source

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/manifest"
)

// twoClouds has both plugins that take a three-part spec, and one that takes five parts.
func twoClouds(variables string, specs ...string) Options {
	const threeParts = "order: 7\nconfig: {specs: {$flag: nodes, $match: '^[^:]*:[^:]*:[^:]*$'}}"
	return Options{
		Bundled: fstest.MapFS{
			"azure/plugin.yaml": {Data: []byte(threeParts)}, "packed/azure.wasm.zst": {Data: []byte("bundled")},
			"aws-passthrough/plugin.yaml": {Data: []byte(threeParts)}, "packed/aws-passthrough.wasm.zst": {Data: []byte("bundled")},
			"five/plugin.yaml": {Data: []byte("config: {specs: {$flag: nodes, $match: '^([^:]*:){4}'}}")}, "packed/five.wasm.zst": {Data: []byte("bundled")},
		},
		Host: manifest.Host{Flags: map[string][]string{manifest.NodesFlag: specs}, Getenv: func(name string) string {
			if strings.Contains(" "+variables+" ", " "+name+" ") {
				return "set"
			}
			return ""
		}},
	}
}

func TestAUsersPluginKeepsANameThatWasBundledLater(t *testing.T) {
	for name, c := range map[string]struct {
		directory files
		cm        *corev1.ConfigMap
		allow     []string
		// want has each candidate's module and order.
		want string
	}{
		"none":                    {want: "[bundled 7]"},
		"in the directory":        {directory: files{"azure.wasm": "own"}, want: "[own 100]"},
		"in a ConfigMap":          {cm: configMap("azure", files{"azure.wasm": "own"}), want: "[own 100]"},
		"with only overrides":     {directory: files{"azure.wasm": "own", "azure.yaml": "overrides: {}"}, want: "[own 100]"},
		"under another name":      {directory: files{"acme.wasm": "own", "azure.yaml": "module: acme"}, want: "[own 100]"},
		"a manifest alone":        {directory: files{"azure.yaml": "order: 2"}, want: "[bundled 2 bundled 7]"},
		"and without an order":    {directory: files{"azure.yaml": "{}"}, want: "[bundled 1000000 bundled 7]"},
		"overrides commented out": {directory: files{"azure.yaml": "overrides:\n#  a: {}"}, want: "[bundled 7 bundled 7]"},
		"replacing on purpose":    {directory: files{"azure.wasm": "own"}, allow: []string{"azure"}, want: "[own 7 bundled 7]"},
	} {
		opts := twoClouds("")
		opts.AllowOverride = c.allow
		var configMaps []*corev1.ConfigMap
		if c.cm != nil {
			configMaps = append(configMaps, c.cm)
		}
		var got []any
		for _, candidate := range snapshotOf(t, opts, c.directory, configMaps...).Plugins["azure"].Candidates {
			got = append(got, string(candidate.Module.Bytes()), candidate.Spec.Order)
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestWhoGetsAThreePartSpec(t *testing.T) {
	const both, takesNodes = "AWS_REGION ARM_SUBSCRIPTION_ID", "config: {specs: {$flag: nodes}}"
	for name, c := range map[string]struct {
		variables string
		specs     []string
		directory files
		// want is the specs of AWS, Azure and the third, and then the problems.
		want string
	}{
		"no variables":           {specs: []string{"1:2:a"}, want: "[1:2:a] [] [] []"},
		"only Azure's":           {variables: "ARM_SUBSCRIPTION_ID", specs: []string{"1:2:a", "1:2:t:l:b"}, want: "[] [1:2:a] [1:2:t:l:b] []"},
		"a resource group alone": {variables: "ARM_RESOURCE_GROUP", specs: []string{"1:2:a"}, want: "[] [1:2:a] [] []"},
		"both":                   {variables: both, specs: []string{"1:2:a"}, want: `[1:2:a] [] [] [--nodes="1:2:a" is ambiguous]`},
		"addressed":              {variables: both, specs: []string{"aws:1:2:a", "Azure:1:2:b"}, want: "[1:2:a] [1:2:b] [] []"},
		"addressed and wrong":    {specs: []string{"azure:1:2:b:c"}, want: `[] [] [] [no plugin accepts --nodes="azure:1:2:b:c"]`},
		"a user's own azure":     {variables: "ARM_SUBSCRIPTION_ID", specs: []string{"1:2:a"}, directory: files{"azure.wasm": "own"}, want: "[1:2:a] [] [] []"},
		"AWS has a manifest":     {variables: "ARM_SUBSCRIPTION_ID", specs: []string{"1:2:a"}, directory: files{"aws-passthrough.yaml": takesNodes}, want: `[1:2:a] [] [] [--nodes="1:2:a" is ambiguous]`},
		"AWS is disabled":        {variables: both, specs: []string{"1:2:a"}, directory: files{"aws-passthrough.yaml": "disabled: true"}, want: "[] [1:2:a] [] []"},
		"azure is disabled":      {variables: "ARM_SUBSCRIPTION_ID", specs: []string{"1:2:a"}, directory: files{"azure.yaml": "disabled: true"}, want: "[1:2:a] [] [] []"},
	} {
		s := snapshotOf(t, twoClouds(c.variables, c.specs...), c.directory)
		var got []any
		for _, plugin := range []string{awsPlugin, azurePlugin, "five"} {
			got = append(got, s.Plugins[plugin].Candidates[0].Spec.TakenFlags)
		}
		var causes []string
		for _, problem := range s.Problems {
			cause, _, _ := strings.Cut(problem.Cause, ",")
			causes = append(causes, cause)
		}
		if all := fmt.Sprint(append(got, causes)...); all != c.want {
			t.Errorf("%s: got %s, want %s", name, all, c.want)
		}
	}
}
