package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
)

func callOf(export string) Call {
	return Call{Export: export, Timeout: ample, OutputLimit: 1 << 20, Online: true}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func wantEmpty(t *testing.T, account *memory.Account) {
	t.Helper()
	if used, _ := account.Measure(); used != 0 {
		t.Errorf("%d bytes were not given back", used)
	}
}

func TestInstancesShareAQuotaWithTheirTables(t *testing.T) {
	for name, wasm := range map[string]tinywasm.Module{
		"memory":                {Pages: 128},
		"a table":               {Sections: map[byte][]byte{4: append([]byte{1, 0x70, 0}, tinywasm.Number(1<<20)...)}},
		"a table that it grows": {Functions: []tinywasm.Function{{Name: "f", Code: []byte{0xd0, 0x70, 0x41, 1, 0xfc, 15, 0}}}, Sections: map[byte][]byte{4: append([]byte{1, 0x70, 1, 0}, tinywasm.Number(1<<19)...)}},
	} {
		t.Run(name, func(t *testing.T) {
			module, quota := mustCompile(t, "", wasm.Bytes()), newAccount(12<<20)
			first := start(t, module, under(quota, testEnv()))
			_, err := module.Instantiate(t.Context(), under(quota, testEnv()), ample)
			wantCrash(t, err, "all its instances together")
			first.Close()
			wantEmpty(t, quota)
			start(t, module, under(quota, testEnv()))
		})
	}
}

func TestMessagesCountUntilTheCallEnds(t *testing.T) {
	const limit = 4 << 20
	quota := newAccount(limit)
	in := start(t, mustCompile(t, "", tinywasm.Answering("f", "x").Bytes()), under(quota, testEnv()))
	call := callOf("f")
	call.Input = make([]byte, limit/2)
	call.Decode = func(_ []byte, take func(int64) error) error { return take(limit / 2) }
	for range 5 {
		if _, err := in.Call(t.Context(), call); err != nil {
			t.Fatal(err)
		}
	}
	call.Decode = func(_ []byte, take func(int64) error) error { return take(limit) }
	_, err := in.Call(t.Context(), call)
	wantCrash(t, err, "reading its answer ran out of memory")
	call.Input = make([]byte, limit)
	_, err = in.Call(t.Context(), call)
	wantCrash(t, err, "its messages ran out of memory")
	in.Close()
	wantEmpty(t, quota)
}

func TestAReplyCountsWhileItIsRead(t *testing.T) {
	env := under(newAccount(40<<20), testEnv())
	env.Config = map[string]string{"url": "https://cloud.example/"}
	env.HTTP = func(ctx context.Context, _ abi.HTTPRequest, _ []byte) (abi.HTTPResponse, error) {
		_, err := io.ReadAll(memory.Reader(ctx, bytes.NewReader(make([]byte, 16<<20))))
		return abi.HTTPResponse{}, err
	}
	in := start(t, mustCompile(t, modules.CacheDir(), modules.Build(t, "test/harness/fixtures/faulty")), env)
	if _, err := in.Call(t.Context(), callOf("groups")); err == nil || !strings.Contains(err.Error(), "reading the reply ran out of memory") {
		t.Errorf("got %v", err)
	}
}

// recursing calls itself without end, and keeps so many vectors across the call.
func recursing(vectors int) []byte {
	load, store := []byte{0x41, 0, 0x41, 0, 0xfd, 0, 0, 0}, []byte{0xfd, 11, 0, 0}
	code := slices.Concat(bytes.Repeat(load, vectors), []byte{0x10, 0, 0x1a}, bytes.Repeat(store, vectors), []byte{0x41, 0})
	return tinywasm.Module{Functions: []tinywasm.Function{{Name: "f", Code: code}}}.Bytes()
}

func TestTheNativeStackIsLimitedAndCounted(t *testing.T) {
	for _, vectors := range []int{0, 80, 2000} {
		module := mustCompile(t, "", recursing(vectors))
		for quota, cause := range map[int64]string{plenty: "stack overflow past 8192 KiB", 2 << 20: "its stack ran out of memory"} {
			account := newAccount(quota)
			in := start(t, module, under(account, testEnv()))
			var err error
			// Left to itself, wazero goes through 168 MB of stacks.
			if allocated := allocatedBy(func() { _, err = in.Call(t.Context(), callOf("f")) }); allocated > 48<<20 {
				t.Errorf("with %d vectors in a frame, the stacks took %d MiB", vectors, allocated>>20)
			}
			wantCrash(t, err, cause)
			in.Close()
			wantEmpty(t, account)
		}
	}
}

func TestDeepRecursionThatEndsIsAllowed(t *testing.T) {
	// It counts up in memory, and calls itself until the count is 50,000.
	count := []byte{0x41, 0, 0x28, 2, 0}
	code := slices.Concat([]byte{0x41, 0}, count, []byte{0x41, 1, 0x6a, 0x36, 2, 0}, count, tinywasm.Const64(50_000), []byte{0xa7, 0x49, 0x04, 0x40, 0x10, 0, 0x1a, 0x0b, 0x41, 0})
	in := start(t, mustCompile(t, "", tinywasm.Module{Functions: []tinywasm.Function{{Name: "f", Code: code}}}.Bytes()), testEnv())
	before, _ := in.env.Account.Measure()
	_, err := in.Call(t.Context(), callOf("f"))
	if after, peak := in.env.Account.Measure(); err != nil || peak < before+1<<20 || after != before || len(in.functions) != 0 {
		t.Errorf("%v; it used %d bytes, then %d, then %d, and keeps %d stacks", err, before, peak, after, len(in.functions))
	}
}

func TestFunctionReferencesTakeNoMemory(t *testing.T) {
	code := slices.Concat(tinywasm.Const64(1_000_000), []byte{0x21, 0, 0x03, 0x40, 0x41, 0, 0xd2, 0, 0x26, 0, 0x20, 0, 0x42, 1, 0x7d, 0x22, 0, 0x42, 0, 0x52, 0x0d, 0, 0x0b, 0x41, 0})
	wasm := tinywasm.Module{Functions: []tinywasm.Function{{Name: "f", Code: code}}, Sections: map[byte][]byte{4: {1, 0x70, 0, 1}}}
	in := start(t, mustCompile(t, "", wasm.Bytes()), testEnv())
	var err error
	if allocated := allocatedBy(func() { _, err = in.Call(t.Context(), callOf("f")) }); err != nil || allocated > 4<<20 {
		t.Errorf("a million references took %d MiB: %v", allocated>>20, err)
	}
}

// newPool has a share for two calls. Its guests call wait in place of a cloud.
func newPool(t *testing.T, module *Module, budget *memory.Budget, wait func()) *Pool {
	t.Helper()
	env, share := testEnv(), NewShare(budget.NewAccount(plenty), 2, 0)
	env.HTTP = func(context.Context, abi.HTTPRequest, []byte) (abi.HTTPResponse, error) {
		wait()
		return abi.HTTPResponse{Status: 200, Body: []byte("{}")}, nil
	}
	env.Config = map[string]string{"url": "https://cloud.example/"}
	pool := NewPool(12, spareFor, share, func(ctx context.Context, account *memory.Account) (*Instance, error) {
		own := env
		own.Account = account
		return module.Instantiate(ctx, own, ample)
	})
	first, err := pool.start(t.Context(), share.NewAccount())
	if err == nil {
		err = share.Reserve(first)
	}
	if err != nil {
		t.Fatal(err)
	}
	pool.Put(first)
	return pool
}

func TestAPoolWithOnlyItsShareRunsItsCallsInTurn(t *testing.T) {
	module := mustCompile(t, modules.CacheDir(), modules.Build(t, "test/harness/fixtures/faulty"))
	synctest.Test(t, func(t *testing.T) {
		budget := memory.NewBudget(256 << 20)
		pool := newPool(t, module, budget, func() { time.Sleep(time.Second) })
		twelveCalls := func() time.Duration {
			var calls sync.WaitGroup
			started := time.Now()
			for range 12 {
				calls.Go(func() {
					if _, err := pool.Call(t.Context(), callOf("groups")); err != nil {
						t.Error(err)
					}
				})
			}
			calls.Wait()
			return time.Since(started)
		}

		release, err := budget.Hold(budget.Free(), 0)
		if err != nil {
			t.Fatal(err)
		}
		if took := twelveCalls(); took != 6*time.Second {
			t.Errorf("with nothing free, they took %v, want six rounds of two", took)
		}
		_, err = pool.Call(t.Context(), claimOf("faulty://memory", ample))
		if crash := (*Crash)(nil); !errors.As(err, &crash) || !crash.Shortage || !strings.Contains(crash.Cause, "limit of 256 MiB are free; raise") {
			t.Errorf("past its share, a call gives %v", err)
		}
		release()
		if took := twelveCalls(); took > 2*time.Second {
			t.Errorf("with room, they took %v", took)
		}
		pool.Close()
		if budget.Free() != budget.Limit() {
			t.Errorf("%d bytes were not given back", budget.Limit()-budget.Free())
		}
	})
}
