package provider

import (
	"maps"
	"slices"
	"time"

	"github.com/motley/motley/sdk/abi"
)

const (
	// reportKeptFor is how long status shows the machines of a withdrawn group.
	reportKeptFor = 24 * time.Hour
	maxWithdrawn  = 10_000
)

// withdrawal is a group ID that CA no longer hears.
type withdrawal struct {
	at     time.Time
	plugin string
	why    string
	kept   []string // the machines left behind
}

// assignID gives g the ID that its manifest asks for or, if that is taken, one with its plugin's name.
func (p *Provider) assignID(g *group) {
	for _, id := range []string{g.wantedID(), g.member.name + "/" + g.entry.Name} {
		if p.groups[id] == nil {
			g.id, p.groups[id] = id, g
			delete(p.withdrawn, id)
			return
		}
	}
}

func (p *Provider) assignIDs(m *member) {
	for _, g := range m.groups {
		p.assignID(g)
	}
}

func (p *Provider) releaseIDs(m *member) {
	for _, g := range m.groups {
		p.releaseID(g, withdrawal{at: p.clock.Now()})
	}
}

func (g *group) wantedID() string { return g.member.rev.GroupID(g.entry.Name) }

func (p *Provider) releaseID(g *group, w withdrawal) {
	if g.id == "" {
		return
	}
	if len(p.withdrawn) >= maxWithdrawn {
		maps.DeleteFunc(p.withdrawn, func(_ string, old withdrawal) bool { return w.at.Sub(old.at) > rememberFor })
	}
	delete(p.groups, g.id)
	p.withdrawn[g.id] = w
	g.id = ""
}

// withdrawGroups drops the groups that are leaving. One stays while it has placeholders,
// so that CA hears them fail; were it just to go, CA would take its scale-up for done.
func (p *Provider) withdrawGroups(now time.Time) {
	for _, m := range p.members {
		m.groups = slices.DeleteFunc(m.groups, func(g *group) bool {
			if g.leaving == "" {
				return false
			}
			for _, ph := range g.placeholders {
				ph.fail(&abi.Error{Kind: abi.Misconfigured, Message: g.leaving}, now)
			}
			// A create in flight may yet land, and its machine is then reported too.
			if len(g.placeholders) > 0 || g.running > 0 {
				return false
			}
			p.withdraw(g, now)
			return true
		})
	}
	p.members = slices.DeleteFunc(p.members, func(m *member) bool { return m.removed && len(m.groups) == 0 })
}

func (p *Provider) withdraw(g *group, now time.Time) {
	w := withdrawal{at: now, plugin: g.member.name, why: g.leaving}
	for _, in := range g.instances {
		delete(g.member.instances, in.ID)
		if in.deletion != nil {
			in.deletion.answer(&abi.Error{Kind: abi.Misconfigured, Message: g.leaving})
		}
		if _, fixed := g.member.fixed[in.ID]; (g.member.removed || !fixed) && in.State != abi.Deleting && (in.deletion == nil || !in.deletion.done) {
			w.kept = append(w.kept, in.ProviderID)
		}
	}
	p.releaseID(g, w)
}
