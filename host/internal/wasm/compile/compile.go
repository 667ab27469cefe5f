// Package compile turns a module's file into compiled code, within the memory budget.
//
// wazero's compiler cannot be interrupted, and a small module can make it take any amount of memory.
// So it runs in a child process with a cap and a deadline, and hands its result over through wazero's file cache.
package compile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/pack"
)

const (
	// An ordinary compile takes less than this, in memory and in time. Its size is the module's, unpacked.
	baseMemory, memoryPerByte = 32 << 20, 28
	baseTime, timePerMiB      = time.Minute, 5 * time.Second
	// codePerByte overestimates compiled code that left no file to measure.
	codePerByte = 6
	// New code leaves this part of the limit free, for the plugins that serve to grow into.
	spareDivisor = 32
	mostWorkers  = 4
)

// File is a module's file that is known to unpack.
type File struct {
	// Digest is that of the unpacked module.
	Digest string
	// Preferred is for a plugin that is bundled or has served. It goes first, and may use the room that is kept for updates.
	Preferred bool
	// AtStart lets the compile use every core: there is no loop of Cluster Autoscaler to slow down yet.
	AtStart bool

	name string
	data []byte
	size int64
}

// Compiler is safe for concurrent use.
type Compiler struct {
	budget *memory.Budget
	cache  diskCache
	// temporary lists where to hand code over without the cache. A container whose root is read-only still has /dev/shm.
	temporary []string
	deadline  func(size int64) time.Duration

	unpacking sync.Mutex
	queue     queue
	failures  failures
	// refused holds the size of code that was compiled and did not fit, by digest.
	refused sync.Map
}

// New keeps compiled code in cacheDir, if that is not empty and can be written.
func New(cacheDir string, budget *memory.Budget, log *slog.Logger) *Compiler {
	c := &Compiler{
		budget: budget, cache: diskCache{dir: cacheDir, log: log}, temporary: []string{os.TempDir(), "/dev/shm"}, queue: queue{budget: budget},
		deadline: func(size int64) time.Duration { return baseTime + time.Duration(size>>20)*timePerMiB },
	}
	c.failures.cache = &c.cache
	for _, parent := range c.temporary {
		sweepTemporary(parent)
	}
	return c
}

// Inspect unpacks one file at a time and keeps none unpacked, so modules that wait for their turn cost nothing.
func (c *Compiler) Inspect(name string, data []byte) (File, error) {
	c.unpacking.Lock()
	defer c.unpacking.Unlock()
	wasm, err := pack.Unpack(name, data)
	if err != nil {
		return File{}, err
	}
	return File{Digest: pack.Digest(wasm), name: name, data: data, size: int64(len(wasm))}, nil
}

// Compile returns code that counts against the budget until it is closed. An error that may pass wraps backend.ErrTryAgain.
func (c *Compiler) Compile(ctx context.Context, file File) (*Code, error) {
	c.budget.Reclaim()
	limit := c.budget.Limit()
	if failed, ok := c.failures.find(file.Digest); ok && failed.stands(limit, c.queue.room()) {
		return nil, failed.err(limit)
	}
	if size, ok := c.refused.Load(file.Digest); ok {
		release, err := c.holdCode(size.(int64))
		if err != nil {
			return nil, err
		}
		release()
	}

	cores := min(runtime.NumCPU(), runtime.GOMAXPROCS(0))
	if !file.AtStart {
		cores /= 2
	}
	// The first attempt leaves room for another compile. The second has all that a compile can have.
	workers := max(min(cores, mostWorkers), 1)
	estimate := baseMemory + memoryPerByte*file.size
	code, had, err := c.attempt(ctx, file, estimate, workers)
	if errors.Is(err, errMemory) && (had == estimate || workers > 1) {
		code, had, err = c.attempt(ctx, file, math.MaxInt64, 1)
	}

	failed := failure{Limit: limit}
	switch {
	case err == nil:
		c.failures.forget(file.Digest)
		return code, nil
	case errors.Is(err, errMemory):
		failed.Memory = had
	case errors.Is(err, errDeadline):
		failed.Cause = fmt.Sprintf("compiling it takes longer than the limit of %v; make its largest functions smaller", c.deadline(file.size))
	case errors.As(err, new(moduleError)):
		failed.Cause = err.Error()
	default:
		return nil, err
	}
	c.failures.record(file.Digest, failed)
	return nil, failed.err(limit)
}

// attempt also returns the memory that it had.
func (c *Compiler) attempt(ctx context.Context, file File, wanted int64, workers int) (_ *Code, had int64, err error) {
	turn, err := c.queue.enter(ctx, wanted, file.Preferred)
	if shortage := (*memory.Shortage)(nil); errors.As(err, &shortage) {
		return nil, 0, fmt.Errorf("there is no room to load it: %w; %w", err, backend.ErrTryAgain)
	} else if err != nil {
		return nil, 0, err
	}
	defer turn.end()
	// This process takes the metered module in while the child still runs.
	req := request{File: file.name, FileBytes: len(file.data), Memory: max(turn.bytes-file.size*5/4, turn.bytes/2), Deadline: c.deadline(file.size), Workers: workers}
	code, size, err := c.compileInFirstFolder(ctx, file, req)
	if err != nil {
		return nil, turn.bytes, err
	}

	// From here on, what wazero has decoded counts as part of the heap.
	debug.FreeOSMemory()
	turn.release()
	if code.release, err = c.holdCode(size); err != nil {
		c.refused.Store(file.Digest, size)
		code.release = func() {}
		code.Close()
		return nil, turn.bytes, err
	}
	c.refused.Delete(file.Digest)
	return code, turn.bytes, nil
}

func (c *Compiler) holdCode(size int64) (release func(), err error) {
	c.budget.Reclaim()
	if release, err = c.budget.Hold(size, c.budget.Limit()/spareDivisor); err != nil {
		return nil, fmt.Errorf("its %d MiB of compiled code do not fit: %w; %w", memory.MiB(size), err, backend.ErrTryAgain)
	}
	return release, nil
}

// compileInFirstFolder hands the code over through the first folder that works.
func (c *Compiler) compileInFirstFolder(ctx context.Context, file File, req request) (_ *Code, size int64, err error) {
	req.Folder = c.cache.entry(file.Digest)
	if req.Folder != "" {
		c.cache.dropDamaged(req.Folder)
		code, size, err := c.compileIn(ctx, file, req)
		if err == nil {
			c.cache.seal(req.Folder)
		}
		if !errors.Is(err, errFolder) {
			c.cache.prune(file.Digest)
			return code, size, err
		}
		c.cache.warn(err)
		c.cache.discard(file.Digest)
	}
	// A temporary folder may lie in memory, where the code then is once more.
	req.Memory -= min(codePerByte*file.size, req.Memory/4)
	for _, parent := range c.temporary {
		folder, remove, err := makeTemporary(parent)
		if err != nil {
			continue
		}
		req.Folder = folder
		code, size, err := c.compileIn(ctx, file, req)
		remove()
		if !errors.Is(err, errFolder) {
			return code, size, err
		}
	}
	// With nowhere to write, this process repeats the compile that the child has shown to fit.
	req.Folder = ""
	return c.compileIn(ctx, file, req)
}

// compileIn runs the child even if the code is in the folder already. That checks the entry,
// and shows that decoding the module, which this process has to do too, fits the compile's memory.
func (c *Compiler) compileIn(ctx context.Context, file File, req request) (_ *Code, size int64, err error) {
	metered, err := runChild(ctx, req, file.data)
	if err != nil {
		return nil, 0, err
	}
	size = min(codePerByte*int64(len(metered.Wasm)), req.Memory/2)
	if req.Folder != "" {
		size = slices.Max(append(codeSizes(req.Folder), 0))
	}
	code, err := load(ctx, metered, req.Folder)
	if err != nil {
		return nil, 0, fmt.Errorf("loading the compiled code: %w; %w", err, backend.ErrTryAgain)
	}
	return code, size, nil
}
