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

func (d *deployment) marked(m machine) bool {
	_, ok := m.annotations[d.api.markKey()]
	return ok
}

func (d *deployment) markedByUs(m machine) bool { return m.annotations[d.api.markKey()] == ourMark }

// troubled reports whether the controller may rank m as high as a marked Machine.
func (d *deployment) troubled(m machine) bool {
	switch {
	case d.api.group == kubeOneGroup:
		return m.failure != ""
	case d.api.version == "v1beta1" || strings.HasPrefix(d.api.version, "v1alpha"):
		// Not every release that serves these versions puts the mark above ill health.
		return m.failure != "" || !m.joined() || m.condition("NodeHealthy") == "False" || m.condition("HealthCheckSucceeded") == "False"
	}
	return false
}

// surplus is the number of Machines that the controller is about to delete or, if negative, create.
func (d *deployment) surplus() int { return len(d.live()) - d.replicas() }

// paidFor reports whether the replica count is already low enough for all marked Machines to go, m among them.
func (d *deployment) paidFor(m machine) bool {
	return d.markedByUs(m) && !d.rollingOut() &&
		len(slices.DeleteFunc(d.live(), func(m machine) bool { return !d.marked(m) })) <= d.surplus()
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
		case d.marked(m) && !d.markedByUs(m):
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
