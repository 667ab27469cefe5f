package authoring

import (
	"bytes"
	"testing"

	"github.com/andybalholm/brotli"

	"github.com/motley/motley/test/harness/controlplane"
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
