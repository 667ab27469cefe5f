package main

import (
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

// A MachinePool's infrastructure provider makes and deletes its instances. It may show each as a Machine,
// and Cluster API then asks it to delete the marked ones first.

// withoutMachine returns the provider IDs of a MachinePool's instances that no Machine stands for.
func (s *scalable) withoutMachine() (providerIDs []string) {
	if s.kind != poolKind {
		return nil
	}
	seen := map[string]bool{"": true}
	for _, m := range s.machines {
		seen[m.providerID] = true
	}
	for _, id := range s.spec.Get("providerIDList").Array() {
		if !seen[id.Str] {
			seen[id.Str], providerIDs = true, append(providerIDs, id.Str)
		}
	}
	return providerIDs
}

// bareInstances returns the instances of a MachinePool that has no Machines.
// In one that has, a provider ID without a Machine is a Machine that has just gone, or has not got its ID yet.
func (s *scalable) bareInstances() (instances []sdk.Instance) {
	if len(s.machines) > 0 {
		return nil
	}
	for _, id := range s.withoutMachine() {
		instance := sdk.Instance{ID: id, State: sdk.Running, Pinned: true}
		if s.replicas() == 0 {
			instance.State = sdk.Deleting
		}
		instances = append(instances, instance)
	}
	return instances
}

// poolObstacle says why the provider might not take the marked Machine.
func (s *scalable) poolObstacle() *sdk.Problem {
	const useAnother = "Use a MachineDeployment, or a plugin for the cloud itself."
	provider := s.spec.Get("template.spec.infrastructureRef.kind").Str
	switch {
	case s.kind != poolKind || s.replicas() == 0:
		return nil
	case len(s.bareInstances()) > 0:
		return &sdk.Problem{Cause: "it cannot shrink, because its provider makes no Machines by which to name the one to delete", Fix: useAnother}
	case strings.HasPrefix(provider, "AWS") && len(s.machines) > 0:
		return &sdk.Problem{Cause: "it cannot shrink, because " + provider + " ignores " + s.api.markKey() + " and lets AWS choose", Fix: useAnother}
	}
	// Providers differ in whether they count such a Machine, and need not rank it first.
	i := slices.IndexFunc(s.machines, func(m machine) bool { return m.deleting && !m.marked })
	if i >= 0 {
		return &sdk.Problem{Cause: "it cannot shrink while Machine " + s.machines[i].name + " is being deleted, since another could go instead", Fix: whyItStays}
	}
	return nil
}
