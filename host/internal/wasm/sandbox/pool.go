package sandbox

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// spareFor is how long an unused instance is kept.
	spareFor = 20 * time.Second
	// A pool keeps its last instance for good if making one takes longer than this, as with a large config.
	cheapStart = 200 * time.Millisecond
)

// Pool runs calls side by side, each in an instance of its own, and replaces those that break.
type Pool struct {
	start func(context.Context) (*Instance, error)
	slots chan struct{}

	mu        sync.Mutex
	idle      []spare // the last is the one used last
	trimming  *time.Timer
	startTook time.Duration
	largest   int
}

type spare struct {
	*Instance
	since time.Time
}

// NewPool runs up to size calls at a time, in instances that start makes when they are needed.
func NewPool(size int, start func(context.Context) (*Instance, error)) *Pool {
	return &Pool{start: start, slots: make(chan struct{}, size)}
}

// Call is as [Instance.Call], but may also return start's error.
func (p *Pool) Call(ctx context.Context, call Call) ([]byte, error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	in, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	defer p.Put(in)
	return in.Call(ctx, call)
}

func (p *Pool) take(ctx context.Context) (*Instance, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		in := p.idle[last].Instance
		p.idle = slices.Delete(p.idle, last, last+1)
		return in, nil
	}
	p.mu.Unlock()
	started := time.Now()
	in, err := p.start(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.startTook = time.Since(started)
	return in, err
}

// Put hands an instance to the pool.
func (p *Pool) Put(in *Instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.largest = max(p.largest, in.memory.size); !in.reusable() {
		in.Close()
		return
	}
	if p.idle = append(p.idle, spare{in, time.Now()}); p.trimming == nil {
		p.trimming = time.AfterFunc(spareFor, p.trim)
	}
}

// Largest is the most memory, in bytes, that any of its instances has had.
func (p *Pool) Largest() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.largest
}

func (p *Pool) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := 0
	if p.startTook > cheapStart {
		kept = 1
	}
	for len(p.idle) > kept && time.Since(p.idle[0].since) >= spareFor {
		p.idle[0].Close()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	if p.trimming = nil; len(p.idle) > kept {
		p.trimming = time.AfterFunc(spareFor-time.Since(p.idle[0].since), p.trim)
	}
}

// Close frees every instance. No call may be under way.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trimming != nil {
		p.trimming.Stop()
	}
	for _, unused := range p.idle {
		unused.Close()
	}
	p.idle = nil
}
