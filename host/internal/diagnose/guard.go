package diagnose

import (
	"errors"
	"fmt"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
)

// refusalTopics has the refusals that leave no state behind to report. A kept machine and a frozen group are reported for as long as they last.
var refusalTopics = map[journal.Action]string{
	journal.ScaleUpRefused:  "scale-up refused",
	journal.ResizeRefused:   "resize refused",
	journal.DeletionRefused: "refused to delete",
	journal.DeletionEnded:   "deletion called off",
}

var refusalFixes = map[guard.Rule]string{
	guard.InCharge:   "Cluster Autoscaler orders again what is still needed. If a node still has its deletion taint, remove that and uncordon the node.",
	guard.UnderDrain: "Nothing: the node stays, and Cluster Autoscaler drains it again if it is still not needed.",
	guard.OnEvidence: "Nothing: the machine stays.",
	guard.Maximum:    "Raise the group's maximum if the machines are wanted.",
	guard.Minimum:    "Check the group's minimum and its size in the cloud.",
	guard.Frozen:     "See why the group is frozen. Cluster Autoscaler asks again once it has thawed.",
	guard.Paused:     "Nothing: Cluster Autoscaler asks again after the pause.",
	guard.Cap:        raiseCap,
	guard.Cloud:      "See why the cloud refuses. The machine is pinned meanwhile.",
	guard.Identity:   "See what `motley route` says of the node, and the group's other problems.",
}

func (s *Sources) findRefusals(list *[]Problem) {
	for _, r := range s.Journal.Refusals() {
		if topic, ok := refusalTopics[r.Action]; ok && (r.Rule != guard.Paused || s.stillPaused(r.Group)) {
			findings{list, Problem{Plugin: r.Plugin, Group: r.Group, Node: r.Machine}}.add(Warning, topic, string(r.Rule), topic+": "+r.Cause, refusalFixes[r.Rule])
		}
	}
}

// findInCluster reports what keeps the guard from its own sources: the Nodes and the ledger.
func (s *Sources) findInCluster(list *[]Problem) {
	f := findings{list: list}
	switch err := s.Router.ViewFailure(); {
	case err == nil:
	case s.Router.Watched():
		f.add(Warning, "Nodes cannot be watched", "", "Motley cannot watch the Nodes, so it deletes no machine for lacking one: "+err.Error(), "Check the API server.")
	default:
		f.add(Warning, "Nodes cannot be watched", "forbidden", "Motley may not watch the Nodes, so it deletes on Cluster Autoscaler's word alone: "+err.Error(),
			"Let its service account get, list, watch and update Nodes.")
	}
	for node, cause := range s.Scaler.FailedLifts() {
		findings{list, Problem{Node: node}}.add(Error, "taint cannot be lifted", "", "its deletion came to nothing, and its taint cannot be lifted: "+cause,
			"Let Motley update Nodes, or remove the taint "+guard.DeletionTaint+" and uncordon the node yourself.")
	}

	const meanwhile = "Motley scales on from memory, and after a restart keeps the machines that it has no record of"
	switch err, store := s.Ledger.Failure(), s.Ledger.Store; {
	case err == nil:
	case errors.Is(err, ledger.ErrNewer):
		f.add(Error, "ledger is unusable", "newer", fmt.Sprintf("the ledger in %s is left as it is, since %v; %s", store, err, meanwhile),
			"Run the newer Motley again, or delete that to start a new ledger.")
	case errors.Is(err, ledger.ErrDamaged):
		f.add(Error, "ledger is unusable", "damaged", fmt.Sprintf("the ledger in %s is left as it is, since %v; %s", store, err, meanwhile),
			"Repair that, or delete it to start a new ledger.")
	default:
		f.add(Warning, "ledger is not written", "", fmt.Sprintf("the ledger cannot be kept in %s: %v; %s", store, err, meanwhile), store.Needs())
	}
}
