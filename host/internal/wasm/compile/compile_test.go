package compile

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/test/harness/tinywasm"
)

var (
	tiny = tinywasm.Claimer("a://", "1")
	// hungry takes far more than its size suggests: between 64 and 500 MiB.
	hungry = tinywasm.Module{Functions: []tinywasm.Function{
		{Name: "claim", Code: bytes.Repeat([]byte{0x41, 0, 0x41, 0, 0x28, 2, 0, 0x36, 2, 0}, 60_000), NoResult: true},
	}}.Bytes()
	// Below a file, not even root can make a folder.
	unwritable = filepath.Join(os.DevNull, "folder")
)

func newCompiler(cacheDir string, limitMiB int64) *Compiler {
	return New(cacheDir, memory.NewBudget(limitMiB<<20), slog.New(slog.DiscardHandler))
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// compile also reports whether it started a child.
func compile(t *testing.T, c *Compiler, wasm []byte) (ran bool, err error) {
	t.Helper()
	file, err := c.Inspect("test.wasm", wasm)
	must(t, err)
	file.Preferred = true
	deadline := c.deadline
	defer func() { c.deadline = deadline }()
	c.deadline = func(size int64) time.Duration {
		ran = true
		return deadline(size)
	}
	code, err := c.Compile(t.Context(), file)
	if err == nil {
		t.Cleanup(code.Close)
		if code.Module.ExportedFunctions()["claim"] == nil {
			t.Error("the code lacks its export")
		}
	}
	return ran, err
}

func mustCompile(t *testing.T, c *Compiler, wasm []byte) {
	t.Helper()
	_, err := compile(t, c, wasm)
	must(t, err)
}

func cachedFile(t *testing.T, dir string) (string, os.FileInfo) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, pack.Digest(tiny), "*", "*"))
	if err != nil || len(files) != 1 {
		t.Fatalf("the cache holds %v, %v", files, err)
	}
	info, err := os.Stat(files[0])
	must(t, err)
	return files[0], info
}

func TestAnUnchangedModuleIsCompiledOnce(t *testing.T) {
	dir := t.TempDir()
	mustCompile(t, newCompiler(dir, 1024), tiny)
	_, before := cachedFile(t, dir)
	c := newCompiler(dir, 1024)
	mustCompile(t, c, tiny)
	if _, after := cachedFile(t, dir); !os.SameFile(before, after) {
		t.Error("a second start compiled it again")
	}
	if held := c.budget.Limit() - c.budget.Free(); held != before.Size() {
		t.Errorf("code of %d bytes holds %d of the budget", before.Size(), held)
	}
}

func TestAnUnwritableCacheIsNotFatal(t *testing.T) {
	var log bytes.Buffer
	mustCompile(t, New(unwritable, memory.NewBudget(1<<30), slog.New(slog.NewTextHandler(&log, nil))), tiny)
	if strings.Count(log.String(), "compiling without the cache") != 1 {
		t.Errorf("the log is %q", &log)
	}
}

func TestDamagedCodeIsCompiledAgain(t *testing.T) {
	dir := t.TempDir()
	mustCompile(t, newCompiler(dir, 1024), tiny)
	file, _ := cachedFile(t, dir)
	whole, err := os.ReadFile(file)
	must(t, err)
	// The functions' offsets follow the header, and wazero does not check them.
	flipped := slices.Clone(whole)
	flipped[len("WAZEVO")+1+int(whole[len("WAZEVO")])+4] ^= 0x10
	for _, damaged := range [][]byte{whole[:40], flipped} {
		must(t, os.WriteFile(file, damaged, 0o600))
		mustCompile(t, newCompiler(dir, 1024), tiny)
		if now, err := os.ReadFile(file); err != nil || bytes.Equal(now, damaged) {
			t.Errorf("the damaged code is still in the cache: %v", err)
		}
	}
}

func TestCodeIsHandedOverWithoutTheCache(t *testing.T) {
	writable := t.TempDir()
	for _, temporary := range [][]string{{unwritable, writable}, {unwritable}} {
		c, long := newCompiler("", 1024), time.Now().Add(-time.Hour)
		must(t, os.Chtimes(writable, long, long))
		c.temporary = temporary
		mustCompile(t, c, tiny)
		left, err := os.ReadDir(writable)
		info, statErr := os.Stat(writable)
		must(t, err, statErr)
		if used := info.ModTime().After(long.Add(time.Minute)); len(left) != 0 || used != slices.Contains(temporary, writable) {
			t.Errorf("with %v, the writable folder was used: %v, and holds %v", temporary, used, left)
		}
	}
}

func TestTheCacheDropsItsOldestEntriesAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	kept := map[string]bool{pack.Digest([]byte("newer")): true, pack.Digest([]byte("older")): false, "not-ours": true}
	for name, keep := range kept {
		file, used := filepath.Join(dir, name, "v", "code"), time.Now().Add(-time.Hour)
		if !keep {
			used = used.Add(-time.Hour)
		}
		must(t, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600),
			os.Truncate(file, cacheLimit*2/3), os.Chtimes(filepath.Join(dir, name), used, used))
	}
	mustCompile(t, newCompiler(dir, 1024), tiny)
	for name, want := range kept {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: kept should be %v: %v", name, want, err)
		}
	}
}

func TestACompileThatRanOutOfMemoryWaitsForAHigherLimit(t *testing.T) {
	dir := t.TempDir()
	for start, wantRun := range []bool{true, false} {
		c := newCompiler(dir, 48)
		ran, err := compile(t, c, hungry)
		if ran != wantRun || !errors.Is(err, backend.ErrTryAgain) || !strings.Contains(err.Error(), "more than the 48 MiB") || !strings.Contains(err.Error(), memory.LimitVariable) {
			t.Fatalf("start %d: compiled: %v, with %v", start, ran, err)
		}
		if c.budget.Free() != c.budget.Limit() {
			t.Error("the compile's memory was not given back")
		}
	}
	mustCompile(t, newCompiler(dir, 2048), hungry)
	// Now the code is in the cache, and loading it fits.
	mustCompile(t, newCompiler(dir, 96), hungry)
}

func TestWhatDidNotFitIsTriedAgainWhenThereIsRoom(t *testing.T) {
	for _, c := range []struct {
		freeMiB int64
		wasm    []byte
		cause   string
	}{
		{1, tiny, "takes 24 MiB of free memory, and 1 MiB of Motley's limit of 2048 MiB are free"},
		{48, hungry, "more than the 48 MiB"},
		{50, tiny, "1 MiB of compiled code do not fit: that takes 65 MiB"},
	} {
		compiler := newCompiler("", 2048)
		release, err := compiler.budget.Hold((2048-c.freeMiB)<<20, 0)
		must(t, err)
		for attempt := range 2 {
			ran, err := compile(t, compiler, c.wasm)
			if !errors.Is(err, backend.ErrTryAgain) || !strings.Contains(err.Error(), c.cause) || (ran && attempt > 0) {
				t.Errorf("attempt %d: compiled: %v, with %v; want %q", attempt, ran, err, c.cause)
			}
		}
		release()
		mustCompile(t, compiler, c.wasm)
	}
}

func TestNewPluginsLeaveRoomForUpdates(t *testing.T) {
	c := newCompiler("", 1024)
	_, err := c.budget.Hold(850<<20, 0)
	file, inspectErr := c.Inspect("test.wasm", tiny)
	must(t, err, inspectErr)
	if _, err := c.Compile(t.Context(), file); !errors.Is(err, backend.ErrTryAgain) || !strings.Contains(err.Error(), "takes 200 MiB of free memory, and 174 MiB") {
		t.Errorf("a new plugin gets %v", err)
	}
	mustCompile(t, c, tiny)
}

func TestAPreferredCompileGoesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, entered := &queue{budget: memory.NewBudget(1 << 30)}, make(chan bool)
		enter := func(preferred bool) *turn {
			turn, err := q.enter(t.Context(), 100<<20, preferred)
			if err != nil {
				t.Error(err)
			}
			return turn
		}
		slow, quick := enter(false), enter(false)
		defer slow.end()
		waiting := []bool{false, false, false, true, false, false}
		for _, preferred := range waiting {
			go func() {
				defer enter(preferred).end()
				entered <- preferred
			}()
			synctest.Wait()
		}
		quick.end()
		for i := range waiting {
			if preferred := <-entered; preferred != (i == 0) {
				t.Errorf("turn %d went to one that is preferred: %v", i, preferred)
			}
		}
	})
}

func TestABadModuleIsNotCompiledAtEveryStart(t *testing.T) {
	dir := t.TempDir()
	for _, wantRun := range []bool{true, false} {
		ran, err := compile(t, newCompiler(dir, 1024), tiny[:len(tiny)/2])
		if ran != wantRun || err == nil || errors.Is(err, backend.ErrTryAgain) || !strings.Contains(err.Error(), "ends too early") {
			t.Errorf("compiled: %v, with %v", ran, err)
		}
	}
}

func TestACompileEndsAtItsDeadline(t *testing.T) {
	c := newCompiler(t.TempDir(), 2048)
	c.deadline = func(int64) time.Duration { return 50 * time.Millisecond }
	for _, c := range []*Compiler{c, newCompiler(c.cache.dir, 2048)} {
		if _, err := compile(t, c, hungry); err == nil || !strings.Contains(err.Error(), "longer than the limit of 50ms") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAStoppedCompileIsNotHeldAgainstTheModule(t *testing.T) {
	c := newCompiler(t.TempDir(), 2048)
	file, err := c.Inspect("test.wasm", hungry)
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	time.AfterFunc(20*time.Millisecond, stop)
	_, err = c.Compile(ctx, file)
	if _, recorded := c.failures.find(file.Digest); !errors.Is(err, context.Canceled) || recorded || c.budget.Free() != c.budget.Limit() {
		t.Errorf("got %v; recorded: %v", err, recorded)
	}
}

func TestTheChildEndsWithItsParent(t *testing.T) {
	folder, err := os.MkdirTemp(t.TempDir(), temporaryPrefix)
	must(t, err)
	child, err := startChild(t.Context(), request{File: "test.wasm", FileBytes: len(hungry), Folder: folder, Memory: 1 << 30, Deadline: time.Hour})
	must(t, err)
	_, err = child.input.Write(hungry)
	// This is what the kernel does when the parent dies.
	must(t, err, child.input.Close())
	_, _, err = readReply(child.output)
	_, statErr := os.Stat(folder)
	if waitErr := child.Wait(); err == nil || waitErr == nil || statErr == nil {
		t.Errorf("its reply gave %v, its end %v, and its folder %v", err, waitErr, statErr)
	}
}

func TestAStartSweepsTheFoldersThatAKilledProcessLeft(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	inUse, remove, err := makeTemporary(parent)
	must(t, err)
	defer remove()
	left, unrelated := filepath.Join(parent, temporaryPrefix+"1"), filepath.Join(parent, "motley")
	must(t, os.MkdirAll(filepath.Join(left, "code"), 0o700), os.Mkdir(unrelated, 0o700))
	newCompiler("", 1024)
	for folder, want := range map[string]bool{inUse: true, unrelated: true, left: false} {
		if _, err := os.Stat(folder); (err == nil) != want {
			t.Errorf("%s: kept should be %v: %v", folder, want, err)
		}
	}
}
