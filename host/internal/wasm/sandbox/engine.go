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

	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/wasm/compile"
)

// Engine compiles modules, each distinct one once.
type Engine struct {
	// Budget is what its modules and their instances draw on.
	Budget   *memory.Budget
	compiler *compile.Compiler

	mu      sync.Mutex
	modules map[string]*Module // by digest
}

// NewEngine keeps compiled code in cacheDir, if that is not empty and can be written.
func NewEngine(cacheDir string, budget *memory.Budget, log *slog.Logger) *Engine {
	return &Engine{Budget: budget, compiler: compile.New(cacheDir, budget, log), modules: map[string]*Module{}}
}

// Module is compiled code, with the functions that it imports.
type Module struct {
	engine *Engine
	digest string
	users  int // guarded by engine.mu

	// compiling is a lock for code that can be waited for with a context.
	compiling chan struct{}
	code      *compile.Code
}

// Inspect checks that a module's file unpacks, going by its name, and finds the module's digest.
func (e *Engine) Inspect(name string, data []byte) (compile.File, error) {
	return e.compiler.Inspect(name, data)
}

// Compile returns the module in file. Release it when done. An error that may pass wraps backend.ErrTryAgain.
func (e *Engine) Compile(ctx context.Context, file compile.File) (*Module, error) {
	e.mu.Lock()
	m := e.modules[file.Digest]
	if m == nil {
		m = &Module{engine: e, digest: file.Digest, compiling: make(chan struct{}, 1)}
		e.modules[file.Digest] = m
	}
	m.users++
	e.mu.Unlock()

	if err := m.compileOnce(ctx, file); err != nil {
		m.Release()
		return nil, err
	}
	return m, nil
}

func (m *Module) compileOnce(ctx context.Context, file compile.File) error {
	select {
	case m.compiling <- struct{}{}:
		defer func() { <-m.compiling }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if m.code != nil {
		return nil
	}
	code, err := m.engine.compiler.Compile(ctx, file)
	if err != nil {
		return err
	}
	if err := link(ctx, code); err != nil {
		code.Close()
		return err
	}
	m.code = code
	return nil
}

// link provides the imports, and checks that the module asks for no others.
func link(ctx context.Context, code *compile.Code) error {
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, code.Runtime); err != nil {
		return err
	}
	if err := instantiateImports(ctx, code.Runtime); err != nil {
		return err
	}
	const mostNamed = 5
	var missing []error
	for _, imported := range code.Module.ImportedFunctions() {
		module, name, _ := imported.Import()
		if host := code.Runtime.Module(module); len(missing) < mostNamed && (host == nil || host.ExportedFunctionDefinitions()[name] == nil) {
			missing = append(missing, fmt.Errorf("it imports %q from %q, which Motley does not provide", name, module))
		}
	}
	return errors.Join(missing...)
}

// Exports reports whether the module exports a function that Call can call: without parameters, and with an i32 result or none.
func (m *Module) Exports(name string) bool {
	f := m.code.Module.ExportedFunctions()[name]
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
	if last && m.code != nil {
		m.code.Close()
	}
}
