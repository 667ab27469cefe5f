package diagnose

import (
	"cmp"
	"fmt"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/sdk/abi"
)

const (
	// settleTime lets the cloud controller give a new Node its provider ID, and the listing catch up with it.
	settleTime = 2 * time.Minute

	// Cluster Autoscaler's defaults for --ok-total-unready-count and --max-total-unready-percentage.
	okUnreadyCount    = 3
	maxUnreadyPercent = 45
)

// UnreadyFlagsFix is the cure for Cluster Autoscaler's halt on unready nodes.
const UnreadyFlagsFix = "Run Cluster Autoscaler with --max-total-unready-percentage=100, as Motley's chart does."

func (s *Sources) findInNodes(list *[]Problem, now time.Time) {
	all, outside, inDoubt := 0, 0, false
	for n := range s.Router.All() {
		f := findings{list, Problem{Node: cmp.Or(n.Name, n.ProviderID)}}
		s.findInNode(f, n, now)
		all++
		if n.Instance == nil {
			outside++
			inDoubt = inDoubt || n.Object == nil || !n.Object.Ready
			s.findGPUsAwaited(f, n, now)
		}
	}
	// Most small clusters have that many, so it is worth a word only once one of them may be unready.
	if inDoubt && outside > okUnreadyCount && outside*100 > all*maxUnreadyPercent {
		findings{list: list}.add(Notice, "many nodes in no group", "",
			fmt.Sprintf("%d of %d nodes are in no group. With its default flags, Cluster Autoscaler halts if they go unready", outside, all), UnreadyFlagsFix)
	}
}

func (s *Sources) findInNode(f findings, n *router.Node, now time.Time) {
	switch in := n.Instance; {
	case n.Ignored:
	case n.Route.Outcome == router.Quarantined:
		f.subject.Plugin = n.Route.Plugin.Name
		f.add(Warning, "node quarantined", "", "quarantined: "+n.Route.Reason, backend.FixPlugin+" The label "+guard.IgnoreKey+"=true stops the retries.")
	case n.Route.Outcome == router.Waiting || (in != nil && (n.Route.Pinned || in.Pinned || in.Missing())):
	case in != nil && in.Undeletable == nil && s.Router.WhyPinned(n) != "":
		if (n.ProviderID == "" || in.State == abi.Creating) && now.Sub(n.FirstSeen) < settleTime {
			return
		}
		f.subject.Plugin, f.subject.Group = in.Group.Plugin.Name, in.Group.ID
		f.add(Warning, "node pinned", "",
			fmt.Sprintf("it is never scaled down, because %s (its provider ID is %q, the group lists %q)", s.Router.WhyPinned(n), n.ProviderID, in.ProviderID),
			"Have its kubelet or cloud controller set the provider ID that the group lists, and keep one Node and one plugin to a machine.")
	case in == nil && n.Route.Outcome == router.Claimed:
		f.subject.Plugin = n.Route.Plugin.Name
		if fixed, listed := s.Router.FixedEntry(n); listed && fixed.Warning != nil {
			f.warnings(*fixed.Warning)
		} else if unlisted := n.Route.Plugin.Unlisted; !listed && unlisted != nil {
			f.warnings(*unlisted)
		}
	}
}
