package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/wasm/module"
	"github.com/motley/motley/internal/rehearsal"
	"github.com/motley/motley/sdk/abi"
)

const (
	firstPause   = 250 * time.Millisecond
	longestPause = 10 * time.Second
)

func (c *checker) rehearse(ctx context.Context, m *running) {
	switch {
	case c.Rehearse == "" && m.has(abi.ExportDelete):
		c.skip("scaling", "pass --rehearse GROUP to create and delete real machines")
		return
	case c.Rehearse == "":
		return
	case c.failures > 0:
		c.skip("scaling", "a plugin that fails a check is not given a machine")
		return
	}
	name := "rehearsal-" + strings.ToLower(rand.Text()[:16])
	c.show("scaling", "adding machines to group %s, whose names start with %s unless the cloud names them", c.Rehearse, name)
	pace := &pacer{patience: c.Patience}
	r := rehearsal.Rehearsal{
		Plugin: c.rehearsable(m), Group: c.Rehearse, Name: name, Machines: c.Machines, Sandboxed: true, Pause: pace.pause,
		Skipped: func(format string, args ...any) { c.skip("scaling", format, args...) },
		Passed: func(format string, args ...any) {
			pace.reset()
			c.pass("scaling", format, args...)
		},
	}
	if c.Hold > 0 {
		r.Hold = c.hold
	}
	if err := r.Run(ctx); err != nil {
		const fix = "Mend what it says, and rehearse again. sdktest.Rehearse takes the same steps under go test."
		c.failInLines("scaling", cmp.Or(abi.ErrorFrom(err).Fix, fix), strings.Split(err.Error(), "\n"))
	}
	if m.change != "" {
		c.fail("scaling", "Do that in finish: a listing must change nothing.", "listing tried %s, which was not sent", m.change)
	}
}

func (c *checker) hold(ctx context.Context, machine abi.Instance) error {
	c.show("scaling", "leaving %s (%s) to run for %v, so that you can see it join. It is then deleted without a drain, as it is at Ctrl-C", machine.ID, machine.Name, c.Hold)
	return sleep(ctx, c.Hold)
}

// pacer spaces out the looks of one wait.
type pacer struct{ patience, waited time.Duration }

func (p *pacer) reset() { p.waited = 0 }

func (p *pacer) pause(ctx context.Context) error {
	if p.waited >= p.patience {
		p.reset() // The clean-up gets its own time.
		return fmt.Errorf("--timeout of %v is up", p.patience)
	}
	pause := min(max(p.waited/2, firstPause), longestPause)
	p.waited += pause
	return sleep(ctx, pause)
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// rehearsable looks m's module up at each call, since a restart replaces it.
func (c *checker) rehearsable(m *running) rehearsal.Plugin {
	p := rehearsal.Plugin{ParallelChanges: m.Description.MaxParallelChanges}
	p.Restart = func(ctx context.Context) error {
		fresh, err := m.host.Open(ctx, c.name, c.code, c.spec)
		if err != nil {
			return fmt.Errorf("starting the plugin again: %w", err)
		}
		m.Close()
		m.Module = fresh
		return nil
	}
	if len(m.Description.Prefixes) > 0 {
		p.Claim = m.claimAsRouted
	}
	for _, export := range m.Description.Exports {
		switch export {
		case abi.ExportGroups:
			p.List = func(ctx context.Context) (abi.Listing, error) {
				listing, err := m.Groups(ctx)
				if err == nil {
					err = errors.Join(listing.Faults()...)
				}
				return listing.Listing, err
			}
		case abi.ExportCreate:
			p.Create = toTheEnd(m, (*module.Module).Create)
		case abi.ExportFinish:
			p.Finish = toTheEnd(m, (*module.Module).Finish)
		case abi.ExportResize:
			p.Resize = toTheEnd(m, (*module.Module).Resize)
		case abi.ExportDelete:
			p.Delete = func(ctx context.Context, ref abi.InstanceRef) error { return m.Delete(ctx, ref) }
		}
	}
	return p
}

// toTheEnd lets an order outlast Ctrl-C, so that the clean-up knows what it made.
func toTheEnd[In, Out any](m *running, call func(*module.Module, context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (Out, error) { return call(m.Module, context.WithoutCancel(ctx), in) }
}
