package integration

import (
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/harness/tinywasm"
)

func TestAManifestIsHeldAgainstItsPluginsDescription(t *testing.T) {
	t.Parallel()
	describing := func(more string) []byte {
		return tinywasm.Answering("describe", `{"abi":1,"version":"1",`+more+`}`, "claim", `{}`).Bytes()
	}
	const grant = "\nhttp: [{name: API, url: 'https://cloud.invalid'}]"
	h := hosttest.Start(t, hosttest.Options{Env: map[string]string{"PIN": "4711"}, Files: map[string][]byte{
		"broken.wasm": describing(`"config":{"$ref":"other.json"}`),
		"costly.wasm": describing(`"config":{"$ref":"#"}`),
		"acme.wasm":   describing(`"config":{"properties":{"size":{"type":"integer"}},"additionalProperties":false},"grants":[{"name":"api"}]`),
		"acme.yaml":   []byte("config: {size: 1}" + grant),
	}})
	h.AwaitPlugin("broken", rejectedFor("the schema of its config is broken"))
	h.AwaitPlugin("costly", runs("1"))
	h.AwaitPlugin("acme", runs("1"))
	for manifest, want := range map[string]string{
		"config: {sise: 1}" + grant:                             "config.sise: unknown key, and the nearest valid key is size",
		"config: {size: {$env: PIN, $sensitive: true}}" + grant: "config.size: expected a whole number, not text",
		"config: {size: 1}":                                     "http: the plugin needs a grant named api",
	} {
		h.Write("acme.yaml", []byte(manifest))
		if p := h.AwaitPlugin("acme", rejectedFor(want)); p.Version != "1" || strings.Contains(p.Rejection, "4711") {
			t.Errorf("after %s the status is %+v", manifest, p)
		}
	}
	if !strings.Contains(h.Log(), "the config is not validated") {
		t.Error("nothing says that a config was not validated")
	}
}
