package diagnose

import (
	"fmt"

	"github.com/motley/motley/host/internal/inventory"
)

// outdated returns the machines that the plugin has marked, and that are not leaving anyway.
func outdated(g *inventory.Group) (machines []*inventory.Instance) {
	for _, in := range g.Instances {
		if in.Outdated != "" && !in.ShownDeleting() {
			machines = append(machines, in)
		}
	}
	return machines
}

func (s *Sources) findOutdated(f findings, g *inventory.Group) {
	machines := outdated(g)
	if len(machines) == 0 {
		return
	}
	first := machines[0]
	f.add(Notice, "machines outdated", "",
		fmt.Sprintf("%d of its machines are outdated, such as %s: %s", len(machines), first.Label(), first.Outdated),
		"Cluster Autoscaler takes them as the model for new nodes, so a pod that fits only a new machine stays pending. "+
			s.Commands.advise("To replace them one at a time", "drain them", "replace --outdated", g.ID))
}
