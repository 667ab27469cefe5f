package sandbox

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/sdk/abi"
)

// A pool keeps its last instance for good if making one takes longer than this, as with a large config.
const cheapStart = 200 * time.Millisecond

// Pool runs calls side by side, each in an instance of its own, and replaces those that break.
// Where memory is short, it runs fewer at a time.
type Pool struct {
	start    func(context.Context, *memory.Account) (*Instance, error)
	slots    chan struct{}
	spareFor time.Duration

	mu        sync.Mutex
	share     *Share
	idle      []spare // the last is the one used last
	busy      int
	returned  chan struct{} // closed when a call ends
	trimming  *time.Timer
	startTook time.Duration
	largest   int
}

type spare struct {
	*Instance
	since time.Time
}

// NewPool runs up to size calls at a time, in instances that start makes when they are needed,
// and keeps an unused instance for spareFor. It takes share over.
func NewPool(size int, spareFor time.Duration, share *Share, start func(context.Context, *memory.Account) (*Instance, error)) *Pool {
	p := &Pool{start: start, share: share, slots: make(chan struct{}, size), spareFor: spareFor}
	share.account.OnReclaim(p.closePastShare)
	return p
}

// Call is as [Instance.Call], but may also return start's error.
func (p *Pool) Call(ctx context.Context, call Call) ([]byte, error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	in, account, err := p.await(ctx, call.Export)
	if err != nil {
		return nil, err
	}
	defer p.endCall()
	if in == nil {
		if in, err = p.startInstance(ctx, account); err != nil {
			return nil, err
		}
	}
	in.closeSpares = p.closeSpares
	before, _ := account.Measure()
	size := in.memory.size
	output, err := in.Call(ctx, call)
	_, peak := account.Measure()

	p.mu.Lock()
	defer p.mu.Unlock()
	listing := call.Export == abi.ExportGroups
	if !listing && in.memory.size == size {
		peak = min(peak, p.share.started+peak-before) // The instance may be large from a listing.
	}
	if !errors.As(err, new(*Crash)) {
		p.share.learn(call.Export, peak)
	}
	p.putLocked(in)
	// Only a listing that works shows what the plugin needs now, so an outage costs it nothing.
	if listing && err == nil && p.share.review() {
		p.closeOldestLocked(len(p.idle)) // An instance never shrinks, so it takes a new one to show a smaller need.
	}
	return output, err
}

// await returns a spare instance, or else an account for a new one, with the memory reserved that the export is
// known to need. A call that would only crash for lack of it waits, as long as another is left to wait for.
func (p *Pool) await(ctx context.Context, export string) (*Instance, *memory.Account, error) {
	for {
		in, account, returned := p.tryBeginCall(export)
		if returned != nil {
			p.share.account.Reclaim()
			in, account, returned = p.tryBeginCall(export)
		}
		if returned == nil {
			return in, account, nil
		}
		select {
		case <-returned:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

func (p *Pool) tryBeginCall(export string) (in *Instance, account *memory.Account, returned <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	account = p.share.account.NewAccount()
	if last := len(p.idle) - 1; last >= 0 {
		in, account = p.idle[last].Instance, p.idle[last].env.Account
	}
	err := account.Reserve(p.share.need(export))
	if err != nil && len(p.idle) > 1 {
		p.closeOldestLocked(len(p.idle) - 1)
		err = account.Reserve(p.share.need(export))
	}
	if err != nil && p.busy > 0 {
		if p.returned == nil {
			p.returned = make(chan struct{})
		}
		return nil, nil, p.returned
	}
	if in != nil {
		p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))
	}
	p.busy++
	return in, account, nil
}

func (p *Pool) endCall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy--
	if p.returned != nil {
		close(p.returned)
		p.returned = nil
	}
}

func (p *Pool) startInstance(ctx context.Context, account *memory.Account) (*Instance, error) {
	started := time.Now()
	in, err := p.start(ctx, account)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.startTook = time.Since(started)
	return in, err
}

// Put hands the pool an instance whose account is under the pool's share.
func (p *Pool) Put(in *Instance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.putLocked(in)
}

func (p *Pool) putLocked(in *Instance) {
	p.largest = max(p.largest, in.memory.size)
	if !in.reusable() {
		in.Close()
		return
	}
	_ = in.env.Account.Reserve(0) // Less always fits.
	p.idle = append(p.idle, spare{in, time.Now()})
	if p.trimming == nil {
		p.trimming = time.AfterFunc(p.spareFor, p.trim)
	}
}

// Largest is the most memory, in bytes, that any of its instances has had.
func (p *Pool) Largest() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.largest
}

func (p *Pool) closeSpares() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeOldestLocked(len(p.idle))
}

// closePastShare closes unused instances until the pool is within its share.
func (p *Pool) closePastShare() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 && p.share.exceeded() {
		p.closeOldestLocked(1)
	}
}

func (p *Pool) closeOldestLocked(count int) {
	for _, unused := range p.idle[:count] {
		unused.Close()
	}
	p.idle = slices.Delete(p.idle, 0, count)
}

func (p *Pool) trim() {
	p.mu.Lock()
	defer p.mu.Unlock()
	kept := 0
	if p.startTook > cheapStart {
		kept = 1
	}
	for len(p.idle) > kept && time.Since(p.idle[0].since) >= p.spareFor {
		p.closeOldestLocked(1)
	}
	p.trimming = nil
	if len(p.idle) > kept {
		p.trimming = time.AfterFunc(p.spareFor-time.Since(p.idle[0].since), p.trim)
	}
}

// Close frees every instance, and the share. No call may be under way.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trimming != nil {
		p.trimming.Stop()
	}
	p.closeOldestLocked(len(p.idle))
	p.share.account.Close()
}
