package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/wasm/meter"
	"github.com/motley/motley/sdk/abi"
)

// programName is a guest's only argument. Libraries such as klog read it as they start.
const programName = "plugin"

// Env is all that a guest can reach. It has no files, environment or sockets.
type Env struct {
	MemoryLimit int
	// Account is the instance's own, and is closed with it. It counts memory, stack and messages.
	Account *memory.Account
	Turns   Turns
	Now     func() time.Time
	Config  map[string]string
	// Vars defaults to a store of the instance's own.
	Vars     *Vars
	HTTP     func(ctx context.Context, req abi.HTTPRequest, body []byte) (abi.HTTPResponse, error)
	Log      func(level slog.Level, line string)
	LogLevel slog.Level
}

// Call is one call of an export.
type Call struct {
	Export      string
	Input       []byte
	Timeout     time.Duration
	OutputLimit int
	// Online allows HTTP.
	Online bool
	// Decode, if set, reads the output while the call can still take memory for that. Its error is the call's.
	Decode func(output []byte, take func(bytes int64) error) error
}

// Refusal is an error that an export reported. The instance is still sound.
type Refusal struct{ Text []byte }

func (r *Refusal) Error() string { return string(r.Text) }

// Instance is one running copy of a module. It takes one call at a time.
type Instance struct {
	env       Env
	guest     api.Module
	stop      api.MutableGlobal
	memory    linearMemory
	functions map[string]api.Function // looking one up allocates its stack
	broken    bool
	turnEnds  time.Time // zero while it has no turn
	blocks    blocks
	stack     nativeStack // of the function that runs
	// closeSpares makes room by closing the unused instances of its pool. It may be nil.
	closeSpares func()
	callState
}

type callState struct {
	ctx    context.Context
	online bool

	input, output, errorText   []byte
	inputAt, outputAt, errorAt uint64
	httpStatus                 int
	httpHeaders                []byte
	printed                    []byte
	// exhausted says what memory it was last refused in this call, if any.
	exhausted error
}

// Instantiate starts a copy of the module and runs its initialiser, within timeout.
func (m *Module) Instantiate(ctx context.Context, env Env, timeout time.Duration) (*Instance, error) {
	if env.Vars == nil {
		env.Vars = &Vars{Account: env.Account}
	}
	in := &Instance{env: env, functions: map[string]api.Function{}}
	in.memory.in, in.blocks.in = in, in
	config := wazero.NewModuleConfig().WithName("").WithArgs(programName).WithStartFunctions().
		WithStdout((*console)(in)).WithStderr((*console)(in)).
		WithRandSource((*entropy)(in)).WithSysNanotime().WithNanosleep(in.sleep).
		WithWalltime(in.walltime, sys.ClockResolution(time.Microsecond))
	err := in.run(ctx, timeout, func(ctx context.Context) error {
		if err := in.take(instanceOverhead + m.code.InstanceBytes); err != nil {
			in.exhausted = fmt.Errorf("it ran out of memory %w", err)
			return err
		}
		guest, err := m.code.Runtime.InstantiateModule(experimental.WithMemoryAllocator(ctx, &in.memory), m.code.Module, config)
		if err != nil {
			return err
		}
		in.guest, in.stop = guest, guest.ExportedGlobal(meter.StopExport).(api.MutableGlobal)
		for _, name := range []string{meter.StartExport, "_initialize"} {
			if function := guest.ExportedFunction(name); function != nil && err == nil {
				err = in.enter(ctx, function, nil)
			}
		}
		return err
	})
	in.callState = callState{}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Instance) walltime() (int64, int32) {
	now := in.env.Now()
	return now.Unix(), int32(now.Nanosecond())
}

// sleep ends with the call, which wazero's own would outlast.
func (in *Instance) sleep(nanoseconds int64) {
	in.endTurn()
	timer := time.NewTimer(time.Duration(nanoseconds))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-in.ctx.Done():
	}
}

// Call returns the export's output, a *Refusal, or a *Crash after which the instance must be closed.
func (in *Instance) Call(ctx context.Context, call Call) ([]byte, error) {
	function := in.functions[call.Export]
	if function == nil {
		function = in.guest.ExportedFunction(call.Export)
		if function == nil {
			return nil, &Crash{Cause: "it does not export " + call.Export}
		}
		in.functions[call.Export] = function
	}
	defer func() { in.callState = callState{} }()
	in.online, in.input = call.Online, call.Input

	var result [1]uint64
	err := in.run(ctx, call.Timeout, func(ctx context.Context) error {
		in.inputAt = in.blocks.put(call.Input)
		return in.enter(ctx, function, result[:])
	})
	if stack := stackOf(function); stack.size() > smallStack {
		delete(in.functions, call.Export)
	}
	switch code := int32(result[0]); {
	case err != nil:
		return nil, err
	case len(in.output) > call.OutputLimit:
		return nil, &Crash{Cause: fmt.Sprintf("its answer of %d bytes is over the limit of %d", len(in.output), call.OutputLimit)}
	case len(in.errorText) > 0:
		return nil, &Refusal{in.errorText[:min(len(in.errorText), longestText)]}
	case code != 0:
		return nil, &Refusal{fmt.Appendf(nil, "%s returned %d without an error message", call.Export, code)}
	case call.Decode != nil:
		return in.output, in.decode(call)
	}
	return in.output, nil
}

func (in *Instance) decode(call Call) error {
	take, giveBack := in.borrow()
	defer giveBack()
	return call.Decode(in.output, func(bytes int64) error {
		if err := take(bytes); err != nil {
			return crashFrom(fmt.Errorf("reading its answer ran out of memory %w", err))
		}
		return nil
	})
}

// run gives guest code a deadline, and turns every way in which it can go wrong into a *Crash.
func (in *Instance) run(ctx context.Context, timeout time.Duration, guestCode func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	in.ctx = ctx
	defer func() {
		in.endTurn()
		in.blocks.reset()
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		// A guest whose sleep was cut short may have returned as if all were well.
		if err = errors.Join(ctx.Err(), err); err != nil {
			in.broken = true
			err = in.explain(err, timeout)
			return
		}
		for line := range strings.Lines(string(in.printed)) {
			in.env.Log(slog.LevelInfo, strings.TrimSpace(line))
		}
	}()
	return guestCode(context.WithValue(ctx, instanceKey{}, in))
}

// enter runs a function until it returns or ctx ends.
func (in *Instance) enter(ctx context.Context, function api.Function, stack []uint64) error {
	defer context.AfterFunc(in.ctx, func() { in.stop.Set(meter.Stop) })()
	in.stack = stackOf(function)
	defer func() {
		in.env.Account.Give(in.stack.taken)
		in.stack = nativeStack{}
	}()
	return function.CallWithStack(ctx, stack)
}

// pause is called whenever the guest's fuel runs out.
func (in *Instance) pause() {
	if err := in.countStack(); err != nil {
		in.exhausted = err
		in.stop.Set(meter.Stop)
		return
	}
	in.takeTurn()
}

// entropy ends with the call: one request for random bytes can take a while, and the meter does not see inside it.
type entropy Instance

func (e *entropy) Read(into []byte) (int, error) {
	if err := e.ctx.Err(); err != nil {
		return 0, err
	}
	return rand.Read(into[:min(len(into), 64<<10)])
}

// reusable is false after a trap, which leaves the guest's runtime in an unknown state.
// It is also false near the memory limit, so that a slow leak is not blamed on some later call.
func (in *Instance) reusable() bool { return !in.broken && in.memory.size <= in.env.MemoryLimit*3/4 }

// Close frees the instance. No call may be under way.
func (in *Instance) Close() {
	if in.guest != nil {
		_ = in.guest.Close(context.Background()) // It has no files that could fail to close.
	}
	in.memory.release()
	in.env.Account.Close()
}
