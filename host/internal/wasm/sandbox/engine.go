// Package sandbox runs Extism modules on wazero, under limits.
//
// It implements the Extism imports itself. Extism's own host traps on a network
// error, follows redirects past its allow-list, and cannot be given another HTTP client.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/wasm/meter"
)

// A compile takes about twenty times the module's size in memory.
const concurrentCompiles = 2

// Engine compiles modules, each distinct one once.
type Engine struct {
	cache    diskCache
	compiles chan struct{}

	mu      sync.Mutex
	modules map[string]*Module // by digest
}

// NewEngine keeps compiled code in cacheDir, if that is not empty and can be written.
func NewEngine(cacheDir string, log *slog.Logger) *Engine {
	return &Engine{
		cache:    diskCache{dir: cacheDir, log: log},
		compiles: make(chan struct{}, concurrentCompiles),
		modules:  map[string]*Module{},
	}
}

// Module is compiled code. Each has a runtime of its own, since only closing a runtime frees all of it.
type Module struct {
	engine *Engine
	digest string
	users  int // guarded by engine.mu

	once     sync.Once
	err      error
	runtime  wazero.Runtime
	cache    wazero.CompilationCache
	compiled wazero.CompiledModule
}

// Compile returns the module for wasm. Release it when done.
func (e *Engine) Compile(wasm []byte) (*Module, error) {
	digest := pack.Digest(wasm)
	e.mu.Lock()
	m := e.modules[digest]
	if m == nil {
		m = &Module{engine: e, digest: digest}
		e.modules[digest] = m
	}
	m.users++
	e.mu.Unlock()

	m.once.Do(func() {
		e.compiles <- struct{}{}
		defer func() { <-e.compiles }()
		m.err = m.compile(wasm)
	})
	if m.err != nil {
		m.Release()
		return nil, m.err
	}
	return m, nil
}

func (m *Module) compile(wasm []byte) error {
	wasm, err := meter.Instrument(wasm)
	if err != nil {
		return fmt.Errorf("it is not a WebAssembly module that Motley can run: %w", err)
	}
	disk := &m.engine.cache
	cache := disk.open(m.digest)
	err = m.compileWith(wasm, cache)
	if err != nil && cache != nil {
		// wazero fails alike on a bad module, a damaged cache entry and a full disk.
		m.close()
		disk.discard(m.digest)
		cacheErr := err
		if err = m.compileWith(wasm, nil); err == nil {
			disk.warn(cacheErr)
		}
	}
	if err != nil {
		return err
	}
	disk.prune(m.digest)
	return m.checkImports()
}

func (m *Module) compileWith(wasm []byte, cache wazero.CompilationCache) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the compiler failed on it: %v", cause)
		}
	}()
	ctx := context.Background()
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
	if cache != nil {
		config = config.WithCompilationCache(cache)
	}
	m.cache, m.runtime = cache, wazero.NewRuntimeWithConfig(ctx, config)
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, m.runtime); err != nil {
		return err
	}
	if err := instantiateImports(ctx, m.runtime); err != nil {
		return err
	}
	if m.compiled, err = m.runtime.CompileModule(ctx, wasm); err != nil {
		return fmt.Errorf("it is not a valid WebAssembly module: %w", err)
	}
	return nil
}

func (m *Module) checkImports() error {
	var missing []error
	for _, imported := range m.compiled.ImportedFunctions() {
		module, name, _ := imported.Import()
		if host := m.runtime.Module(module); host == nil || host.ExportedFunctionDefinitions()[name] == nil {
			missing = append(missing, fmt.Errorf("it imports %q from %q, which Motley does not provide", name, module))
		}
	}
	return errors.Join(missing[:min(len(missing), 5)]...)
}

// Exports reports whether the module exports a function that Call can call: without parameters, and with an i32 result or none.
func (m *Module) Exports(name string) bool {
	f := m.compiled.ExportedFunctions()[name]
	return f != nil && len(f.ParamTypes()) == 0 &&
		(len(f.ResultTypes()) == 0 || slices.Equal(f.ResultTypes(), []api.ValueType{api.ValueTypeI32}))
}

// Retain adds a user, who must call Release.
func (m *Module) Retain() {
	m.engine.mu.Lock()
	defer m.engine.mu.Unlock()
	m.users++
}

// Release frees the module when its last user is done. Its instances must be closed by then.
func (m *Module) Release() {
	m.engine.mu.Lock()
	m.users--
	last := m.users == 0
	if last {
		delete(m.engine.modules, m.digest)
	}
	m.engine.mu.Unlock()
	if last {
		m.close()
	}
}

// close drops the errors: they are about memory that is being given up anyway.
func (m *Module) close() {
	ctx := context.Background()
	if m.runtime != nil {
		_ = m.runtime.Close(ctx)
	}
	if m.cache != nil {
		_ = m.cache.Close(ctx)
	}
	m.runtime, m.cache, m.compiled = nil, nil, nil
}
