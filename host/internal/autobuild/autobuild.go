// Package autobuild builds the bundled plugins for a binary that has only their source, as `go install` leaves it.
package autobuild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/wasm/meter"
	"github.com/motley/motley/internal/wasmbuild"
)

const reportEvery = 10 * time.Second

// Builder builds one plugin at a time, so that the first leaves the standard library compiled for the rest.
type Builder struct {
	cacheDir string
	progress io.Writer
	turn     chan struct{}
}

// New returns a Builder that keeps nothing if cacheDir is empty. It writes whole lines to progress.
func New(cacheDir string, progress io.Writer) *Builder {
	return &Builder{cacheDir: cacheDir, progress: progress, turn: make(chan struct{}, 1)}
}

// SourceDigest changes whenever the plugin's source, the SDK or a dependency does.
func (*Builder) SourceDigest(plugin string) (string, error) {
	source, err := sourceOf(plugin)
	return source.digest(), err
}

// Module returns the plugin's module, packed with zstd. Its error wraps backend.ErrTryAgain if the go command failed.
func (b *Builder) Module(ctx context.Context, plugin string) ([]byte, error) {
	source, err := sourceOf(plugin)
	if err != nil {
		return nil, err
	}
	file := fmt.Sprintf("%s-%.16s%s", plugin, source.digest(), pack.Zstd)
	if packed, ok := b.cached(file); ok {
		return packed, nil
	}
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// Two manifests can share one module.
	if packed, ok := b.cached(file); ok {
		return packed, nil
	}

	fmt.Fprintf(b.progress, "Building the bundled plugin %s with Go, because this binary has only its source.\n", plugin)
	stop := b.reportWhileBuilding(plugin)
	packed, err := build(ctx, source, plugin)
	took := stop()
	if err != nil {
		return nil, fmt.Errorf("this binary has only the source of the bundled plugin %s, and cannot build it (a binary from `make install` or a release has it built): %w; %w",
			plugin, err, backend.ErrTryAgain)
	}
	if err := b.keep(file, packed); err != nil {
		fmt.Fprintf(b.progress, "Built %s in %v. The next start will build it again: %v.\n", plugin, took, err)
	} else {
		fmt.Fprintf(b.progress, "Built %s in %v, and kept it in %s.\n", plugin, took, b.folder())
	}
	return packed, nil
}

// reportWhileBuilding runs on real time, like the build. stop returns how long that took.
func (b *Builder) reportWhileBuilding(plugin string) (stop func() time.Duration) {
	started, ticks, done := time.Now(), time.Tick(reportEvery), make(chan struct{})
	elapsed := func() time.Duration { return time.Since(started).Round(time.Second) }
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-ticks:
				fmt.Fprintf(b.progress, "Still building %s (%v).\n", plugin, elapsed())
			}
		}
	})
	return func() time.Duration {
		close(done)
		reporter.Wait()
		return elapsed()
	}
}

// build gives the module that `motley plugin build` would. It packs that less tightly, because no ConfigMap has to hold it.
func build(ctx context.Context, source tree, plugin string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "motley-source-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := source.write(dir); err != nil {
		return nil, err
	}
	// The user's workspace and flags are meant for the user's own modules.
	toolchain := wasmbuild.Toolchain{Dir: dir, Env: []string{"GOWORK=off", "GOFLAGS=-mod=readonly"}}
	wasm, err := toolchain.Build(ctx, "./plugins/"+plugin)
	if err != nil {
		return nil, err
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(meter.JoinData(wasm), nil), nil
}

func (b *Builder) folder() string { return filepath.Join(b.cacheDir, "bundled") }

// cached takes a damaged file for a missing one. zstd's checksum shows the damage.
func (b *Builder) cached(file string) (packed []byte, ok bool) {
	if b.cacheDir == "" {
		return nil, false
	}
	packed, err := os.ReadFile(filepath.Join(b.folder(), file))
	if err == nil {
		_, err = pack.Unpack(file, packed)
	}
	return packed, err == nil
}

// keep needs no temporary file: another process that reads half a module takes it for missing, and builds its own.
func (b *Builder) keep(file string, packed []byte) error {
	if b.cacheDir == "" {
		return errors.New("--cache-dir is empty")
	}
	if err := os.MkdirAll(b.folder(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(b.folder(), file), packed, 0o600)
}
