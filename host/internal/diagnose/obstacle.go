package diagnose

import (
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/sdk/abi"
)

// obstacle names what keeps a group from growing, in one of a few words that can serve as a metric's label.
// Being full is none, since a group is meant to stop at its maximum.
func (s *Sources) obstacle(g *inventory.Group) string {
	switch why := g.CannotGrow(); {
	case g.Frozen != nil:
		return string(guard.Frozen)
	case why == inventory.NoTemplate:
		return "no-template"
	case why != nil:
		return string(abi.Misconfigured)
	case s.paused(g, guard.Up) != "":
		return string(guard.Paused)
	case s.capped(g) != "":
		return string(guard.Cap)
	case g.LastFailure != nil:
		return string(g.LastFailure.Kind)
	case g.NeverJoined != "":
		return "not-joining"
	}
	return ""
}
