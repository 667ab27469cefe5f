package inventory

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/sdk/abi"
)

// takeoverSlack is CA's lease: a takeover that comes sooner after a listing follows no other leader's work.
const takeoverSlack = 15 * time.Second

// FreezeKind is why a group can neither grow nor shrink.
type FreezeKind string

// The kinds of freeze.
const (
	Withdrawing FreezeKind = "withdrawing"
	Invalid     FreezeKind = "invalid"
	ByPlugin    FreezeKind = "by-plugin"
	Surprised   FreezeKind = "surprise"
	Rejected    FreezeKind = "rejected"
	PluginDown  FreezeKind = "plugin-down"
	TakingOver  FreezeKind = "taking-over"
	Stale       FreezeKind = "stale"
	ListOnly    FreezeKind = "list-only"
)

// Freeze is why a group is frozen.
type Freeze struct {
	Kind FreezeKind
	abi.Problem
}

// FrozenCause is empty for a group that is not frozen.
func (g *Group) FrozenCause() string {
	if g.Frozen == nil {
		return ""
	}
	return g.Frozen.Cause
}

// Distrusted says why even the deletions that were accepted earlier must stop. An outage is no such cause.
func (g *Group) Distrusted() string {
	if g.Frozen != nil && slices.Contains([]FreezeKind{ByPlugin, Surprised, Rejected}, g.Frozen.Kind) {
		return g.Frozen.Cause
	}
	return ""
}

// SettleFreeze freezes or thaws the group. rejection is the ledger's verdict on the revision that lists it, if there is one.
func (g *Group) SettleFreeze(now time.Time, inCharge bool, rejection string) {
	freeze := func(kind FreezeKind, cause, fix string) {
		g.Frozen = &Freeze{kind, abi.Problem{Cause: cause, Fix: fix}}
	}
	p := g.Plugin
	outdated := inCharge && p.Outdated() && now.Sub(p.ListedAt) > takeoverSlack
	switch missing := g.missingExports(); {
	case g.Leaving != "":
		freeze(Withdrawing, g.Leaving, "Nothing: it goes once Cluster Autoscaler has dropped its placeholders.")
	case rejection != "":
		freeze(Rejected, "another replica rejected the revision that lists it: "+rejection, "Go back to the revision before it.")
	case g.Surprise != "":
		freeze(Surprised, g.Surprise, "Check the plugin's settings and the cloud. The group thaws by itself when its listing is plausible again.")
	case g.Entry.Invalid != nil:
		freeze(Invalid, "its entry is invalid: "+g.Entry.Invalid.Error(), "Correct the group's settings, or the plugin that lists it.")
	case g.Entry.Frozen != nil:
		g.Frozen = &Freeze{ByPlugin, *g.Entry.Frozen}
	case p.ListFailure != nil && p.ListFailure.Kind == backend.Crashed:
		freeze(PluginDown, "its plugin crashes when it lists", backend.FixPlugin)
	case outdated && p.ListFailure == nil:
		freeze(TakingOver, "this replica has just become the active one, and is listing afresh", "")
	case outdated:
		freeze(Stale, "it has not been listed since this replica became the active one", "See why its plugin's listing fails. The group thaws by itself.")
	case inCharge && now.Sub(p.ListedAt) > staleAfter:
		freeze(Stale, "its last good listing is over five minutes old", "See why its plugin's listing fails. The group thaws by itself.")
	case len(missing) > 0:
		freeze(ListOnly, "its plugin cannot scale it, having no "+strings.Join(missing, " or "), "Nothing if the plugin is meant only to list. Otherwise implement them.")
	default:
		g.Frozen = nil
	}
}

func (g *Group) missingExports() []string {
	grow := abi.ExportCreate
	if g.Sized() {
		grow = abi.ExportResize
	}
	return slices.DeleteFunc([]string{grow, abi.ExportDelete}, g.Plugin.Rev.Has)
}

// Thaw takes the group's listing as it is: the machines that it lacks stop counting, and those that it added surprise no longer.
// Those gain no evidence by it, so they are still never deleted for lacking a Node.
func (g *Group) Thaw(now time.Time) {
	g.Surprise = ""
	g.dropInstances(now, func(in *Instance) bool {
		in.unexplained = false
		disowned := in.Missing() && in.Joined && in.Deletion == nil
		if disowned {
			g.disowned[in.mark] = true
		}
		return disowned || (in.Missing() && in.ShadowedBy != nil)
	})
	maps.Copy(g.disowned, g.lapsed)
	clear(g.lapsed)
	for _, in := range g.Plugin.instances {
		if in.orderedFor == g.Entry.Name && in.Group != g {
			in.orderedFor = ""
		}
	}
}
