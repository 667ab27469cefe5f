package diagnose

import (
	"fmt"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/router"
)

// State is where routing left a node.
type State string

// The states of a node.
const (
	Managed     State = "managed"
	Fixed       State = "fixed"
	Unmanaged   State = "unmanaged"
	Quarantined State = "quarantined"
)

// Route says who owns a node, and why.
type Route struct {
	Name       string `json:"name"`
	ProviderID string `json:"providerID"`
	Plugin     string `json:"plugin"`
	State      State  `json:"state"`
	Group      string `json:"group"`
	Reason     string `json:"reason"`
	// Outdated says how its machine differs from one that its group would make now.
	Outdated string `json:"outdated,omitempty"`
}

func stateOf(n *router.Node) State {
	switch {
	case n.Ignored:
		return Unmanaged
	case n.Route.Outcome == router.Quarantined:
		return Quarantined
	case n.Instance != nil && !n.Route.Pinned && (n.Route.Outcome == router.Claimed || n.Route.Outcome == router.Waiting):
		return Managed
	case n.Route.Outcome == router.Claimed:
		return Fixed
	default:
		return Unmanaged
	}
}

// Explain says who owns a node, and why.
func (s *Sources) Explain(n *router.Node) Route {
	r := Route{Name: n.Name, ProviderID: n.ProviderID, State: stateOf(n), Reason: n.Route.Reason}
	add := func(more string) {
		if r.Reason != "" && more != "" {
			r.Reason += "; "
		}
		r.Reason += more
	}
	switch p, outcome := n.Route.Plugin, n.Route.Outcome; {
	case n.Ignored:
		r.Reason = "marked " + guard.IgnoreKey + "=true"
	case outcome == router.Unclaimed:
		add("no plugin claims it")
		if n.ProviderID == "" {
			add("it has no provider ID")
		}
	case outcome == router.Waiting:
		add("plugin " + p.Name + " has not been asked yet")
	case outcome == router.Quarantined:
		r.Plugin = p.Name
	default:
		r.Plugin = p.Name
		if n.Instance == nil {
			fixed, _ := s.Router.FixedEntry(n)
			add(fixed.Note)
			add(whyNoGroup(p))
		} else if n.Match == router.ByClaim {
			r.Plugin = n.Instance.Group.Plugin.Name
		}
	}
	if n.Instance != nil {
		r.Group = n.Instance.Group.ID
		if why := s.Router.WhyPinned(n); why != "" {
			add(fmt.Sprintf("pinned in group %s: %s", r.Group, why))
		} else if n.Instance.Missing() {
			add("counted in group " + r.Group + ", whose listing lacks it")
		} else {
			add("listed in group " + r.Group)
		}
		if n.Instance.Outdated != "" {
			r.Outdated = n.Instance.Outdated
			add("outdated: " + r.Outdated)
		}
	}
	return r
}

func whyNoGroup(p *inventory.PluginState) string {
	switch {
	case !p.Listed():
		return "its plugin has not managed to list yet"
	case len(p.Groups) == 0:
		return "its plugin has no groups"
	default:
		return "no group lists it"
	}
}
