package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/router"
)

const (
	fixGPULabel = "Set --gpu-label to a label that all GPU Nodes register with, and restart Cluster Autoscaler."
	buysSeveral = "so Cluster Autoscaler does not wait for the device plugin, and one pod can buy several machines"
)

// findGPULabelChoice is for a default that several clouds compete for.
func (s *Sources) findGPULabelChoice(list *[]Problem) {
	var labels []string
	severity := Notice
	for _, p := range s.Inventory.PluginsWithGPULabel() {
		labels = append(labels, p.Rev.GPULabel)
		if slices.ContainsFunc(p.Groups, (*inventory.Group).HasGPUs) {
			severity = Warning
		}
	}
	slices.Sort(labels)
	labels = slices.Compact(labels)
	if len(labels) > 1 && s.Inventory.GPULabelFlag == "" {
		findings{list: list}.add(severity, "GPU label ambiguous", "",
			fmt.Sprintf("the GPU label is ambiguous: the clouds use %s, and Cluster Autoscaler takes only one, which is %q", strings.Join(labels, " and "), s.Inventory.GPULabel()),
			"Nothing if only that cloud has GPUs. Otherwise set --gpu-label to a label that all GPU Nodes register with, and restart Cluster Autoscaler.")
	}
}

func (s *Sources) findInGPUGroup(f findings, g *inventory.Group) {
	label := s.Inventory.GPULabel()
	switch wanted := s.Inventory.WantedGPULabel(); {
	case wanted == "":
		f.add(Warning, "GPU label missing", "none", "it has GPUs, and no GPU label is set, "+buysSeveral, fixGPULabel)
		return
	case wanted != label:
		f.add(Warning, "GPU label missing", "stale", "it has GPUs, and Cluster Autoscaler asked for the GPU label before that became "+wanted, "Restart Cluster Autoscaler.")
		return
	}
	for _, in := range g.Instances {
		for _, n := range s.Router.NodesOf(in) {
			if _, labelled := n.Labels[label]; n.Asked && !n.Ignored && !labelled {
				f.add(Warning, "GPU label missing", "nodes", fmt.Sprintf("it has GPUs, and Nodes such as %s lack the label %s, %s", n.Name, label, buysSeveral),
					"Have the kubelet set that label. Or: "+fixGPULabel)
				return
			}
		}
	}
}

// findGPUsAwaited is for a node in no group, whose GPUs CA cannot look up in a template.
func (s *Sources) findGPUsAwaited(f findings, n *router.Node, now time.Time) {
	if now.Sub(n.Born) > settleTime && s.Router.LacksGPUs(n) {
		f.add(Warning, "GPUs missing", "",
			fmt.Sprintf("it has the GPU label %s, offers no GPU and is in no group; Cluster Autoscaler 1.35 and later scales nothing while that lasts", s.Inventory.GPULabel()),
			"Mend its device plugin, take the label off, or set --gpu-label to another label and restart Cluster Autoscaler.")
	}
}
