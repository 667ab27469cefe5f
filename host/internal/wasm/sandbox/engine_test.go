package sandbox

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/test/harness/tinywasm"
)

var tiny = tinywasm.Claimer("a://", "1")

func cachedFile(t *testing.T, dir string) (string, os.FileInfo) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, pack.Digest(tiny), "*", "*"))
	if err != nil || len(files) != 1 {
		t.Fatalf("the cache holds %v, %v", files, err)
	}
	info, err := os.Stat(files[0])
	if err != nil {
		t.Fatal(err)
	}
	return files[0], info
}

func TestAnUnchangedModuleIsCompiledOnce(t *testing.T) {
	dir := t.TempDir()
	first := compile(t, dir, tiny)
	second, err := first.engine.Compile(bytes.Clone(tiny))
	if err != nil || second != first {
		t.Fatalf("one engine gave two modules: %v", err)
	}
	second.Release()
	start(t, first, testEnv())

	_, before := cachedFile(t, dir)
	compile(t, dir, tiny)
	if _, after := cachedFile(t, dir); !os.SameFile(before, after) {
		t.Error("a second engine compiled it again")
	}
}

func TestAFaultyCacheIsNotFatal(t *testing.T) {
	damaged := t.TempDir()
	compile(t, damaged, tiny)
	file, _ := cachedFile(t, damaged)
	if err := os.Truncate(file, 40); err != nil {
		t.Fatal(err)
	}
	// Below a file, not even root can make a folder.
	for _, dir := range []string{damaged, filepath.Join(os.DevNull, "cache")} {
		var log bytes.Buffer
		module, err := NewEngine(dir, slog.New(slog.NewTextHandler(&log, nil))).Compile(tiny)
		if err != nil || strings.Count(log.String(), "compiling without the cache") != 1 {
			t.Fatalf("%s: %v, with the log %q", dir, err, &log)
		}
		module.Release()
	}
}

func TestTheCacheDropsItsOldestEntriesAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	kept := map[string]bool{pack.Digest([]byte("newer")): true, pack.Digest([]byte("older")): false, "not-ours": true}
	for name, keep := range kept {
		file, used := filepath.Join(dir, name, "v", "code"), time.Now().Add(-time.Hour)
		if !keep {
			used = used.Add(-time.Hour)
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600),
			os.Truncate(file, cacheLimit*2/3), os.Chtimes(filepath.Join(dir, name), used, used)); err != nil {
			t.Fatal(err)
		}
	}
	compile(t, dir, tiny)
	for name, want := range kept {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: kept should be %v: %v", name, want, err)
		}
	}
}

func TestBadModulesAreRefusedWithTheCause(t *testing.T) {
	for cause, wasm := range map[string][]byte{
		`imports "open_door" from "env"`:          tinywasm.Module{Imports: []tinywasm.Import{{Module: "env", Name: "open_door"}}}.Bytes(),
		`imports "exec" from "extism:host/env"`:   tinywasm.Module{Imports: []tinywasm.Import{{Module: tinywasm.Extism, Name: "exec"}}}.Bytes(),
		"ends too early":                          tiny[:len(tiny)/2],
		"not a valid WebAssembly module: invalid": tinywasm.Module{Functions: []tinywasm.Function{{Name: "f"}}}.Bytes(),
	} {
		engine := NewEngine(t.TempDir(), slog.New(slog.DiscardHandler))
		if _, err := engine.Compile(wasm); err == nil || !strings.Contains(err.Error(), cause) || len(engine.modules) != 0 {
			t.Errorf("got %v, want an error about %q and nothing kept", err, cause)
		}
	}
}
