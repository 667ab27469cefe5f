package check

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/internal/rehearsal"
	"github.com/motley/motley/sdk/abi"
)

// checkGroups lists through first, which may be online, and through second, which never is.
func (c *checker) checkGroups(ctx context.Context, first, second *running) {
	if !first.has(abi.ExportGroups) {
		c.show("groups", "it has none, so the nodes that it claims are fixed")
		return
	}
	listing, err := first.Groups(ctx)
	switch {
	case first.change != "":
		c.fail("groups", "A listing must change nothing: standbys and trials make it too. If this is a POST that only reads, pass --allow-post.",
			"listing tried %s, which was not sent", first.change)
		return
	case first.refusal != nil:
		c.fail("groups", cmp.Or(first.refusal.Fix, "Correct the request, or the manifest's grants."), "the host refused a request: %v", first.refusal)
		return
	case err != nil && (first.cutOff == 0 || abi.ErrorFrom(err).Kind == backend.Crashed):
		c.fail("groups", listingFix(abi.ErrorFrom(err)), "listing failed: %v", err)
		return
	case first.cutOff > 0:
		c.skip("groups", "listing needs the cloud; pass --online to let it read from there")
	default:
		c.checkListing(ctx, first, listing)
	}
	c.checkWithoutCloud(ctx, second, listing)
}

func listingFix(err *abi.Error) string {
	if err.Kind == backend.Crashed {
		return "Answer with a listing or an error, within the limits. A crash freezes all of the plugin's groups."
	}
	return cmp.Or(err.Fix, "Check the config, the grant's url and credential, and the flags that the plugin needs, such as --cluster-name.")
}

func (c *checker) checkListing(ctx context.Context, m *running, listing backend.Listing) {
	passed := c.passing("groups")
	for _, fault := range listing.Faults() {
		c.fail("groups", "Correct that in the listing, or in the config that it comes from.", "%v", fault)
	}
	c.relay("the plugin", listing.Warnings...)
	machines := 0
	for _, g := range listing.Groups {
		c.checkGroup(m, g)
		c.checkInstances(ctx, m, g)
		machines += len(g.Instances)
	}
	scales := c.Online && (m.has(abi.ExportCreate) || m.has(abi.ExportResize))
	switch {
	case len(listing.Groups) == 0 && scales:
		c.fail("groups", "Give it groups in its config, or pass the flags that it takes them from, such as --nodes.", "it lists no group with these settings, so nothing can grow")
		return
	case len(listing.Groups) == 0:
		c.skip("groups", "it lists none with these settings")
		return
	case scales && !slices.ContainsFunc(listing.Groups, canGrow):
		c.fail("groups", "Mend the causes above, or raise a maximum size of 0.", "none of its %d groups can grow", len(listing.Groups))
	}
	passed("the listing is valid: %d groups, %d machines", len(listing.Groups), machines)
}

// canGrow counts a group that is full for now, since it can again once it has shrunk.
func canGrow(g abi.Group) bool { return g.Frozen == nil && g.CannotGrow == nil && g.MaxSize > 0 }

// relay passes on the plugin's own complaints. They are about its settings or its cloud, and break no contract.
func (c *checker) relay(subject string, problems ...abi.Problem) {
	for _, problem := range problems {
		c.warn("groups", problem.Fix, "%s: %s", subject, problem.Cause)
	}
}

func (c *checker) checkGroup(m *running, g abi.Group) {
	template := "no template"
	if g.Template != nil {
		template = g.Template.Capacity["cpu"] + " cpu and " + g.Template.Capacity["memory"] + " each"
	}
	c.show("groups", "%s: %d machines, from %d to %d, %s", g.Name, len(g.Instances), g.MinSize, g.MaxSize, template)
	c.relay("group "+g.Name, g.Warnings...)
	if why := cmp.Or(g.Frozen, g.CannotGrow); why != nil {
		c.relay("group "+g.Name+" cannot grow", *why)
		return
	}
	switch {
	case !m.has(abi.ExportCreate) && !m.has(abi.ExportResize):
		c.warn("groups", "Nothing, if it is meant only to list. Otherwise implement create and delete (sdk.Creator, sdk.Deleter).", "group %s will be frozen: the plugin cannot add machines", g.Name)
	case g.Size != nil && !m.has(abi.ExportResize):
		c.fail("groups", "Implement resize, or leave size out.", "group %s has a size, so it grows by resize, which the plugin lacks", g.Name)
	case g.Size == nil && !m.has(abi.ExportCreate):
		c.fail("groups", "Set the group's size, or implement create.", "group %s has no size, so it grows by create, which the plugin lacks", g.Name)
	case g.Template == nil && len(g.Instances) == 0:
		c.fail("groups", "Give it a template with cpu and memory.", "group %s has neither a template nor a machine, so it can never grow", g.Name)
	case g.Template == nil && g.MinSize == 0:
		c.warn("groups", "Give it a template, or a minSize of 1.", "group %s has no template, so it cannot grow back from zero", g.Name)
	}
	if !m.has(abi.ExportFinish) && slices.ContainsFunc(g.Instances, func(in abi.Instance) bool { return in.Unfinished }) {
		c.fail("groups", "Implement finish (sdk.Finisher).", "group %s has an unfinished machine, and the plugin has no finish", g.Name)
	}
}

func (c *checker) checkInstances(ctx context.Context, m *running, g abi.Group) {
	for _, in := range g.Instances {
		err := rehearsal.CheckClaim(ctx, m.claimAsRouted, in)
		if err == nil {
			continue
		}
		// Such a plugin goes by labels or annotations, which only the real Node has.
		if len(m.Description.Prefixes) == 0 {
			c.skip("groups", "group %s: it does not claim its machines by provider ID alone; pass their nodes with -f to see its answers", g.Name)
		} else {
			c.fail("groups", "Make claim return the instance ID that the listing has for the machine.", "group %s: %v", g.Name, err)
		}
		return
	}
}

func (m *running) claimAsRouted(ctx context.Context, node abi.Node) (abi.Claim, error) {
	if !backend.AskedAbout(m.Description.Prefixes, node.ProviderID) {
		return abi.Claim{}, nil
	}
	return m.Claim(ctx, node)
}

// checkWithoutCloud lists in a fresh start whose requests all fail.
func (c *checker) checkWithoutCloud(ctx context.Context, m *running, before backend.Listing) {
	listing, err := m.Groups(ctx)
	switch kind := kindOf(err); {
	case kind == backend.Crashed:
		c.fail("outage", listingFix(abi.ErrorFrom(err)), "listing crashes without its cloud: %v", err)
	case m.cutOff == 0:
		c.checkSpelling(before, listing)
	case err == nil && !ownsUp(listing):
		c.fail("outage", "Return the request's error. A short listing tells Cluster Autoscaler that machines are gone, and it orders more.",
			"listing succeeds, though its requests failed")
	case err != nil && kind != abi.Transient:
		c.warn("outage", "Return the request's error as it is, or wrap it with %w, so that the host tries again soon.", "a network failure comes back as %s, not transient: %v", kind, err)
	default:
		c.pass("outage", "when its requests fail, listing says so")
	}
}

func kindOf(err error) abi.Kind {
	if err == nil {
		return ""
	}
	return abi.ErrorFrom(err).Kind
}

// ownsUp reports whether a listing that was made in an outage is harmless: it warns, and has no group that could scale.
func ownsUp(l backend.Listing) bool {
	return len(l.Warnings)+len(l.Groups) > 0 && !slices.ContainsFunc(l.Groups, func(g abi.Group) bool { return g.Frozen == nil })
}

// checkSpelling compares two listings that no cloud had a part in.
func (c *checker) checkSpelling(before, after backend.Listing) {
	spell := func(l backend.Listing) string {
		var ids []string
		for _, g := range l.Groups {
			ids = append(ids, g.Name)
			for _, in := range g.Instances {
				ids = append(ids, g.Name+": "+in.ID)
			}
		}
		slices.Sort(ids)
		return strings.Join(ids, ", ")
	}
	if spell(before) != spell(after) {
		c.fail("groups", "Keep a group's name and a machine's ID for life. Cluster Autoscaler deletes a machine whose ID has no Node.",
			"it lists %.200s, but after a restart %.200s", spell(before), spell(after))
	}
}
