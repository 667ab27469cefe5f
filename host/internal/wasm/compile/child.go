package compile

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/wasm/meter"
)

// childArgument, followed by a request, makes a program the child.
const childArgument = "compile-module"

// The child's last words. The first is also how Go's runtime says so.
const (
	outOfMemory = "out of memory"
	outOfTime   = "out of time"
)

// request is the child's argument. The module's file follows on standard input, which stays open while the parent lives.
type request struct {
	File      string
	FileBytes int
	// Folder is wazero's file cache. Without one, the child only shows that the compile fits.
	Folder   string
	Memory   int64
	Deadline time.Duration
	Workers  int
}

// reply is the child's first line of output. The metered module follows it.
type reply struct {
	Error string
	// FolderFailed puts the error down to the cache, and not to the module.
	FolderFailed  bool
	WasmBytes     int
	InstanceBytes int64
}

// The child is this same program. Taking over here, and not in main, makes that true of every program that can compile, tests included.
func init() {
	if len(os.Args) != 3 || os.Args[1] != childArgument {
		return
	}
	// Initialisers are tied to the first thread, which makes every switch of goroutines slow.
	go func() {
		if err := serveRequest(os.Args[2]); err != nil {
			exit(err.Error())
		}
		os.Exit(0)
	}()
	select {}
}

func exit(why string) {
	fmt.Fprintln(os.Stderr, why)
	os.Exit(1)
}

func serveRequest(encoded string) error {
	var req request
	if err := json.Unmarshal([]byte(encoded), &req); err != nil {
		return err
	}
	if err := limitMemory(req.Memory); err != nil {
		return err
	}
	go limitTime(req.Deadline)
	file := make([]byte, req.FileBytes)
	if _, err := io.ReadFull(os.Stdin, file); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // However it ends, the parent is gone.
		if req.Folder != "" && isTemporary(req.Folder) {
			_ = os.RemoveAll(req.Folder) // Nobody is left to tell.
		}
		os.Exit(1)
	}()

	metered, err := compileFile(req, file)
	if errors.Is(err, syscall.ENOMEM) {
		return errors.New(outOfMemory)
	}
	answer := reply{WasmBytes: len(metered.Wasm), InstanceBytes: metered.InstanceBytes}
	if err != nil {
		const longestError = 2000
		answer = reply{Error: fmt.Sprintf("%.*s", longestError, err), FolderFailed: isFolderError(err)}
	}
	if err := json.NewEncoder(os.Stdout).Encode(answer); err != nil {
		return err
	}
	_, err = os.Stdout.Write(metered.Wasm[:answer.WasmBytes])
	return err
}

func compileFile(req request, file []byte) (meter.Metered, error) {
	wasm, err := pack.Unpack(req.File, file)
	if err != nil {
		return meter.Metered{}, err
	}
	metered, err := meter.Instrument(wasm)
	if err != nil {
		return meter.Metered{}, fmt.Errorf("it is not a WebAssembly module that Motley can run: %w", err)
	}
	_, err = load(experimental.WithCompilationWorkers(context.Background(), req.Workers), metered, req.Folder)
	return metered, err
}

// isFolderError tells a damaged entry or a full disk from a bad module. wazero has no type for the first.
func isFolderError(err error) bool {
	return errors.Is(err, errFolder) || errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError)) ||
		strings.HasPrefix(err.Error(), invalidModule+"compilationcache:")
}

// limitTime ends the process at its deadline. On a busy machine the module is not to blame, so that waits for a quarter as much CPU time.
func limitTime(deadline time.Duration) {
	const interval = 10 * time.Millisecond
	time.Sleep(deadline)
	for cpuTime() < deadline/4 {
		time.Sleep(interval)
	}
	exit(outOfTime)
}

// limitMemory ends the process when it holds more than bytes. The kernel's limit
// would not do by itself: it leaves out executable code, and only Linux has it.
func limitMemory(bytes int64) error {
	const interval, gcPercent = 5 * time.Millisecond, 200
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 2))
	debug.SetGCPercent(gcPercent)
	// The finished code lies outside the heap.
	debug.SetMemoryLimit(bytes * 3 / 4)
	go func() {
		for range time.Tick(interval) {
			if residentBytes() > bytes {
				exit(outOfMemory)
			}
		}
	}()
	return limitInKernel(bytes)
}
