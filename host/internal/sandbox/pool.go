package sandbox

import (
	"context"
	"sync"
	"time"
)

// spareFor is how long the instances that a burst needed outlive it.
const spareFor = 30 * time.Second

// Pool runs calls side by side, each in an instance of its own, and replaces those that break.
type Pool struct {
	start func(context.Context) (*Instance, error)
	slots chan struct{}

	mu      sync.Mutex
	idle    []*Instance // the last is the one used last
	trim    *time.Timer
	largest int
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
	in := p.take()
	if in == nil {
		var err error
		if in, err = p.start(ctx); err != nil {
			return nil, err
		}
	}
	defer p.Put(in)
	return in.Call(ctx, call)
}

func (p *Pool) take() *Instance {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := len(p.idle) - 1
	in := p.idle[last]
	p.idle[last], p.idle = nil, p.idle[:last]
	return in
}

// Put hands an instance to the pool.
func (p *Pool) Put(in *Instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.largest = max(p.largest, in.memory.size); !in.reusable() {
		in.Close()
		return
	}
	if p.idle = append(p.idle, in); len(p.idle) > 1 && p.trim == nil {
		p.trim = time.AfterFunc(spareFor, func() { p.keep(1) })
	}
}

// Largest is the most memory, in bytes, that any of its instances has had.
func (p *Pool) Largest() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.largest
}

func (p *Pool) keep(count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trim != nil {
		p.trim.Stop()
		p.trim = nil
	}
	for len(p.idle) > count {
		p.idle[0].Close()
		p.idle[0], p.idle = nil, p.idle[1:]
	}
}

// Close frees every instance. No call may be under way.
func (p *Pool) Close() { p.keep(0) }
