package main

import (
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

// A lower replica count makes the controller delete the Machines that it ranks first.
// The mark is only a rank, so this file works out when the controller's choice is certain.
// Deleting the Machine ourselves would not help: its replacement would be in the draw.

// ourMark is the value that tells our marks from those of people and other programs.
const ourMark = "motley"

const whyItStays = "If this lasts, see in that Machine's conditions what holds it up, such as a PodDisruptionBudget."

func (a api) markKey() string { return a.group + "/delete-machine" }

// ranksIllHealthFirst is true for Cluster API before 1.9, which does not put the mark above ill health.
// That release also added status.v1beta2.
func (s *scalable) ranksIllHealthFirst() bool {
	old := s.api.version == "v1beta1" || strings.HasPrefix(s.api.version, "v1alpha")
	return old && !s.status.Get("v1beta2").Exists()
}

// rivals returns the Machines that the controller may rank so high that they could go in place of a marked one.
func (s *scalable) rivals() []machine {
	// A replacement that is made during the deletion is surplus, and ties with an unhealthy Machine.
	replacing, illHealthFirst := s.held() > 0, s.ranksIllHealthFirst()
	return slices.DeleteFunc(s.live(), func(m machine) bool {
		switch {
		case s.kind == poolKind:
			return true
		case s.api.group == kubeOneGroup:
			return m.failure == ""
		case illHealthFirst:
			return m.failure == "" && m.joined() && !m.unhealthy
		default:
			return !replacing || !m.joined() || (m.failure == "" && !m.unhealthy)
		}
	})
}

// surplus is the number of Machines that the controller is about to delete or, if negative, lacks.
func (s *scalable) surplus() int { return len(s.live()) - s.replicas() }

// leaving returns the Machines that are being deleted, and that their MachineSet counts until they are gone.
// Cluster API's does so, and ranks them first. That of machine-controller replaces them at once.
func (s *scalable) leaving() []machine {
	if s.kind == poolKind || s.api.group == kubeOneGroup {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.machines), func(m machine) bool {
		return !m.deleting || !slices.ContainsFunc(s.owners, func(set object) bool { return set.uid == m.ownerUID && set.replicas() > 0 })
	})
}

// held is the number of replicas that leaving Machines take up.
func (s *scalable) held() int { return min(max(-s.surplus(), 0), len(s.leaving())) }

// stuck returns the leaving Machines for whose replicas no Machine will be made any time soon.
func (s *scalable) stuck() []machine {
	return slices.DeleteFunc(s.leaving(), func(m machine) bool { return !m.stuck })
}

// size is the replicas less those that stuck Machines take up. Cluster Autoscaler would wait for those instead of asking
// for more, while the pods that it waits for may be what a PodDisruptionBudget needs to let the Machine go.
func (s *scalable) size() int { return s.replicas() - min(s.held(), len(s.stuck())) }

// short reports whether the controller has Machines to create.
func (s *scalable) short() bool { return s.surplus()+s.held() < 0 }

// marksPaidFor reports whether the replica count is already low enough for all marked Machines to go.
func (s *scalable) marksPaidFor() bool {
	return !s.rollingOut() && len(slices.DeleteFunc(s.live(), func(m machine) bool { return !m.marked })) <= s.surplus()
}

func (s *scalable) paidFor(m machine) bool { return m.markedByUs && s.marksPaidFor() }

// settled reports whether the controllers have caught up with the replicas.
func (s *scalable) settled() bool {
	inOwners := 0
	for _, owner := range s.owners {
		inOwners += owner.replicas()
	}
	observed := s.status.Get("observedGeneration")
	return s.surplus()+s.held() == 0 && inOwners == s.replicas() && len(s.withoutMachine()) == 0 &&
		(!observed.Exists() || observed.Int() >= s.generation)
}

func (s *scalable) rollingOut() bool {
	active := map[string]bool{}
	for _, set := range s.owners {
		if set.replicas() > 0 {
			active[set.uid] = true
		}
	}
	for _, m := range s.live() {
		active[m.ownerUID] = true
	}
	return len(active) > 1
}

// obstacle is what, for a while to come, could make the controller take another Machine than a marked one.
type obstacle struct {
	sdk.Problem
	// machine names the one that it could take, if that is known. That one can be deleted.
	machine string
}

func (s *scalable) obstacles() (all []obstacle) {
	if s.rollingOut() {
		return []obstacle{{Problem: sdk.Problem{Cause: "it cannot shrink during a rollout, when any of its MachineSets could lose a Machine", Fix: "Let the rollout finish."}}}
	}
	if problem := s.poolObstacle(); problem != nil {
		return []obstacle{{Problem: *problem}}
	}
	foreignMark := func(m machine) bool { return m.marked && !m.markedByUs }
	for _, m := range s.live() {
		if foreignMark(m) {
			all = append(all, obstacle{machine: m.name, Problem: sdk.Problem{
				Cause: "no other Machine can be deleted while Machine " + m.name + " has the annotation " + s.api.markKey() + ", since that one could go instead",
				Fix:   "Remove the annotation, or delete that Machine.",
			}})
		}
	}
	for _, m := range s.rivals() {
		if m.joined() && !foreignMark(m) {
			all = append(all, obstacle{machine: m.name, Problem: sdk.Problem{
				Cause: "no other Machine can be deleted while Machine " + m.name + " is unhealthy, since that one could go instead",
				Fix:   "Repair or delete that Machine.",
			}})
		}
	}
	return all
}

// firstAgainst returns what stands in the way of deleting the named Machine, or nil.
func firstAgainst(obstacles []obstacle, name string) *sdk.Problem {
	for i, o := range obstacles {
		if o.machine == "" || o.machine != name {
			return &obstacles[i].Problem
		}
	}
	return nil
}
