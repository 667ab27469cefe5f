package compile

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/tetratelabs/wazero"

	"github.com/motley/motley/host/internal/wasm/meter"
)

const invalidModule = "it is not a valid WebAssembly module: "

var errFolder = errors.New("the folder for compiled code is unusable")

// Code is a metered and compiled module. Each has a runtime of its own, since only closing a runtime frees all of it.
type Code struct {
	Runtime wazero.Runtime
	Module  wazero.CompiledModule
	// InstanceBytes is what an instance takes apart from its memory and its stack.
	InstanceBytes int64

	cache   wazero.CompilationCache
	release func()
}

// load reads the compiled code from folder, and compiles it if it is not there. The child and its parent both call it, so they agree on the cache's key.
func load(ctx context.Context, metered meter.Metered, folder string) (_ *Code, err error) {
	code, config := &Code{InstanceBytes: metered.InstanceBytes}, wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
	if folder != "" {
		if code.cache, err = wazero.NewCompilationCacheWithDir(folder); err != nil {
			return nil, fmt.Errorf("%w: %w", errFolder, err)
		}
		config = config.WithCompilationCache(code.cache)
	}
	code.Runtime = wazero.NewRuntimeWithConfig(ctx, config)
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("the compiler failed on it: %w", cause)
		default:
			err = fmt.Errorf("the compiler failed on it: %v", cause)
		}
		if err != nil {
			code.Close()
		}
	}()
	if code.Module, err = code.Runtime.CompileModule(ctx, metered.Wasm); err != nil {
		return nil, fmt.Errorf("%s%w", invalidModule, err)
	}
	return code, nil
}

// Close frees the code. Its instances must be closed by then.
func (c *Code) Close() {
	// The errors are about memory that is being given up anyway.
	_ = c.Runtime.Close(context.Background())
	if c.cache != nil {
		_ = c.cache.Close(context.Background())
	}
	release := c.release
	*c = Code{}
	if release != nil {
		// wazero unmaps the code in a finalizer.
		go func() {
			debug.FreeOSMemory()
			release()
		}()
	}
}
