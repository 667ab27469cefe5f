package provider

import (
	"context"
	"time"

	"github.com/motley/motley/host/internal/backend"
)

// runner implements backend.Runner. After Close it starts nothing, and reports no end.
type runner struct{ *Provider }

func (r runner) Now() time.Time { return r.clock.Now() }

func (r runner) Go(rev *backend.Revision, call func(context.Context), done func()) {
	if r.ctx.Err() != nil {
		return
	}
	release := r.holdLocked(rev)
	r.running++
	r.work.Go(func() {
		call(r.ctx)
		release()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running--
		if r.ctx.Err() == nil {
			done()
			r.noteProgressLocked()
		}
	})
}

func (r runner) At(when time.Time, due func()) {
	if r.ctx.Err() != nil {
		return
	}
	alarm := r.clock.After(when.Sub(r.clock.Now()))
	r.work.Go(func() {
		select {
		case <-r.ctx.Done():
		case <-alarm:
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.ctx.Err() == nil {
				due()
			}
		}
	})
}

// holdLocked keeps a revision, which may be nil, open until release is called.
func (p *Provider) holdLocked(rev *backend.Revision) (release func()) {
	calls := p.calls[rev]
	if calls == nil {
		return func() {}
	}
	calls.Add(1)
	return calls.Done
}

// nextProgressLocked returns a channel that is closed when background work next ends.
func (p *Provider) nextProgressLocked() <-chan struct{} {
	if p.progress == nil {
		p.progress = make(chan struct{})
	}
	return p.progress
}

func (p *Provider) noteProgressLocked() {
	if p.progress != nil {
		close(p.progress)
		p.progress = nil
	}
}

// await waits, without the lock, until next returns nil or either context ends. next runs with the lock, and names what to wait for.
func (p *Provider) await(ctx context.Context, next func() <-chan struct{}) {
	for ctx.Err() == nil && p.ctx.Err() == nil {
		p.mu.Lock()
		pending := next()
		p.mu.Unlock()
		if pending == nil {
			return
		}
		select {
		case <-pending:
		case <-ctx.Done():
		case <-p.ctx.Done():
		}
	}
}
