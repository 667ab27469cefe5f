package main

import (
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

// A lower replica count makes the MachineSet controller delete the Machines that it ranks first.
// The mark is only a rank, so this file works out when the controller's choice is certain.
// Deleting the Machine ourselves would not help: its replacement would be in the draw.

// ourMark is the value that tells our marks from those of people and other programs.
const ourMark = "motley"

func (a api) markKey() string { return a.group + "/delete-machine" }

// ranksIllHealthFirst is true where some release that serves the version does not put the mark above ill health.
func (a api) ranksIllHealthFirst() bool {
	return a.group != kubeOneGroup && (a.version == "v1beta1" || strings.HasPrefix(a.version, "v1alpha"))
}

// troubled reports whether the controller may rank m as high as a marked Machine.
func (d *deployment) troubled(m machine) bool {
	if d.api.ranksIllHealthFirst() {
		return m.failure != "" || !m.joined() || m.unhealthy
	}
	return d.api.group == kubeOneGroup && m.failure != ""
}

// surplus is the number of Machines that the controller is about to delete or, if negative, create.
func (d *deployment) surplus() int { return len(d.live()) - d.replicas() }

// paidFor reports whether the replica count is already low enough for all marked Machines to go, m among them.
func (d *deployment) paidFor(m machine) bool {
	return m.markedByUs && !d.rollingOut() &&
		len(slices.DeleteFunc(d.live(), func(m machine) bool { return !m.marked })) <= d.surplus()
}

// settled reports whether the controllers have caught up with the MachineDeployment.
func (d *deployment) settled() bool {
	inSets := 0
	for _, set := range d.sets {
		inSets += set.replicas()
	}
	observed := d.status.Get("observedGeneration")
	return d.surplus() == 0 && inSets == d.replicas() && (!observed.Exists() || observed.Int() >= d.generation)
}

func (d *deployment) rollingOut() bool {
	active := map[string]bool{}
	for _, set := range d.sets {
		if set.replicas() > 0 {
			active[set.uid] = true
		}
	}
	for _, m := range d.live() {
		active[m.ownerUID] = true
	}
	return len(active) > 1
}

// obstacle says what, for a while to come, could make the controller take another Machine than the named one.
func (d *deployment) obstacle(name string) *sdk.Problem {
	if d.rollingOut() {
		return &sdk.Problem{Cause: "it cannot shrink during a rollout, when any of its MachineSets could lose a Machine", Fix: "Let the rollout finish."}
	}
	for _, m := range d.live() {
		switch {
		case m.name == name:
		case m.marked && !m.markedByUs:
			return &sdk.Problem{
				Cause: "it cannot shrink while Machine " + m.name + " has the annotation " + d.api.markKey() + ", since that one could go instead",
				Fix:   "Remove the annotation, or delete that Machine.",
			}
		case d.troubled(m) && m.joined():
			return &sdk.Problem{
				Cause: "it cannot shrink while Machine " + m.name + " is unhealthy, since that one could go instead",
				Fix:   "Repair or delete that Machine.",
			}
		}
	}
	return nil
}
