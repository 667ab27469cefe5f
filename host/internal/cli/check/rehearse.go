package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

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
		c.skip("scaling", "pass --rehearse GROUP to create and delete one real machine")
		return
	case c.Rehearse == "":
		return
	case c.failures > 0:
		c.skip("scaling", "a plugin that fails a check is not given a machine")
		return
	}
	name := "rehearsal-" + strings.ToLower(rand.Text()[:16])
	c.show("scaling", "adding a machine to group %s, as %s unless the cloud names it", c.Rehearse, name)
	pace := &pacer{patience: c.Patience}
	r := rehearsal.Rehearsal{
		Plugin: m.rehearsable(), Group: c.Rehearse, Name: name, Pause: pace.pause,
		Passed: func(format string, args ...any) {
			pace.reset()
			c.pass("scaling", format, args...)
		},
	}
	if err := r.Run(ctx); err != nil {
		const fix = "Mend what it says, and rehearse again. sdktest.Rehearse takes the same steps under go test."
		c.fail("scaling", cmp.Or(abi.ErrorFrom(err).Fix, fix), "%v", err)
	}
	if m.change != "" {
		c.fail("scaling", "Do that in finish: a listing must change nothing.", "listing tried %s, which was not sent", m.change)
	}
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
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *running) rehearsable() rehearsal.Plugin {
	var p rehearsal.Plugin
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
			p.Create = toTheEnd(m.Create)
		case abi.ExportFinish:
			p.Finish = m.Finish
		case abi.ExportResize:
			p.Resize = toTheEnd(m.Resize)
		case abi.ExportDelete:
			p.Delete = m.Delete
		}
	}
	return p
}

// toTheEnd lets an order outlast Ctrl-C, so that the clean-up knows what it made.
func toTheEnd[In, Out any](call func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (Out, error) { return call(context.WithoutCancel(ctx), in) }
}
