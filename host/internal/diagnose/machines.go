package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/sdk/abi"
)

func (f findings) about(in *inventory.Instance) findings {
	f.subject.Node = in.Label()
	return f
}

func (s *Sources) findInMachines(f findings, g *inventory.Group, now time.Time) {
	lacking := map[string]string{} // a node for each promised label
	var optional sets.Set[string]
	if template := g.Entry.Template; template != nil {
		optional = sets.New(template.OptionalLabels...)
	}
	for _, in := range g.Instances {
		s.findInMachine(f.about(in), in, now)
		for _, n := range s.Router.NodesOf(in) {
			// An outdated machine says nothing about the labels of a new one.
			if n.Match == router.ByClaim && !n.Ignored && !in.ShownDeleting() && in.Outdated == "" && !isNew(n, now) {
				findLacking(g, n, optional, lacking)
			}
		}
	}
	if len(lacking) > 0 {
		labels := slices.Sorted(maps.Keys(lacking))
		f.add(Warning, "template label missing", strings.Join(labels, ","),
			fmt.Sprintf("its template promises %s, which real nodes such as %s lack; a pod that needs one would get machines that it cannot use", some(labels), lacking[labels[0]]),
			"Have the kubelet set these labels, or take them out of the template.")
	}
}

func (s *Sources) findInMachine(f findings, in *inventory.Instance, now time.Time) {
	const missing = " is missing from its plugin's listing, though "
	switch {
	case in.ShadowedBy != nil && in.Missing():
	case in.ShadowedBy != nil:
		f.add(Warning, "machine in two groups", "",
			fmt.Sprintf("%s is also listed in group %s, and counts only there", in.ProviderID, in.ShadowedBy.Group.ID), "Take it out of one of the groups.")
	case in.Undeletable != nil:
		f.failure(Error, "deletion refused", in.Undeletable)
	case in.Kept != nil && s.Router.NodeOrNamesake(in) != "":
		f.add(Warning, "machine kept", "namesake",
			fmt.Sprintf("Cluster Autoscaler takes %s for unregistered, and it is kept: the Node %s has its name", in.ProviderID, s.Router.NodeOrNamesake(in)),
			"Have that Node's kubelet or cloud controller set this provider ID, or delete the Node if it is stale.")
	case in.Kept != nil:
		f.add(Warning, "machine kept", string(in.Kept.Rule),
			fmt.Sprintf("%s has no Node and is kept, and may still be billed: %s", in.ProviderID, in.Kept.Cause),
			"It counts against the group's maximum until it joins or goes. "+s.adviseOnKept(in, now))
	case in.Lingers(now):
		fix := "See in the cloud what holds it up."
		if s.Releasable(in, now) {
			fix += " " + s.Commands.Release(in.Group.ID, in.Label())
		}
		f.add(Warning, "deletion lingers", "", in.ProviderID+" has been deleting for over five minutes, and may still be billed", fix)
	case in.Alive && in.Deletion == nil && in.NeverListed():
		f.add(Error, "machine never listed", "", in.ProviderID+missing+"Motley created it and it has joined; it still counts",
			"Have the plugin's create set whatever its listing goes by, such as a label, and set that on this machine.")
	case in.Alive && in.Deletion == nil && in.State != abi.Deleting:
		f.add(Warning, "machine missing", "", in.ProviderID+missing+"it still has a working Node; it still counts",
			"Nothing if it was just deleted. If it was taken out of the group on purpose, label its Node "+guard.IgnoreKey+"=true. Otherwise check the plugin's settings.")
	case in.Failure != nil && !in.ShownDeleting() && (in.Joined || in.Adopted || in.Evidence == guard.NoEvidence):
		f.failure(Warning, "machine in trouble, and kept", in.Failure)
	case in.Adopted && !in.Joined && !in.ShownDeleting() && s.Router.Known():
		f.add(Warning, "machine without a Node", "",
			in.ProviderID+" has no Node here, and may belong to another cluster, so it is never deleted as unregistered",
			"If it is this cluster's and will not join, delete it yourself.")
	}
}

func (s *Sources) adviseOnKept(in *inventory.Instance, now time.Time) string {
	if !s.Releasable(in, now) {
		return "Have the plugin list the machine of the Node " + in.Group.Orphan + ", or drain and delete that Node, or label it " + guard.IgnoreKey + "=true if it is another machine."
	}
	advice := s.Commands.Release(in.Group.ID, in.Label())
	if strangers := s.Router.Strangers(in.Group, in.Since); len(strangers) > 0 {
		advice += " Make sure first that it is none of the Nodes that no listing has, such as " + strangers[0] + "."
	}
	return advice
}

// Releasable reports whether `motley release` applies to the machine.
func (s *Sources) Releasable(in *inventory.Instance, now time.Time) bool {
	switch {
	case in.Deletion != nil || (in.Group.Orphan != "" && in.State != abi.Deleting):
		return false
	case in.Kept != nil:
		return s.Router.NodeOrNamesake(in) == ""
	}
	return in.Lingers(now) && !s.Router.Works(in)
}

// HeldSince is when a releasable machine became so. A request names it, so that it applies only once.
func HeldSince(in *inventory.Instance) time.Time {
	if in.Kept != nil {
		return in.Kept.At
	}
	return in.DeletingSince
}

// isNew is true for a Node that the cloud controller and the CSI driver may not have labelled yet.
func isNew(n *router.Node, now time.Time) bool {
	return n.Object != nil && now.Sub(n.Object.Created) < settleTime
}

func findLacking(g *inventory.Group, n *router.Node, optional sets.Set[string], lacking map[string]string) {
	for key, promised := range g.Promised {
		value, ok := n.Labels[key]
		if !ok && optional.Has(key) {
			continue
		}
		if (!ok || value != promised) && key != corev1.LabelHostname {
			label := key + "=" + promised
			lacking[label] = cmp.Or(lacking[label], n.Name)
		}
	}
}
