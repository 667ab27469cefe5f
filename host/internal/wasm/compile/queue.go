package compile

import (
	"context"
	"runtime"
	"sync"

	"github.com/motley/motley/host/internal/memory"
)

const (
	// With two, one slow module does not hold up the others.
	concurrentCompiles = 2
	// ordinaryCompile is enough for a bundled plugin. Up to there a compile may have all that is free, and past it three quarters.
	ordinaryCompile = 160 << 20
	leastCompile    = 24 << 20
)

// queue gives compiles their turn and their memory.
type queue struct {
	budget *memory.Budget

	mu      sync.Mutex
	running int
	ended   chan struct{} // closed when a compile ends
}

// room is the most that a compile could have now.
func (q *queue) room() int64 {
	free := q.budget.Free()
	return max(free*3/4, min(free, ordinaryCompile))
}

// turn is one compile's place and memory.
type turn struct {
	queue   *queue
	bytes   int64
	release func()
}

// enter waits until wanted bytes are free. Once no other compile is left to wait for, it takes what there is.
func (q *queue) enter(ctx context.Context, wanted int64) (*turn, error) {
	for {
		t, ended, err := q.tryEnter(wanted)
		if ended == nil {
			return t, err
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (q *queue) tryEnter(wanted int64) (_ *turn, ended <-chan struct{}, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.running == 0 && q.room() < wanted {
		runtime.GC() // What is free goes by the last collection.
	}
	room := q.room()
	if q.running >= concurrentCompiles || (q.running > 0 && room < wanted) {
		if q.ended == nil {
			q.ended = make(chan struct{})
		}
		return nil, q.ended, nil
	}
	t := &turn{queue: q, bytes: max(min(wanted, room), leastCompile)}
	if t.release, err = q.budget.Hold(t.bytes, 0); err != nil {
		return nil, nil, err
	}
	q.running++
	return t, nil, nil
}

func (t *turn) end() {
	t.release()
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	if q.ended != nil {
		close(q.ended)
		q.ended = nil
	}
}
