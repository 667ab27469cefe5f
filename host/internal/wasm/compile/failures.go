package compile

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/memory"
)

const failureFile = "failure.json"

// failure is a compile that is not worth repeating until something has changed.
type failure struct {
	// Version is Motley's, and Limit its memory limit.
	Version string
	Limit   int64
	// Memory is what the compile had, if it ran out. Any other failure has a Cause.
	Memory int64
	Cause  string
}

// stands reports whether a compile would fail again, given the limit and the room for a compile now.
// The room differs a little from one start to the next, so it takes clearly more.
func (f failure) stands(limit, room int64) bool {
	return f.Version == version() && limit <= f.Limit && (f.Memory == 0 || room < f.Memory*5/4)
}

func (f failure) err(limit int64) error {
	if f.Memory == 0 {
		return errors.New(f.Cause)
	}
	return fmt.Errorf("compiling it takes more than the %d MiB of memory that a compile could have of Motley's limit of %d MiB; %s; %w",
		f.Memory>>20, limit>>20, memory.RaiseLimit, backend.ErrTryAgain)
}

// version tells two builds apart. An image is built without its history, so the module's version alone does not.
var version = sync.OnceValue(func() (build string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		build = info.Main.Version
	}
	program, _ := executable() // Without it, nothing compiles anyway.
	if info, err := os.Stat(program); err == nil {
		build += fmt.Sprint(" ", info.Size())
	}
	return build
})

// failures are kept by digest, and in the disk cache for the next start.
type failures struct {
	cache *diskCache
	known sync.Map
}

func (f *failures) find(digest string) (found failure, ok bool) {
	if known, ok := f.known.Load(digest); ok {
		return known.(failure), true
	}
	if f.cache.dir == "" {
		return found, false
	}
	encoded, err := os.ReadFile(filepath.Join(f.cache.dir, digest, failureFile))
	ok = err == nil && json.Unmarshal(encoded, &found) == nil && (found.Memory > 0 || found.Cause != "")
	return found, ok
}

func (f *failures) record(digest string, failed failure) {
	failed.Version = version()
	f.known.Store(digest, failed)
	if entry := f.cache.entry(digest); entry != "" {
		encoded, _ := json.Marshal(failed) // Strings and ints always encode.
		if err := os.WriteFile(filepath.Join(entry, failureFile), encoded, 0o600); err != nil {
			f.cache.warn(err)
		}
	}
}

func (f *failures) forget(digest string) {
	f.known.Delete(digest)
	if f.cache.dir != "" {
		_ = os.Remove(filepath.Join(f.cache.dir, digest, failureFile)) // There is rarely one.
	}
}
