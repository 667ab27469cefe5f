package trial

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/sdk/abi"
)

// Objection says how the revision would lose, respell or add to the machines of its predecessor, or nothing.
func (t *Trial) Objection(p *inventory.PluginState, nodes *router.Router) string {
	c := comparison{Trial: t, plugin: p, nodes: nodes, next: byID(t.Listing)}
	if t.current != nil {
		c.still = byID(t.current)
	}
	objections := []string{t.changedClaim()}
	for _, g := range p.Groups {
		objections = append(objections, c.respelling(g), c.loss(g))
	}
	for _, e := range t.Listing.Entries {
		objections = append(objections, c.growth(e))
	}
	return cmp.Or(objections...)
}

func (t *Trial) changedClaim() string {
	for _, c := range t.claims {
		switch id := cmp.Or(c.answer.Instance, c.asked.ProviderID); {
		case c.answer.Claimed && id != c.instance:
			return respelled(c.instance, id)
		case !c.answer.Claimed && c.grouped:
			return fmt.Sprintf("it loses nodes: it does not claim %q (%q), which is in a group", c.asked.Name, c.asked.ProviderID)
		}
	}
	return ""
}

type comparison struct {
	*Trial
	plugin *inventory.PluginState
	nodes  *router.Router
	// next is the new revision's listing, and still the serving one's if it has listed afresh.
	next, still map[string]abi.Instance
}

func byID(listing *inventory.Fetched) map[string]abi.Instance {
	instances := map[string]abi.Instance{}
	for _, e := range listing.Entries {
		for _, in := range e.Instances {
			instances[in.ID] = in
		}
	}
	return instances
}

// expected reports whether the new listing ought to have the machine.
func (c *comparison) expected(in *inventory.Instance) bool {
	_, still := c.still[in.ID]
	return !in.ShownDeleting() && !in.Missing() && !in.NeverListed() && !in.ChangedSince(c.Listing.Began) && (c.still == nil || still)
}

// added returns the machines of an entry that the serving revision does not know.
func (c *comparison) added(e backend.Entry) []abi.Instance {
	return slices.DeleteFunc(slices.Clone(e.Instances), func(in abi.Instance) bool {
		_, still := c.still[in.ID]
		return still || c.plugin.Instance(in.ID) != nil
	})
}

// respelling looks for machines under other IDs: by their names, or by a group that has machines before and after but none in common.
func (c *comparison) respelling(g *inventory.Group) string {
	i := slices.IndexFunc(c.Listing.Entries, func(e backend.Entry) bool { return e.Name == g.Entry.Name })
	if i < 0 {
		return ""
	}
	var missing []*inventory.Instance
	missingNames := map[string]string{}
	for _, in := range g.Instances {
		switch next, listed := c.next[in.ID]; {
		case !c.expected(in):
		case !listed:
			missing, missingNames[in.Name] = append(missing, in), in.ID
		case next.ProviderID != in.ProviderID && c.goesByProviderID(in):
			return respelled(in.ProviderID, next.ProviderID)
		}
	}
	added := c.added(c.Listing.Entries[i])
	for _, in := range added {
		if old, ok := missingNames[in.Name]; ok && in.Name != "" {
			return respelled(old, in.ID)
		}
	}
	if len(missing) > 0 && len(added) > 0 && len(added) == len(c.Listing.Entries[i].Instances) {
		return respelled(missing[0].ID, added[0].ID)
	}
	return ""
}

// goesByProviderID reports whether no claim is known to tie the machine to its Node, as on a standby.
func (c *comparison) goesByProviderID(in *inventory.Instance) bool {
	nodes := c.nodes.NodesOf(in)
	if len(nodes) == 0 {
		return !c.nodes.Known()
	}
	return nodes[0].Match == router.ByListedID && nodes[0].ProviderID == in.ProviderID
}

// loss looks for a Node whose machine would be in no group, unless the revision lists it as fixed.
func (c *comparison) loss(g *inventory.Group) string {
	for _, in := range g.Instances {
		for _, n := range c.nodes.NodesOf(in) {
			_, listed := c.next[in.ID]
			_, fixed := c.Listing.Fixed[in.ID]
			unasked := !n.Asked && backend.AskedAbout(c.plugin.Rev.Prefixes, n.ProviderID) && !backend.AskedAbout(c.Rev.Prefixes, n.ProviderID)
			if c.expected(in) && !n.Ignored && (unasked || !listed && !fixed) {
				return fmt.Sprintf("it loses nodes: %q (%q) of group %s would be in no group", n.Name, n.ProviderID, g.ID)
			}
		}
	}
	return ""
}

// growth looks for a group that has far more machines than it had, or than it may have.
func (c *comparison) growth(e backend.Entry) string {
	added := c.added(e)
	known, overMax := len(e.Instances)-len(added), len(e.Instances) > e.MaxSize
	nodeless := len(slices.DeleteFunc(slices.Clone(added), c.nodes.HasNode))
	suspect := overMax && guard.Many(nodeless, known)
	// To adopt a group is no surprise, however large it is.
	if c.plugin.Group(e.Name) != nil {
		suspect = guard.Many(nodeless, known) || (overMax && guard.Many(len(added), known))
	}
	if !suspect {
		return ""
	}
	return fmt.Sprintf("its listing is implausibly larger: group %s, of at most %d, would go from %d machines to %d, and %d of the new ones have no Node",
		e.Name, e.MaxSize, known, len(e.Instances), nodeless)
}

func respelled(old, now string) string {
	return fmt.Sprintf("it respells instance IDs (%q became %q), and Cluster Autoscaler would take those machines for unregistered", old, now)
}
