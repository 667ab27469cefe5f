package provider

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/sdk/abi"
)

const (
	// settleTime lets the cloud controller give a new Node its provider ID.
	settleTime = 2 * time.Minute

	// CA's defaults for --ok-total-unready-count and --max-total-unready-percentage.
	okUnreadyCount    = 3
	maxUnreadyPercent = 45
)

// findings collects problems about one subject.
type findings struct {
	list    *[]Problem
	subject Problem
}

func (f findings) add(severity Severity, topic, detail, cause, fix string) {
	pr := f.subject
	pr.Severity, pr.Topic, pr.Detail, pr.Cause, pr.Fix = severity, topic, detail, cause, fix
	*f.list = append(*f.list, pr)
}

func (f findings) failure(severity Severity, topic string, err *abi.Error) {
	f.add(severity, topic, string(err.Kind), fmt.Sprintf("%s (%s): %s", topic, err.Kind, err.Message), fixFor(err))
}

func (f findings) warnings(warnings ...abi.Problem) {
	for _, w := range warnings {
		f.add(Warning, "plugin warning", w.Cause, w.Cause, w.Fix)
	}
}

func (p *Provider) diagnose() []Problem {
	var list []Problem
	now := p.clock.Now()
	for _, m := range p.members {
		f := findings{&list, Problem{Plugin: m.name}}
		if m.listFailure != nil && !m.removed {
			f.failure(Error, "listing failed", m.listFailure)
		}
		f.warnings(m.warnings...)
		for _, g := range m.groups {
			f.subject.Group = cmp.Or(g.id, g.entry.Name)
			g.diagnose(f)
			g.diagnoseChanges(f)
			p.diagnoseInstances(f, g)
		}
	}
	for id, w := range p.withdrawn {
		kept := slices.DeleteFunc(slices.Clone(w.kept), func(id string) bool { return p.byProviderID[id] != nil })
		if len(kept) > 0 && now.Sub(w.at) < reportKeptFor {
			findings{&list, Problem{Plugin: w.plugin, Group: id}}.add(Warning, "machines left behind", "",
				fmt.Sprintf("%s; its %d machines were kept, and may still be billed: %s", w.why, len(kept), some(kept)),
				"Bring the group back, or drain and delete them yourself.")
		}
	}
	outside := 0
	for _, n := range p.nodes {
		p.diagnoseNode(&list, n, now)
		if n.instance == nil {
			outside++
		}
	}
	if outside > okUnreadyCount && outside*100 > len(p.nodes)*maxUnreadyPercent {
		findings{list: &list}.add(Notice, "many nodes in no group", "",
			fmt.Sprintf("%d of %d nodes are in no group. With its default flags, Cluster Autoscaler halts if they go unready", outside, len(p.nodes)), UnreadyFlagsFix)
	}
	return list
}

func some(ids []string) string {
	const shown = 10
	if len(ids) > shown {
		return strings.Join(ids[:shown], ", ") + " and more"
	}
	return strings.Join(ids, ", ")
}

func (g *group) diagnose(f findings) {
	if g.id != g.wantedID() {
		outcome := "it goes by " + g.id
		if g.id == "" {
			outcome = "Cluster Autoscaler does not hear of it"
		}
		f.add(Warning, "group ID clash", "", fmt.Sprintf("another group had the ID %s first, so %s", g.wantedID(), outcome),
			"Rename one of the groups, or set groupPrefix in one manifest.")
	}
	switch why := g.cannotGrow(); {
	case g.frozen == takingOver:
		f.add(Notice, "group frozen", "", "frozen: "+g.frozen.Cause, "")
	case g.frozen != nil:
		f.add(Error, "group frozen", g.frozen.Cause, "frozen: "+g.frozen.Cause, g.frozen.Fix)
	case why == nil && g.target < g.entry.MinSize:
		f.add(Warning, "group below its minimum", "",
			fmt.Sprintf("it has %d of at least %d machines; Cluster Autoscaler grows a group to its minimum only under --enforce-node-group-min-size", g.target, g.entry.MinSize),
			"Run Cluster Autoscaler with --enforce-node-group-min-size, as Motley's chart does.")
	}
	if why := g.cannotGrow(); why != nil && (g.frozen == nil || why != noTemplate) {
		f.add(Error, "group cannot grow", why.Cause, "cannot grow: "+why.Cause, why.Fix)
	}
	if g.options != nil {
		f.add(Notice, "group has options", "",
			"it overrides autoscaling options, and the protocol cannot carry the start-up time with them: from Cluster Autoscaler 1.35 on, its booting nodes count as unready",
			"Drop the options if that slows scale-ups.")
	}
	f.warnings(g.entry.Warnings...)
}

func (g *group) diagnoseChanges(f findings) {
	if g.lastFailure != nil {
		f.failure(Error, "scale-up failed", g.lastFailure)
	}
	if g.creates.last != nil {
		f.failure(Warning, "scale-up is being retried", g.creates.last)
	}
	if g.resize != nil && g.resize.last != nil {
		f.failure(Warning, "scale-up is being retried", g.resize.last)
	}
	if err := g.lowers.last; err != nil && g.writtenOff > 0 {
		f.add(Warning, "cancelled capacity stays", "",
			fmt.Sprintf("the cloud still aims for %d machines that Cluster Autoscaler cancelled: %s", g.writtenOff, err.Message),
			cmp.Or(err.Fix, "Any that arrive are adopted, and scaled down if not needed."))
	}
}

func (p *Provider) diagnoseInstances(f findings, g *group) {
	lacking := map[string]string{} // a node for each promised label
	for _, in := range g.instances {
		f.subject.Node = cmp.Or(in.Name, in.ID)
		switch {
		case in.shadowedBy != nil:
			f.add(Warning, "machine in two groups", "",
				fmt.Sprintf("%s is also listed in group %s, and counts only there", in.ProviderID, in.shadowedBy.group.id), "Take it out of one of the groups.")
		case in.undeletable != nil:
			f.failure(Error, "deletion refused", in.undeletable)
		case in.deletion != nil && in.deletion.last != nil:
			f.failure(Warning, "deletion is being retried", in.deletion.last)
		case in.failure != nil && !in.deleting() && (in.joined || in.Adopted):
			f.failure(Warning, "machine in trouble, and kept", in.failure)
		case in.Adopted && !in.joined && !in.deleting() && p.loop > 1:
			f.add(Warning, "machine without a Node", "",
				in.ProviderID+" has no Node here, and may belong to another cluster, so it is never deleted as unregistered",
				"If it is this cluster's and will not join, delete it yourself.")
		}
		for _, n := range in.nodes {
			if n.tie == byClaim && !n.ignored && !in.deleting() {
				g.findLacking(n, lacking)
			}
		}
	}
	f.subject.Node = ""
	if len(lacking) > 0 {
		labels := slices.Sorted(maps.Keys(lacking))
		f.add(Warning, "template label missing", strings.Join(labels, ","),
			fmt.Sprintf("its template promises %s, which real nodes such as %s lack; a pod that needs one would get machines that it cannot use", some(labels), lacking[labels[0]]),
			"Have the kubelet set these labels, or take them out of the template.")
	}
}

func (g *group) findLacking(n *node, lacking map[string]string) {
	for key, promised := range g.promised {
		if value, ok := n.Labels[key]; (!ok || value != promised) && key != corev1.LabelHostname {
			label := key + "=" + promised
			lacking[label] = cmp.Or(lacking[label], n.Name)
		}
	}
}

func (p *Provider) diagnoseNode(list *[]Problem, n *node, now time.Time) {
	f := findings{list, Problem{Node: cmp.Or(n.Name, n.ProviderID)}}
	switch in := n.instance; {
	case n.ignored:
	case n.route.outcome == quarantined:
		f.subject.Plugin = n.route.member.name
		f.add(Warning, "node quarantined", "", "quarantined: "+n.route.reason, fixPlugin+" The label "+ignoreKey+"=true stops the retries.")
	case n.route.outcome == waiting || (n.route.pinned && in != nil):
	case in != nil && in.undeletable == nil && p.whyPinned(n) != "":
		if n.ProviderID == "" && now.Sub(n.firstSeen) < settleTime {
			return
		}
		f.subject.Plugin, f.subject.Group = in.group.member.name, in.group.id
		f.add(Warning, "node pinned", "",
			fmt.Sprintf("it is never scaled down, because %s (its provider ID is %q, the group lists %q)", p.whyPinned(n), n.ProviderID, in.ProviderID),
			"Have its kubelet or cloud controller set the provider ID that the group lists, and keep one Node and one plugin to a machine.")
	case in == nil && n.route.outcome == claimed:
		f.subject.Plugin = n.route.member.name
		if fixed, listed := p.fixedEntry(n); listed && fixed.Warning != nil {
			f.warnings(*fixed.Warning)
		} else if unlisted := n.route.member.unlisted; !listed && unlisted != nil {
			f.warnings(*unlisted)
		}
	}
}
