package guard

import (
	"cmp"
	"time"
)

// stopPatience is how long a machine whose deletion has begun may take to stop being a Ready Node.
const stopPatience = 2 * time.Minute

// MayDelete returns nil if the plugin may be asked to delete the machine now.
func MayDelete(o Order, m Machine) *Refusal {
	switch {
	case m.Replaced:
		return Refuse(Identity, "its ID now belongs to a machine with another name")
	case Begun(o, m):
		return nil
	}
	refusal := mayBegin(o, m)
	if refusal != nil && o.InProgress && o.SinceAnswer < stopPatience {
		return refusal.forNow()
	}
	return cmp.Or(refusal, whilePaused(o, m))
}

// whilePaused lets through what the plugin has begun, and what an operator has asked for by name.
func whilePaused(o Order, m Machine) *Refusal {
	if m.Paused == nil || o.InProgress || m.Evidence == Released {
		return nil
	}
	refusal := *m.Paused
	refusal.Wait = refusal.Wait || o.Unsettled // A call that failed may have begun the deletion all the same.
	return &refusal
}

// Begun reports whether the cloud has begun the deletion, which is then always finished.
// A plugin's word alone does not count against a Node that is still Ready.
func Begun(o Order, m Machine) bool {
	nodeDown := o.Node != nil && !o.Node.Ready && o.Drain != nil && o.Node.UID == o.Drain.UID
	return o.Sent && m.ListedDeleting || o.InProgress && o.Node == nil && !m.Ready || o.Answered && nodeDown
}

func mayBegin(o Order, m Machine) *Refusal {
	switch {
	case m.Frozen != "" && m.Evidence != Released:
		return Refuse(Frozen, "the group is frozen: %s", m.Frozen)
	case o.Sent && m.UnlistedFor > 0 && o.Drain != nil:
		// The last attempt may have worked, and the ID gone to another machine.
		refusal := Refuse(Identity, "the listing no longer has it")
		refusal.Wait = m.UnlistedFor < stopPatience
		return refusal
	case o.Drain != nil:
		return underDrain(o, m)
	default:
		return withoutNode(o, m)
	}
}

func underDrain(o Order, m Machine) *Refusal {
	switch {
	case m.OtherNode != "":
		return Refuse(UnderDrain, "the Node %s is the same machine, and was not drained", m.OtherNode)
	case m.Ignored || o.Node != nil && o.Node.Ignored:
		return Refuse(UnderDrain, "its Node has been marked %s", IgnoreKey)
	case o.Drain.Replacing() && !o.Drained:
		return Refuse(UnderDrain, "Motley is replacing its Node, and deletes the machine only after its own drain")
	case o.Drain.UID == "" && !o.SameCaller:
		return Refuse(InCharge, "the Cluster Autoscaler that drained it is gone, and no API server can confirm the drain")
	case o.Node == nil && m.CouldBe != "":
		return Refuse(UnderDrain, "its Node was deleted, and it may have registered anew as the Node %s", m.CouldBe)
	case o.Node == nil:
		return nil // The Node has been deleted, or only Cluster Autoscaler knows of it.
	case o.Node.UID != o.Drain.UID:
		return Refuse(UnderDrain, "its Node has registered anew since the drain")
	case o.Node.Taint == "":
		return Refuse(UnderDrain, "its Node does not have the taint %s, so pods may run on it", cmp.Or(o.Drain.Key(), DeletionTaint))
	case o.Node.Taint != o.Drain.Taint:
		return Refuse(UnderDrain, "its Node has been tainted for another drain since")
	case o.Occupant != "":
		return Refuse(UnderDrain, "the pod %s has come to its Node since the drain", o.Occupant)
	}
	return nil
}

func withoutNode(o Order, m Machine) *Refusal {
	switch {
	case m.OtherNode != "" || o.Node != nil:
		return Refuse(UnderDrain, "a Node of this cluster is that machine, or has its name")
	case !m.NodesKnown:
		return Refuse(OnEvidence, "Motley has just started or lost the API server, and does not know the cluster's Nodes").forNow()
	case m.Orphan != "" && m.Evidence != Ordered:
		return Refuse(OnEvidence, "the Node %s could be this machine: it was this group's, it is still up, and the listing has no machine for it", m.Orphan)
	case m.Evidence == Released:
		return nil
	case !m.NodesWatched && !o.SameCaller:
		return Refuse(InCharge, "the Cluster Autoscaler that asked for its deletion is gone")
	case m.Adopted:
		return Refuse(OnEvidence, "its plugin says that it may belong to another cluster")
	case m.Evidence == NoEvidence:
		return Refuse(OnEvidence, "Motley has no record that it ordered this machine, or that it was a Node here")
	case m.Provisioning:
		return Refuse(OnEvidence, "its group's own provision time has not ended, so it may join yet")
	case m.CouldBe != "":
		return Refuse(OnEvidence, "the Node %s could be this machine: it is Ready, it is new enough, and no plugin knows it as another", m.CouldBe)
	}
	return nil
}
