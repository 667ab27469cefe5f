package diagnose

import (
	"cmp"
	"fmt"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/sdk/abi"
)

func (s *Sources) findInGroup(f findings, g *inventory.Group) {
	if g.ID != g.WantedID() {
		outcome := "it goes by " + g.ID
		if g.ID == "" {
			outcome = "Cluster Autoscaler does not hear of it"
		}
		f.add(Warning, "group ID clash", "", fmt.Sprintf("another group had the ID %s first, so %s", g.WantedID(), outcome),
			"Rename one of the groups, or set groupPrefix in one manifest.")
	}
	why := g.CannotGrow()
	switch {
	case g.Frozen != nil:
		s.findFreeze(f, g)
	case why == nil && g.Count() < g.Entry.MinSize && s.paused(g, guard.Up)+s.capped(g) == "":
		f.add(Warning, "group below its minimum", "",
			fmt.Sprintf("it has %d of at least %d machines; Cluster Autoscaler grows a group to its minimum only under --enforce-node-group-min-size", g.Target(), g.Entry.MinSize),
			"Run Cluster Autoscaler with --enforce-node-group-min-size, as Motley's chart does.")
	}
	if why != nil && (g.Frozen == nil || why != inventory.NoTemplate) {
		f.add(Error, "group cannot grow", why.Cause, "cannot grow: "+why.Cause, why.Fix)
	}
	if s.Router.WithholdsOptions(g) {
		f.add(Notice, "options suspended", "",
			"its options are suspended while a Node boots, or Cluster Autoscaler would buy another; it is not scaled down by the defaults meanwhile", "")
	}
	if g.Entry.Overridden != "" {
		f.add(Notice, "bounds overridden", "", g.Entry.Overridden, "Nothing if that is meant. Otherwise take minSize and maxSize out of its overrides.")
	}
	if g.Surge() > 0 {
		f.add(Notice, "surge", "", "the cloud is replacing machines, and runs more than the group's size; it is not scaled down until that ends", "")
	}
	if g.HasGPUs() {
		s.findInGPUGroup(f, g)
	}
	s.findOutdated(f, g)
	f.warnings(g.Entry.Warnings...)
}

func (s *Sources) findFreeze(f findings, g *inventory.Group) {
	severity, detail, fix := Error, g.Frozen.Cause, g.Frozen.Fix
	switch g.Frozen.Kind {
	case inventory.TakingOver:
		severity = Notice
	case inventory.Surprised:
		detail = string(g.Frozen.Kind) // The cause has counts in it.
		fix += " " + s.Commands.Thaw(g.ID)
	case inventory.Rejected:
		fix += " " + s.Commands.Accept(g.Plugin.Name)
	}
	f.add(severity, "group frozen", detail, "frozen: "+g.Frozen.Cause, fix)
}

func (s *Sources) findInChanges(f findings, g *inventory.Group) {
	if g.LastFailure != nil {
		f.failure(Error, "scale-up failed", g.LastFailure)
	}
	if g.NeverJoined != "" {
		f.add(Error, "machines do not join", "",
			fmt.Sprintf("the machine %s was made, but never joined the cluster, and no new machine has joined since", g.NeverJoined),
			"Check the group's user data, its join token, and that its machines can reach the API server. `motley pause --down` keeps the next one for you to look into.")
	}
	for _, retry := range s.Scaler.Retries(g) {
		switch {
		case retry.Lowering:
			f.add(Warning, "cancelled capacity stays", "",
				fmt.Sprintf("the cloud still aims for %d machines that Cluster Autoscaler cancelled: %s", g.WrittenOff(), retry.Err.Message),
				cmp.Or(retry.Err.Fix, "Any that arrive join the group, and are scaled down if not needed."))
		case retry.Instance == nil:
			f.failure(Warning, "scale-up is being retried", retry.Err)
		case retry.Err.Kind == abi.InProgress:
			f.about(retry.Instance).add(Notice, "deletion in progress", "", "its deletion is in progress: "+retry.Err.Message, "")
		default:
			f.about(retry.Instance).failure(Warning, "deletion is being retried", retry.Err)
		}
	}
}
