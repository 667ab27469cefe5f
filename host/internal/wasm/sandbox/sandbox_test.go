package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	extism "github.com/extism/go-sdk"
	"github.com/tetratelabs/wazero"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
)

const (
	// A call that is meant to end by itself gets all the time that a busy or emulated machine could need.
	ample = 2 * time.Minute
	brief = 100 * time.Millisecond

	plenty = 4 << 30

	spareFor = 20 * time.Second
)

func tryCompile(t *testing.T, engine *Engine, wasm []byte) (*Module, error) {
	t.Helper()
	file, err := engine.Inspect("test.wasm", wasm)
	if err != nil {
		t.Fatal(err)
	}
	return engine.Compile(t.Context(), file)
}

func mustCompile(t *testing.T, cacheDir string, wasm []byte) *Module {
	t.Helper()
	module, err := tryCompile(t, NewEngine(cacheDir, memory.NewBudget(plenty), slog.New(slog.DiscardHandler)), wasm)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(module.Release)
	return module
}

func testEnv() Env {
	return Env{MemoryLimit: 64 << 20, Now: time.Now, Log: func(slog.Level, string) {}}
}

func newAccount(limit int64) *memory.Account { return memory.NewBudget(plenty).NewAccount(limit) }

func under(parent *memory.Account, env Env) Env {
	env.Account = parent.NewAccount()
	return env
}

func start(t *testing.T, module *Module, env Env) *Instance {
	t.Helper()
	if env.Account == nil {
		env.Account = newAccount(plenty)
	}
	in, err := module.Instantiate(t.Context(), env, ample)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(in.Close)
	return in
}

func claimOf(providerID string, timeout time.Duration) Call {
	return Call{Export: "claim", Input: fmt.Appendf(nil, `{"providerID":%q}`, providerID), Timeout: timeout, OutputLimit: 1000}
}

func wantCrash(t *testing.T, err error, cause string) {
	t.Helper()
	if crash := (*Crash)(nil); !errors.As(err, &crash) || !strings.Contains(crash.Cause, cause) {
		t.Errorf("got %v, want a crash that says %q", err, cause)
	}
}

func TestAGoGuestThatMisbehavesIsStoppedAndReplaced(t *testing.T) {
	module := mustCompile(t, modules.CacheDir(), modules.Build(t, "test/harness/fixtures/faulty"))
	started := 0
	pool := NewPool(1, spareFor, NewShare(newAccount(plenty), 1, plenty), func(ctx context.Context, account *memory.Account) (*Instance, error) {
		started++
		env := testEnv()
		env.Account = account
		return module.Instantiate(ctx, env, ample)
	})
	defer pool.Close()
	causes := map[string]string{
		"panic": "panic: the fixture was told to panic", "recurse": "stack overflow", "memory": "out of memory at its limit of 64 MiB",
		"exit": "exited with code 0", "loop": "timed out", "sleep": "timed out", "flood": "timed out",
	}
	for how, cause := range causes {
		timeout := ample
		if cause == "timed out" {
			timeout = brief
		}
		_, err := pool.Call(t.Context(), claimOf("faulty://"+how, timeout))
		wantCrash(t, err, cause)
		if answer, err := pool.Call(t.Context(), claimOf("faulty://1", ample)); err != nil || !bytes.Contains(answer, []byte(`"claimed":true`)) {
			t.Errorf("after %s: %s, %v", how, answer, err)
		}
	}
	if started != 1+len(causes) {
		t.Errorf("%d instances were started, want one more than the %d crashes", started, len(causes))
	}
}

func TestHandWrittenGuestsStayWithinTheLimits(t *testing.T) {
	const call, drop, end = 0x10, 0x1a, 0x0b
	forever := func(body ...byte) []byte {
		return slices.Concat([]byte{0x03, 0x40}, body, []byte{0x0c, 0, end, 0x41, 0})
	}
	one := func(imports []tinywasm.Import, code []byte) tinywasm.Module {
		return tinywasm.Module{Imports: imports, Functions: []tinywasm.Function{{Name: "f", Code: code}}, Pages: 512}
	}
	i64 := []byte{tinywasm.I64}
	alloc := []tinywasm.Import{{Module: tinywasm.Extism, Name: "alloc", Params: i64, Results: i64}}
	load := []tinywasm.Import{{Module: tinywasm.Extism, Name: "load_u64", Params: i64, Results: i64}}
	random := []tinywasm.Import{{Module: "wasi_snapshot_preview1", Name: "random_get", Params: []byte{tinywasm.I32, tinywasm.I32}, Results: []byte{tinywasm.I32}}}
	wholeMemory := append(tinywasm.Const64(32<<20), 0xa7)

	// Each function calls the next one twice: 2^60 calls, and no loop.
	var doubling tinywasm.Module
	for i := range byte(60) {
		doubling.Functions = append(doubling.Functions, tinywasm.Function{Name: strings.Repeat("f", int(i)+1), Code: []byte{call, i + 1, drop, call, i + 1}})
	}
	doubling.Functions = append(doubling.Functions, tinywasm.Function{Name: "last", Code: []byte{0x41, 0}})

	for name, c := range map[string]struct {
		module tinywasm.Module
		cause  string
	}{
		"a bare loop":              {one(nil, forever()), "timed out"},
		"calls without a loop":     {doubling, "timed out"},
		"filling memory":           {one(nil, forever(slices.Concat([]byte{0x41, 0, 0x41, 0}, wholeMemory, []byte{0xfc, 11, 0})...)), "timed out"},
		"asking for random bytes":  {one(random, forever(slices.Concat([]byte{0x41, 0}, wholeMemory, []byte{call, 0, drop})...)), "timed out"},
		"recursion":                {one(nil, []byte{call, 0}), "stack overflow"},
		"a huge message":           {one(alloc, append(tinywasm.Const64(1<<40), call, 0, 0xa7)), "MiB of messages"},
		"many messages":            {one(alloc, forever(append(tinywasm.Const64(1<<20), call, 0, drop)...)), "MiB of messages"},
		"a read outside a message": {one(load, append(tinywasm.Const64(12345), call, 0, 0xa7)), "accessed 8 bytes"},
		"a read outside memory":    {one(nil, []byte{0x41, 0x7f, 0x28, 0, 0}), "out of bounds"},
		"a long answer":            {tinywasm.Answering("f", strings.Repeat("x", 101)), "over the limit of 100"},
	} {
		t.Run(name, func(t *testing.T) {
			in := start(t, mustCompile(t, "", c.module.Bytes()), testEnv())
			timeout := ample
			if c.cause == "timed out" {
				timeout = brief
				// A guest that never yielded would hang this collection, and every goroutine with it.
				time.AfterFunc(brief/2, runtime.GC)
			}
			_, err := in.Call(t.Context(), Call{Export: "f", Timeout: timeout, OutputLimit: 100})
			wantCrash(t, err, c.cause)
		})
	}
}

func TestUnusedInstancesGoUnlessTheyAreSlowToMake(t *testing.T) {
	module := mustCompile(t, "", tinywasm.Answering("f", "x").Bytes())
	for startTakes, wantStarts := range map[time.Duration]int{0: 2, time.Second: 1} {
		synctest.Test(t, func(t *testing.T) {
			starts := 0
			pool := NewPool(1, spareFor, NewShare(newAccount(plenty), 1, plenty), func(ctx context.Context, account *memory.Account) (*Instance, error) {
				starts++
				time.Sleep(startTakes)
				env := testEnv()
				env.Account = account
				return module.Instantiate(ctx, env, ample)
			})
			defer pool.Close()
			for _, pause := range []time.Duration{0, spareFor * 3 / 4, spareFor * 3 / 4, 2 * spareFor} {
				time.Sleep(pause)
				if _, err := pool.Call(t.Context(), Call{Export: "f", Timeout: ample, OutputLimit: 1}); err != nil {
					t.Fatal(err)
				}
			}
			if starts != wantStarts {
				t.Errorf("with a start of %v, %d instances were made, want %d", startTakes, starts, wantStarts)
			}
		})
	}
}

func TestStartingIsLimitedToo(t *testing.T) {
	spin := []byte{0x03, 0x40, 0x0c, 0, 0x0b}
	for cause, module := range map[string]tinywasm.Module{
		"timed out":                {Functions: []tinywasm.Function{{Name: "spin", Code: spin, NoResult: true}}, Sections: map[byte][]byte{8: {0}}},
		"timed out after":          {Functions: []tinywasm.Function{{Name: "_initialize", Code: spin, NoResult: true}}},
		"over its limit of 64 MiB": {Pages: 2000},
	} {
		_, err := mustCompile(t, "", module.Bytes()).Instantiate(t.Context(), under(newAccount(plenty), testEnv()), brief)
		wantCrash(t, err, cause)
	}
}

func TestGuestsGetTheClockRandomnessAndNothingElse(t *testing.T) {
	t.Setenv("MOTLEY_TEST_SECRET", "x")
	module := mustCompile(t, modules.CacheDir(), modules.Build(t, "test/harness/fixtures/probe"))
	env := testEnv()
	env.Now = func() time.Time { return time.Date(2031, 1, 2, 3, 4, 5, 0, time.UTC) }
	var seen []string
	for range 2 {
		answer, err := start(t, module, env).Call(t.Context(), Call{Export: "surroundings", Timeout: ample, OutputLimit: 1000})
		seen = append(seen, string(answer))
		if err != nil || !strings.HasPrefix(string(answer), "2031-01-02 args=[plugin] env=0 files=false random=") {
			t.Fatalf("got %s, %v", answer, err)
		}
	}
	if seen[0] == seen[1] {
		t.Errorf("two instances drew the same random text: %s", seen[0])
	}
}

func TestANetworkFailureIsAnErrorAndNoTrap(t *testing.T) {
	env := testEnv()
	env.Config = map[string]string{"url": "https://cloud.example/"}
	env.HTTP = func(context.Context, abi.HTTPRequest, []byte) (abi.HTTPResponse, error) {
		return abi.HTTPResponse{}, &abi.Error{Kind: abi.Transient, Message: "connection refused"}
	}
	in := start(t, mustCompile(t, modules.CacheDir(), modules.Build(t, "test/harness/fixtures/faulty")), env)
	for online, want := range map[bool]string{true: `{"kind":"transient","message":"connection refused"}`, false: "no network"} {
		_, err := in.Call(t.Context(), Call{Export: "groups", Timeout: ample, Online: online})
		if refusal := (*Refusal)(nil); !errors.As(err, &refusal) || !strings.Contains(refusal.Error(), want) || !in.reusable() {
			t.Errorf("online=%v: got %v, want a refusal with %s", online, err, want)
		}
	}
}

func TestExtismsOwnHostTreatsAModuleAlike(t *testing.T) {
	wasm, config := modules.Build(t, "test/harness/fixtures/probe"), map[string]string{"greeting": "hällo"}
	cache, err := wazero.NewCompilationCacheWithDir(filepath.Join(modules.CacheDir(), "extism"))
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := extism.NewPlugin(t.Context(), extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: wasm}}, Config: config},
		extism.PluginConfig{EnableWasi: true, RuntimeConfig: wazero.NewRuntimeConfig().WithCompilationCache(cache)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = theirs.Close(context.Background()) })
	env := testEnv()
	env.Config = config
	ours := start(t, mustCompile(t, modules.CacheDir(), wasm), env)

	for _, input := range []string{"", "a", "12345678", "fail", "after a failure", "forget", "after forgetting", strings.Repeat("long", 10_001)} {
		_, want, wantErr := theirs.Call("echo", []byte(input))
		got, err := ours.Call(t.Context(), Call{Export: "echo", Input: []byte(input), Timeout: ample, OutputLimit: 1 << 20})
		if fmt.Sprint(err) != fmt.Sprint(wantErr) || (err == nil && (len(got) == 0 || !bytes.Equal(got, want))) {
			t.Errorf("for %.20q ours gives %.80q, %v; theirs %.80q, %v", input, got, err, want, wantErr)
		}
	}
}

func TestVarsDropWhatWasUsedLongestAgo(t *testing.T) {
	vars := Vars{Account: newAccount(plenty)}
	third := make([]byte, varsLimit/3)
	vars.set("a", third)
	vars.set("b", third)
	vars.get("a")
	vars.set("c", third)
	vars.set("too large", make([]byte, varsLimit))
	for key, kept := range map[string]bool{"a": true, "b": false, "c": true, "too large": false} {
		if (vars.get(key) != nil) != kept {
			t.Errorf("%s kept: want %v", key, kept)
		}
	}
}
