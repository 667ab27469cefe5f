//go:build wasip1

//nolint:unused // The linter does not know that go:wasmexport uses a function.
package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"runtime/debug"
	"strconv"
	"time"

	pdk "github.com/extism/go-pdk"

	"github.com/motley/motley/sdk/abi"
)

var registered Plugin

// stackLimit makes endless recursion a quick and clear stack overflow. Go's own limit is past any plugin's memory.
const stackLimit = 2 << 20

func register(p Plugin) {
	debug.SetMaxStack(stackLimit)
	registered = p
}

type nothing struct{}

//go:wasmexport describe
func exportDescribe() int32 {
	if registered == nil {
		return fail(errors.New("no plugin is registered: call sdk.Register from init, not from main"))
	}
	info := registered.Describe()
	exports := []string{abi.ExportDescribe, abi.ExportClaim}
	exports = appendIf[Configurer](exports, abi.ExportConfigure)
	exports = appendIf[Lister](exports, abi.ExportGroups)
	exports = appendIf[Creator](exports, abi.ExportCreate)
	exports = appendIf[Finisher](exports, abi.ExportFinish)
	exports = appendIf[Resizer](exports, abi.ExportResize)
	exports = appendIf[Deleter](exports, abi.ExportDelete)
	return reply(abi.Description{
		ABI: abi.Version, Name: info.Name, Version: info.Version, Prefixes: info.Prefixes, Exports: exports,
		GPULabel: info.GPULabel, Config: info.Config, Grants: info.Grants, MaxParallelChanges: info.MaxParallelChanges,
	})
}

func appendIf[Interface any](exports []string, export string) []string {
	if _, ok := registered.(Interface); ok {
		return append(exports, export)
	}
	return exports
}

//go:wasmexport claim
func exportClaim() int32 {
	// Claims are on Cluster Autoscaler's path and wait for nothing, so they get no timer.
	var node Node
	if err := pdk.InputJSON(&node); err != nil {
		return fail(err)
	}
	return reply(registered.Claim(context.Background(), node))
}

//go:wasmexport configure
func exportConfigure() int32 {
	var settings Settings
	return serve(&settings, func(ctx context.Context) (any, error) {
		return nothing{}, registered.(Configurer).Configure(ctx, settings)
	})
}

//go:wasmexport groups
func exportGroups() int32 {
	return serve(nil, func(ctx context.Context) (any, error) {
		return registered.(Lister).List(ctx)
	})
}

//go:wasmexport create
func exportCreate() int32 {
	var req CreateRequest
	return serve(&req, func(ctx context.Context) (any, error) {
		return registered.(Creator).Create(ctx, req)
	})
}

//go:wasmexport finish
func exportFinish() int32 {
	var ref InstanceRef
	return serve(&ref, func(ctx context.Context) (any, error) {
		return registered.(Finisher).Finish(ctx, ref)
	})
}

//go:wasmexport resize
func exportResize() int32 {
	var req ResizeRequest
	return serve(&req, func(ctx context.Context) (any, error) {
		size, err := registered.(Resizer).Resize(ctx, req)
		return abi.Resized{Size: size}, err
	})
}

//go:wasmexport delete
func exportDelete() int32 {
	var ref InstanceRef
	return serve(&ref, func(ctx context.Context) (any, error) {
		return nothing{}, deleteMachine(ctx, registered.(Deleter), ref)
	})
}

func serve(input any, call func(context.Context) (any, error)) int32 {
	if input != nil {
		if err := pdk.InputJSON(input); err != nil {
			return fail(err)
		}
	}
	ctx, cancel := callContext()
	defer cancel()
	output, err := call(ctx)
	if err != nil {
		return fail(err)
	}
	return reply(output)
}

// callContext ends a little before the host stops the call, which leaves time to return an error.
func callContext() (context.Context, context.CancelFunc) {
	text, _ := pdk.GetConfig(abi.TimeoutKey)
	left, err := strconv.Atoi(text)
	if err != nil {
		return context.WithCancel(context.Background())
	}
	return context.WithTimeout(context.Background(), time.Duration(left)*time.Millisecond*9/10)
}

func reply(output any) int32 {
	if err := pdk.OutputJSON(output); err != nil {
		return fail(err)
	}
	// Goroutines stand still between calls, the collector's among them.
	runtime.Gosched()
	return 0
}

func fail(err error) int32 {
	encoded, _ := json.Marshal(abi.ErrorFrom(err)) // Strings and an int always encode.
	pdk.SetErrorString(string(encoded))
	runtime.Gosched()
	return 1
}
