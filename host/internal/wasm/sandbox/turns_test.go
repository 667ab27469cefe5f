package sandbox

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
)

func TestAGuestRunsOnlyInItsTurn(t *testing.T) {
	// It counts down through many tanks of fuel, and its memory has a maximum of its own.
	countDown := slices.Concat(tinywasm.Const64(1_000_000), []byte{0x21, 0, 0x03, 0x40, 0x20, 0, 0x42, 1, 0x7d, 0x22, 0, 0x42, 0, 0x52, 0x0d, 0, 0x0b, 0x41, 0})
	module := mustCompile(t, "", tinywasm.Module{Functions: []tinywasm.Function{{Name: "f", Code: countDown}}, Sections: map[byte][]byte{5: {1, 1, 1, 1}}}.Bytes())
	env := testEnv()
	env.Turns = NewTurns(1)

	env.Turns <- struct{}{}
	_, err := start(t, module, env).Call(t.Context(), Call{Export: "f", Timeout: brief})
	wantCrash(t, err, "timed out")
	<-env.Turns
	if _, err := start(t, module, env).Call(t.Context(), Call{Export: "f", Timeout: ample}); err != nil || len(env.Turns) != 0 {
		t.Errorf("with a turn free it gives %v, and keeps %d turns", err, len(env.Turns))
	}
}

func TestAGuestThatSpinsSleepsOrWaitsLetsOthersRun(t *testing.T) {
	module := mustCompile(t, modules.CacheDir(), modules.Build(t, "test/harness/fixtures/faulty"))
	waiting := make(chan struct{})
	env := testEnv()
	env.Turns, env.Config = NewTurns(1), map[string]string{"url": "https://example.com"}
	env.HTTP = func(ctx context.Context, _ abi.HTTPRequest, _ []byte) (abi.HTTPResponse, error) {
		close(waiting)
		<-ctx.Done()
		return abi.HTTPResponse{}, ctx.Err()
	}
	ctx, stop := context.WithCancel(t.Context())
	var endless sync.WaitGroup
	for _, call := range []Call{claimOf("faulty://loop", time.Hour), claimOf("faulty://sleep", time.Hour), {Export: "groups", Timeout: time.Hour, Online: true}} {
		in := start(t, module, env)
		// A large input makes it take a turn before it gets to its work.
		call.Input = append(call.Input, slices.Repeat([]byte(" "), 1<<20)...)
		endless.Go(func() {
			_, err := in.Call(ctx, call)
			wantCrash(t, err, "stopped")
		})
	}
	<-waiting
	for range 20 {
		if _, err := start(t, module, env).Call(t.Context(), claimOf("faulty://1", ample)); err != nil {
			t.Fatal(err)
		}
	}
	stop()
	if endless.Wait(); len(env.Turns) != 0 {
		t.Error("a turn was not given back")
	}
}
