package loader

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/wasm/module"
	"github.com/motley/motley/sdk/abi"
)

// onDemand stands in for a bundled plugin that nobody has configured, and loads it when it is first asked about a node.
// It has the plugin's own place in the order, so no later plugin is asked about that node meanwhile.
type onDemand struct {
	manager   *Manager
	candidate source.Candidate
	// lifetime ends a load. A caller that stops waiting must not.
	lifetime context.Context
	cancel   context.CancelFunc
	loads    sync.WaitGroup
	module   atomic.Pointer[module.Module]

	mu sync.Mutex
	// last is nil until the plugin is needed.
	last *load
}

// load is one attempt. Its other fields are set when done is closed.
type load struct {
	done    chan struct{}
	err     *abi.Error
	retryAt time.Time
}

func newOnDemand(ctx context.Context, m *Manager, c source.Candidate) *onDemand {
	d := &onDemand{manager: m, candidate: c}
	d.lifetime, d.cancel = context.WithCancel(ctx)
	return d
}

func (d *onDemand) revision() backend.Revision {
	c := d.candidate
	return backend.Revision{
		Plugin: d, Name: c.Name, Family: c.Family, Prefixes: c.OnDemand.Prefixes, Exports: c.OnDemand.Exports,
		Order: c.Spec.Order, GroupPrefix: c.Spec.GroupPrefix, ListEvery: c.Spec.ListEvery, PriceFactor: c.Spec.PriceFactor,
	}
}

// await returns the module once it is loaded.
func (d *onDemand) await(ctx context.Context) (*module.Module, error) {
	if m := d.module.Load(); m != nil {
		return m, nil
	}
	attempt := d.begin()
	select {
	case <-ctx.Done():
		return nil, abi.ErrorFrom(ctx.Err())
	case <-attempt.done:
	}
	if attempt.err != nil {
		return nil, attempt.err
	}
	return d.module.Load(), nil
}

// begin returns the attempt that counts now. A failure stands for a while, so that a thousand nodes do not cost a thousand compiles.
func (d *onDemand) begin() *load {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.last == nil || d.last.isDue(d.manager.Host.Now()) {
		attempt := &load{done: make(chan struct{})}
		d.last = attempt
		d.loads.Go(func() { d.run(attempt) })
	}
	return d.last
}

func (l *load) isDue(now time.Time) bool {
	select {
	case <-l.done:
		return l.err != nil && !now.Before(l.retryAt)
	default:
		return false
	}
}

func (d *onDemand) run(attempt *load) {
	defer close(attempt.done)
	var known compiled
	defer known.release()
	host, c := d.manager.Host, d.candidate
	opened, err := d.manager.open(d.lifetime, c, &known, true, nil)
	if err != nil {
		attempt.err = &abi.Error{Kind: abi.Transient, Message: "it cannot be loaded: " + causeOf(err)}
		attempt.retryAt = host.Now().Add(longestRetrial)
		return
	}
	d.module.Store(opened)
	host.Log.Info("plugin loaded", "plugin", c.Name, "version", opened.Description.Version, "source", c.Source, "digest", known.digest)
	d.manager.Changed()
}

func (d *onDemand) Claim(ctx context.Context, node abi.Node) (abi.Claim, error) {
	m, err := d.await(ctx)
	if err != nil {
		return abi.Claim{}, err
	}
	return m.Claim(ctx, node)
}

// Groups does not make the plugin needed: without settings it lists nothing. Once it is needed, a failed load shows as a failed listing.
func (d *onDemand) Groups(ctx context.Context) (backend.Listing, error) {
	d.mu.Lock()
	needed := d.last != nil
	d.mu.Unlock()
	if !needed {
		return backend.Listing{}, nil
	}
	m, err := d.await(ctx)
	if err != nil {
		return backend.Listing{}, err
	}
	return m.Groups(ctx)
}

func (d *onDemand) Create(ctx context.Context, req abi.CreateRequest) (abi.Instance, error) {
	m, err := d.await(ctx)
	if err != nil {
		return abi.Instance{}, err
	}
	return m.Create(ctx, req)
}

func (d *onDemand) Finish(ctx context.Context, ref abi.InstanceRef) (abi.Instance, error) {
	m, err := d.await(ctx)
	if err != nil {
		return abi.Instance{}, err
	}
	return m.Finish(ctx, ref)
}

func (d *onDemand) Resize(ctx context.Context, req abi.ResizeRequest) (int, error) {
	m, err := d.await(ctx)
	if err != nil {
		return 0, err
	}
	return m.Resize(ctx, req)
}

func (d *onDemand) Delete(ctx context.Context, ref abi.InstanceRef) error {
	m, err := d.await(ctx)
	if err != nil {
		return err
	}
	return m.Delete(ctx, ref)
}

func (d *onDemand) Close() {
	d.cancel()
	d.loads.Wait()
	if m := d.module.Load(); m != nil {
		m.Close()
	}
}
