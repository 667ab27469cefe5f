package authoring

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/andybalholm/brotli"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
)

func TestEveryCommandTakesBrotli(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	var packed bytes.Buffer
	writer := brotli.NewWriter(&packed)
	if _, err := writer.Write(tinywasm.Claimer("acme://", "1")); err != nil || writer.Close() != nil {
		t.Fatal("packing failed", err)
	}
	s.write("acme.wasm.br", packed.String())
	s.run("motley", check("acme.wasm.br", "acme://7")...).has("KiB to spare")
	s.run("motley", "route", "--plugins", ".", "acme://7").has("acme://7.*fixed")

	namespace := controlplane.Shared(t).Namespace(t)
	s.watch(namespace)
	s.run("motley", "plugin", "push", "acme.wasm.br", "-n", namespace).has("acme is accepted")
}

func TestAPluginPaysOnlyForThePartsOfTheSDKThatItUses(t *testing.T) {
	t.Parallel()
	// A module's line table names each function that the linker kept, and each file that one came from.
	for plugin, parts := range map[string]struct{ used, unused []string }{
		"examples/minimal": {nil, []string{"api", "form", "groups", "setter", "syntax", "schema", "abi/add", "rules", "pages", "lookup", "cache"}},
		"examples/rest":    {[]string{"api", "form", "groups", "setter", "syntax", "schema", "abi/add"}, []string{"rules", "pages", "lookup", "cache"}},
	} {
		wasm := modules.Build(t, plugin)
		for _, part := range slices.Concat(parts.used, parts.unused) {
			file := "sdk/" + part + ".go"
			if _, err := os.Stat(inCheckout(file)); err != nil {
				t.Error(err)
			}
			if got, want := bytes.Contains(wasm, []byte(file)), slices.Contains(parts.used, part); got != want {
				t.Errorf("%s has code from %s: got %v, want %v", plugin, file, got, want)
			}
		}
	}
}
