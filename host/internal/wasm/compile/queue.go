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

	mu               sync.Mutex
	running          int
	granted          int64
	preferredWaiting int
	changed          chan struct{} // closed when a compile that waits may be next
}

// room is the most that a compile could have now.
func (q *queue) room() int64 {
	free := q.budget.Free()
	return max(free*3/4, min(free, ordinaryCompile))
}

// turn is one compile's place and memory.
type turn struct {
	queue *queue
	bytes int64
	// release gives the memory back before the turn ends.
	release func()
}

// enter waits until wanted bytes are free. Once no other compile is left to wait for, it takes what there is.
func (q *queue) enter(ctx context.Context, wanted int64, preferred bool) (*turn, error) {
	// One that wants more than most would hold the others up until it has the queue to itself.
	if preferred && wanted <= ordinaryCompile {
		q.update(func() { q.preferredWaiting++ })
		defer q.update(func() { q.preferredWaiting-- })
	}
	for {
		t, changed, err := q.tryEnter(wanted, preferred)
		if changed == nil {
			return t, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (q *queue) tryEnter(wanted int64, preferred bool) (_ *turn, changed <-chan struct{}, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.budget.Reclaim()
	if q.running >= concurrentCompiles || (q.running > 0 && q.room() < wanted) || (q.preferredWaiting > 0 && !preferred) {
		if q.changed == nil {
			q.changed = make(chan struct{})
		}
		return nil, q.changed, nil
	}
	if q.room() < wanted {
		runtime.GC() // What is free goes by the last collection.
	}
	if kept, free := q.budget.UpdateRoom(), q.budget.Free()+q.granted; free < kept && !preferred {
		return nil, nil, &memory.Shortage{Needed: kept, Free: free, Limit: q.budget.Limit()}
	}
	t := &turn{queue: q, bytes: max(min(wanted, q.room()), leastCompile)}
	if t.release, err = q.budget.Hold(t.bytes, 0); err != nil {
		return nil, nil, err
	}
	q.running++
	q.granted += t.bytes
	return t, nil, nil
}

func (t *turn) end() {
	t.release()
	t.queue.update(func() {
		t.queue.running--
		t.queue.granted -= t.bytes
	})
}

// update makes a change under the lock, and wakes those that wait.
func (q *queue) update(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change()
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}
