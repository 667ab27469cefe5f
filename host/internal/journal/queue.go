package journal

import (
	"context"
	"log/slog"
	"sync"
)

const mostQueued = 10_000

// Queue is a log handler that never waits, for lines that are logged under a lock. A reader of
// the log that stalls would otherwise stall Cluster Autoscaler. It takes no attributes or groups of its own.
type Queue struct {
	slog.Handler

	mu      sync.Mutex
	lines   []slog.Record
	dropped int
	// idle is closed when the lines have been written. It is nil while there are none.
	idle chan struct{}
}

// Handle implements slog.Handler.
func (q *Queue) Handle(_ context.Context, line slog.Record) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.lines) >= mostQueued {
		q.dropped++
		return nil
	}
	q.lines = append(q.lines, line.Clone())
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.write()
	}
	return nil
}

func (q *Queue) write() {
	for lines, dropped := q.take(); len(lines) > 0; lines, dropped = q.take() {
		for _, line := range lines {
			_ = q.Handler.Handle(context.Background(), line) // There is nowhere else to say it.
		}
		if dropped > 0 {
			slog.New(q.Handler).Warn("the log was not read, and lines were dropped", "count", dropped)
		}
	}
}

func (q *Queue) take() (lines []slog.Record, dropped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	lines, dropped = q.lines, q.dropped
	q.lines, q.dropped = nil, 0
	if len(lines) == 0 {
		close(q.idle)
		q.idle = nil
	}
	return lines, dropped
}

// Written returns a channel that is closed once every line is written, or nil if they are.
func (q *Queue) Written() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.idle
}
