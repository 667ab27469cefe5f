package provider

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/sdk/abi"
)

// NodeGroup is a group as CA hears it.
type NodeGroup struct {
	ID      string
	MinSize int
	MaxSize int
}

// Instance is a machine or a placeholder as CA hears it.
type Instance struct {
	ID    string
	State abi.State
	// Error makes CA back off from the group and delete the instance.
	Error *abi.Error
}

type group struct {
	id     string // empty while another group has every ID that it could take
	member *member

	entry    entry // the last one listed, without its instances
	template *corev1.Node
	promised map[string]string // the labels that the plugin put in the template
	options  *Options
	leaving  string // why it is being withdrawn
	frozen   *abi.Problem

	instances    []*instance
	placeholders []*placeholder
	target       int

	running     int // changes under way
	creates     attempts
	lastFailure *abi.Error
	failedAt    time.Time

	cloudRun
}

func (m *member) group(name string) *group {
	for _, g := range m.groups {
		if g.entry.Name == name {
			return g
		}
	}
	return nil
}

// recount derives the target from what is listed. Were the two to differ, CA
// would try to mend the difference in every loop instead of scaling.
func (g *group) recount() {
	g.target = len(g.placeholders)
	for _, in := range g.instances {
		if in.shadowedBy == nil && !in.deleting() {
			g.target++
		}
	}
}

var noTemplate = &abi.Problem{Cause: "it has neither a template nor a running machine, so Cluster Autoscaler cannot know what would fit", Fix: fixPlugin}

func (g *group) cannotGrow() *abi.Problem {
	// CA needs no template while it has a real node to copy.
	if g.entry.CannotGrow == nil && g.template == nil && !slices.ContainsFunc(g.instances, (*instance).up) {
		return noTemplate
	}
	return g.entry.CannotGrow
}

func (g *group) heard() NodeGroup {
	switch {
	case g.frozen != nil:
		return NodeGroup{g.id, g.target, g.target}
	case g.cannotGrow() != nil:
		return NodeGroup{g.id, min(g.entry.MinSize, g.target), g.target}
	default:
		return NodeGroup{g.id, g.entry.MinSize, g.entry.MaxSize}
	}
}

// heardPinned is the group for a node that must stay: CA drains no node of a group at its minimum.
func (g *group) heardPinned() NodeGroup {
	size := max(g.heard().MaxSize, g.target)
	return NodeGroup{g.id, size, size}
}

var (
	takingOver = &abi.Problem{Cause: "this replica has just become the active one, and is listing afresh"}
	staleList  = &abi.Problem{Cause: "its last good listing is over five minutes old", Fix: "See why its plugin's listing fails. The group thaws by itself."}
	pluginDown = &abi.Problem{Cause: "its plugin crashes when it lists", Fix: fixPlugin}
)

func (p *Provider) whyFrozen(g *group, now time.Time) *abi.Problem {
	m := g.member
	switch {
	case g.leaving != "":
		return &abi.Problem{Cause: g.leaving, Fix: "Nothing: it goes once Cluster Autoscaler has dropped its placeholders."}
	case g.entry.Invalid != nil:
		return &abi.Problem{Cause: "its entry is invalid: " + g.entry.Invalid.Error(), Fix: "Correct the group's settings, or the plugin that lists it."}
	case g.entry.Frozen != nil:
		return g.entry.Frozen
	case m.listFailure != nil && m.listFailure.Kind == Crashed:
		return pluginDown
	case m.outdated && m.listFailure == nil:
		return takingOver
	case m.outdated || (!p.idle(now) && now.Sub(m.listedAt) > staleAfter):
		return staleList
	}
	if missing := g.missingExports(); len(missing) > 0 {
		return &abi.Problem{
			Cause: "its plugin cannot scale it, having no " + strings.Join(missing, " or "),
			Fix:   "Nothing if the plugin is meant only to list. Otherwise implement them.",
		}
	}
	return nil
}

func (g *group) missingExports() []string {
	grow := abi.ExportCreate
	if g.sized() {
		grow = abi.ExportResize
	}
	return slices.DeleteFunc([]string{grow, abi.ExportDelete}, g.member.rev.Has)
}

// NodeGroups returns every group.
func (p *Provider) NodeGroups() []NodeGroup {
	p.mu.Lock()
	defer p.mu.Unlock()
	groups := make([]NodeGroup, 0, len(p.groups))
	for _, g := range p.listedGroups() {
		groups = append(groups, g.heard())
	}
	return groups
}

func (p *Provider) listedGroups() []*group {
	var groups []*group
	for _, m := range p.members {
		for _, g := range m.groups {
			if g.id != "" {
				groups = append(groups, g)
			}
		}
	}
	return groups
}

// TargetSize is the number of the group's instances that are not being deleted, placeholders included.
func (p *Provider) TargetSize(id string) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.groupToRead(id)
	if err != nil {
		return 0, err
	}
	return g.target, nil
}

// Instances lists the group's machines, each spelled as its Node is, and its placeholders.
func (p *Provider) Instances(id string) ([]Instance, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g, err := p.groupToRead(id)
	if err != nil {
		return nil, err
	}
	listed := make([]Instance, 0, len(g.instances)+len(g.placeholders))
	for _, in := range g.instances {
		switch {
		case in.shadowedBy != nil:
		case in.deleting():
			listed = append(listed, Instance{ID: in.spelling(), State: abi.Deleting})
		case p.showsFailure(in):
			listed = append(listed, Instance{ID: in.spelling(), State: abi.Creating, Error: in.failure})
		default:
			listed = append(listed, Instance{ID: in.spelling(), State: in.State})
		}
	}
	for _, ph := range g.placeholders {
		listed = append(listed, Instance{ID: g.placeholderID(ph), State: abi.Creating, Error: ph.failure})
	}
	return listed, nil
}

// UnknownGroupError is about a group ID that never existed.
type UnknownGroupError string

func (e UnknownGroupError) Error() string {
	return fmt.Sprintf("no group has the ID %.300q", string(e))
}

// groupToRead gives an empty group for one that was withdrawn, since CA may still hold its handle.
func (p *Provider) groupToRead(id string) (*group, error) {
	if g := p.groups[id]; g != nil {
		return g, nil
	}
	if _, ok := p.withdrawn[id]; ok {
		return &group{id: id}, nil
	}
	return nil, UnknownGroupError(id)
}
