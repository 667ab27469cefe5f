package sandbox

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/test/harness/tinywasm"
)

var tiny = tinywasm.Claimer("a://", "1")

func TestEqualModulesShareTheirCode(t *testing.T) {
	first := mustCompile(t, "", tiny)
	second, err := tryCompile(t, first.engine, bytes.Clone(tiny))
	if err != nil || second != first {
		t.Fatalf("one engine gave two modules: %v", err)
	}
	second.Release()
	start(t, first, testEnv())
}

func TestBadModulesAreRefusedWithTheCause(t *testing.T) {
	for cause, wasm := range map[string][]byte{
		`imports "open_door" from "env"`:          tinywasm.Module{Imports: []tinywasm.Import{{Module: "env", Name: "open_door"}}}.Bytes(),
		`imports "exec" from "extism:host/env"`:   tinywasm.Module{Imports: []tinywasm.Import{{Module: tinywasm.Extism, Name: "exec"}}}.Bytes(),
		"ends too early":                          tiny[:len(tiny)/2],
		"not a valid WebAssembly module: invalid": tinywasm.Module{Functions: []tinywasm.Function{{Name: "f"}}}.Bytes(),
	} {
		engine := NewEngine(t.TempDir(), memory.NewBudget(plenty), slog.New(slog.DiscardHandler))
		if _, err := tryCompile(t, engine, wasm); err == nil || !strings.Contains(err.Error(), cause) || len(engine.modules) != 0 {
			t.Errorf("got %v, want an error about %q and nothing kept", err, cause)
		}
	}
}
