package provider

import (
	"context"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/sdk/abi"
)

// Preview is a group as a provider that is not in charge sees it.
type Preview struct {
	diagnose.Outlook
	// Grow asks the plugin for the machines that the group lacks, or else for one more. It is nil for a group that cannot grow.
	// It passes no guard, so it is only for plugins whose writes are withheld.
	Grow func(context.Context) error
}

// Preview takes in a ledger as a takeover would, and describes each group by its ID. It is for a provider that never takes charge.
func (p *Provider) Preview(state ledger.State) map[string]Preview {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.restoreLocked(state)
	previews, spent := map[string]Preview{}, 0.0
	for _, g := range p.inventory.Groups() {
		preview := Preview{Outlook: p.explainer.Outlook(g, spent)}
		spent += float64(preview.BelowMinimum) * preview.HourlyPrice
		plugin := g.Plugin.Rev.Plugin
		switch {
		case g.Frozen != nil || g.CannotGrow() != nil:
		case !g.Sized():
			req := abi.CreateRequest{Group: g.Entry.Name, Name: g.SampleName()}
			preview.Grow = func(ctx context.Context) error {
				_, err := plugin.Create(ctx, req)
				return err
			}
		case preview.Room > 0:
			req := abi.ResizeRequest{Group: g.Entry.Name, From: g.Size(), To: g.Size() + max(preview.BelowMinimum, 1)}
			preview.Grow = func(ctx context.Context) error {
				_, err := plugin.Resize(ctx, req)
				return err
			}
		}
		previews[g.ID] = preview
	}
	return previews
}
