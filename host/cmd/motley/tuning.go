package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// gcPercent halves the room that Go leaves for garbage. Most of the heap is modules, which are quick to scan.
	gcPercent = 50
	// narrowAfter spans the gaps in a run of claims, so that such a run switches threads only twice.
	narrowAfter = 50 * time.Millisecond
)

// tuneRuntime fits Go's runtime to a sidecar's work, except where the operator has set its variable.
// It returns what to call when a plugin begins some work, or nil.
func tuneRuntime() (working func() (done func())) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMAXPROCS") != "" {
		return nil
	}
	return (&threads{}).widen
}

// threads keeps Go on one thread while no plugin is at work. Cluster Autoscaler's calls come one
// after another, and each passes through three goroutines: with a thread to spare, Go would wake
// it at every handover, which makes a call a sixth slower. Plugins get all threads, so that they delay no call.
type threads struct {
	mu      sync.Mutex
	working int
	single  bool
	idle    *time.Timer
}

func (t *threads) widen() (done func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.working++; t.single {
		t.single = false
		runtime.SetDefaultGOMAXPROCS()
	}
	return t.done
}

func (t *threads) done() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.working--; t.idle == nil {
		t.idle = time.AfterFunc(narrowAfter, t.narrow)
	} else {
		t.idle.Reset(narrowAfter)
	}
}

func (t *threads) narrow() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.working == 0 {
		t.single = true
		runtime.GOMAXPROCS(1)
	}
}
