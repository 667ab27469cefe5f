// Package trial holds a new revision against the one that serves, and remembers the verdicts.
package trial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/sdk/abi"
)

// ErrNode marks a revision that failed when it was asked about a node.
var ErrNode = errors.New("it failed on node")

// Trial is a revision, with the answers that it gave. Only Run and Recheck go without the provider's lock.
type Trial struct {
	Rev     *backend.Revision
	Listing *inventory.Fetched

	claims []claim
	// current is the serving revision's own listing, if it was asked for one.
	current *inventory.Fetched
}

// claim is a node that the serving revision owns.
type claim struct {
	node     *router.Node
	version  int
	asked    abi.Node
	instance string // as the serving revision calls it
	grouped  bool
	answer   abi.Claim
}

// Begin notes which nodes the revision will be asked about.
func Begin(rev *backend.Revision, nodes *router.Router) *Trial {
	t := &Trial{Rev: rev}
	for n := range nodes.All() {
		if n.Route.Outcome == router.Claimed && !n.Ignored && n.Route.Plugin.Name == rev.Name {
			grouped := n.Instance != nil && n.Instance.Deletion == nil
			t.claims = append(t.claims, claim{node: n, version: n.Version, asked: n.Node, instance: n.Route.Instance, grouped: grouped})
		}
	}
	return t
}

// Run has the revision list and claim. incumbent is set if there is a revision to fall back on.
func (t *Trial) Run(ctx context.Context, began inventory.Seq, at time.Time, incumbent bool) error {
	t.Listing = inventory.Fetch(ctx, t.Rev, began, at)
	// With nothing to fall back on, a plugin whose cloud is down is still needed for its claims.
	if err := t.Listing.Err; err != nil && (incumbent || err.Kind == backend.Crashed) {
		return fmt.Errorf("listing its groups failed: %w; %w", err, backend.ErrTryAgain)
	}
	for i := range t.claims {
		if c := &t.claims[i]; backend.AskedAbout(t.Rev.Prefixes, c.asked.ProviderID) {
			if err := t.ask(ctx, c); err != nil {
				return fmt.Errorf("%w %q (%q), which the running revision owns: %w", ErrNode, c.asked.Name, c.asked.ProviderID, err)
			}
		}
	}
	return nil
}

func (t *Trial) ask(ctx context.Context, c *claim) (err error) {
	// One timeout on a busy host must not reject a good revision for good.
	for range backend.UnclassifiedTries {
		if c.answer, err = t.Rev.Plugin.Claim(ctx, c.asked); err == nil {
			break
		}
	}
	return err
}

// Recheck has the serving revision list afresh, so that a change in the cloud is not blamed on the new one.
func (t *Trial) Recheck(ctx context.Context, serving *backend.Revision) {
	if current := inventory.Fetch(ctx, serving, t.Listing.Began, t.Listing.At); current.Err == nil {
		t.current = current
	}
}

// HandOverClaims gives the nodes the revision's answers. Without them, its nodes would be pinned until each had had its turn.
func (t *Trial) HandOverClaims() {
	for _, c := range t.claims {
		if c.node.Version == c.version {
			c.node.Remember(t.Rev, c.answer)
		}
	}
}
