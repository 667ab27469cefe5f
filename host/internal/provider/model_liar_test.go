package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/sdk/abi"
)

// lie is how a plugin's listing of one group departs from the cloud.
type lie string

const (
	honest lie = ""
	// omitSome leaves out every other machine, and omitNew those made from now on, as if create forgot a label.
	omitSome lie = "omit some"
	omitAll  lie = "omit all"
	omitNew  lie = "omit new"
	// addStrangers lists another cluster's machines too.
	addStrangers lie = "add strangers"
	// respell gives every machine another ID and name, under which it can be deleted too.
	respell lie = "respell"
	// lag repeats an old listing.
	lag lie = "lag"
)

const respelled = "-respelled"

// liar is a cloud whose plugin lies about one group at a time. The model's mutex guards it.
type liar struct {
	*cloud
	model       *model
	slowDeletes bool

	lie    lie
	about  string
	before []abi.Instance // the group's when the lie began
}

// plugin is a liar as one replica has loaded it.
type plugin struct {
	*liar
	replica *replica
}

func (c *liar) changeLie(g *abi.Group) {
	m := c.model
	m.mu.Lock()
	defer m.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lie != honest {
		c.lie = honest
		m.tellLocked("%s is honest again", c.scheme)
		return
	}
	c.lie, _ = pick(m, []lie{omitSome, omitAll, omitNew, omitNew, addStrangers, addStrangers, respell, respell, lag})
	c.about, c.before = g.Name, nil
	for _, machine := range c.in(g.Name) {
		c.before = append(c.before, machine.Instance)
	}
	if c.lie == addStrangers && len(c.in("elsewhere")) == 0 {
		// In a group that the cloud runs, a few could not be told from a surge.
		count := 30
		if g.Size == nil {
			count = 1 + m.random.IntN(8)
		}
		for range count {
			m.truthOf(c.make("elsewhere", "").Name).stranger = true
		}
	}
	m.tellLocked("%s lies about %s: %s", c.scheme, g.Name, c.lie)
}

// distort returns what the plugin lists in place of a group's machines.
func (c *liar) distort(group string, machines []abi.Instance) []abi.Instance {
	if group != c.about {
		return machines
	}
	isNew := func(in abi.Instance) bool {
		return !slices.ContainsFunc(c.before, func(old abi.Instance) bool { return old.ID == in.ID })
	}
	switch c.lie {
	case omitSome:
		return slices.DeleteFunc(machines, func(in abi.Instance) bool { return in.ID[len(in.ID)-1]%2 == 0 })
	case omitAll:
		return nil
	case omitNew:
		return slices.DeleteFunc(machines, isNew)
	case lag:
		return slices.Clone(c.before)
	case addStrangers:
		c.with(func() {
			for _, stranger := range c.in("elsewhere") {
				machines = append(machines, stranger.Instance)
			}
		})
	case respell:
		for i := range machines {
			machines[i].ID += respelled
			machines[i].Name += respelled
		}
	}
	return machines
}

func (p plugin) Claim(_ context.Context, n abi.Node) (abi.Claim, error) {
	if n.Labels["poison"] != "" {
		return abi.Claim{}, errTrap
	}
	return abi.Claim{Claimed: true}, nil
}

func (p plugin) Groups(ctx context.Context) (backend.Listing, error) {
	listing, err := p.cloud.Groups(ctx)
	p.model.with(func() {
		for i := range listing.Groups {
			g := &listing.Groups[i]
			existing := g.Instances
			g.Instances = p.distort(g.Name, slices.Clone(existing))
			for _, in := range existing {
				p.model.truthOf(in.Name).listed(slices.ContainsFunc(g.Instances, func(shown abi.Instance) bool { return shown.ID == in.ID }))
			}
		}
	})
	return listing, err
}

func (t *truth) listed(visible bool) {
	switch {
	case !visible:
		t.visibleSince, t.everHidden = time.Time{}, true
	case t.visibleSince.IsZero():
		t.visibleSince = time.Now()
	}
}

func (p plugin) Create(ctx context.Context, req abi.CreateRequest) (abi.Instance, error) {
	m := p.model
	m.with(func() {
		m.tellLocked("create %s", req.Name)
		m.checkCreateLocked(p, req)
		m.checkPausesLocked(p.replica, req.Group, guard.Up, "a create")
		m.checkCostLocked(p.replica, req.Group, req.Name, 0)
		p.replica.creating[req.Name] = req.Group
		if t := m.truthOf(req.Name); t.orderedAt.IsZero() {
			t.orderedAt = time.Now()
		}
	})
	defer m.with(func() { delete(p.replica.creating, req.Name) })
	made, err := p.cloud.Create(ctx, req)
	m.with(func() { m.answered[req.Name] = m.answered[req.Name] || err == nil })
	return made, err
}

func (p plugin) Resize(ctx context.Context, req abi.ResizeRequest) (int, error) {
	m := p.model
	m.with(func() {
		m.tellLocked("resize %s from %d to %d", req.Group, req.From, req.To)
		if most := p.replica.maximums[req.Group]; req.To > req.From && req.To > most {
			m.breachLocked(ruleMaximum, "%s is resized to %d, past %d", req.Group, req.To, most)
		}
		if req.To > req.From {
			m.checkPausesLocked(p.replica, req.Group, guard.Up, "a raise")
			m.checkCostLocked(p.replica, req.Group, "", req.To)
		} else {
			m.checkPausesLocked(p.replica, req.Group, guard.Down, "a lowering")
		}
	})
	return p.cloud.Resize(ctx, req)
}

func (p plugin) Finish(ctx context.Context, ref abi.InstanceRef) (abi.Instance, error) {
	ref.ID = strings.TrimSuffix(ref.ID, respelled)
	return p.cloud.Finish(ctx, ref)
}

func (p plugin) Delete(ctx context.Context, ref abi.InstanceRef) error {
	m := p.model
	ref.ID = strings.TrimSuffix(ref.ID, respelled)
	var t *truth
	var stopped, protected bool
	m.with(func() {
		m.tellLocked("the plugin is asked to delete %s", ref.ID)
		p.with(func() {
			if machine := p.find(ref.ID); machine != nil {
				t = m.truthOf(machine.Name)
				stopped, protected = t.stopped, m.protecting && !t.stopped && len(t.ordered) > 0
				m.checkDeleteLocked(p.replica, ref.ID, t)
				if !stopped {
					m.checkPausesLocked(p.replica, ref.Group, guard.Down, "the deletion of "+ref.ID)
				}
			}
		})
	})
	if protected {
		return &abi.Error{Kind: abi.Failed, Message: "it is protected"}
	}
	if t == nil || stopped || !p.slowDeletes {
		return p.cloud.Delete(ctx, ref)
	}
	err := m.gated(ctx, abi.ExportDelete, func() error {
		m.with(func() { t.stopped = true })
		p.with(func() {
			if machine := p.find(ref.ID); machine != nil {
				machine.State = abi.Deleting
			}
		})
		return &abi.Error{Kind: abi.InProgress, Message: fmt.Sprint(ref.ID, " is stopping")}
	})
	m.with(func() {
		t.refused = t.refused || !slices.Contains([]abi.Kind{abi.InProgress, abi.Transient}, abi.ErrorFrom(err).Kind)
	})
	return err
}

func (plugin) Close() {}
