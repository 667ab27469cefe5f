package provider

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/sdk/abi"
)

// cloud is a cloud and its plugin in one, for tests of the provider alone. It keeps the SDK's contract.
type cloud struct {
	scheme string

	mu       sync.Mutex
	groups   []*abi.Group // without instances
	machines []*machine
	nextID   int
	calls    map[string]int
	// ordered counts machines made and places added; deleted lists the machines deleted.
	ordered int
	names   []string
	deleted []string
	closed  int

	// around, if set, runs each call but claim: it decides whether and when effect happens, and may fail the call.
	around func(ctx context.Context, export string, effect func() error) error
	claim  func(abi.Node) (abi.Claim, error)
	// twoSteps makes new machines need a finish.
	twoSteps bool
	// listingCost is the number of requests that a listing reports.
	listingCost int
}

type machine struct {
	abi.Instance
	group string
}

func newCloud(scheme string, groups ...*abi.Group) *cloud {
	return &cloud{scheme: scheme, groups: groups, calls: map[string]int{}}
}

func pool(name string, minSize, maxSize int) *abi.Group {
	return &abi.Group{Name: name, MinSize: minSize, MaxSize: maxSize, Template: &abi.Template{Capacity: map[string]string{"cpu": "2", "memory": "4Gi"}}}
}

func sizedPool(name string, maxSize int) *abi.Group {
	g := pool(name, 0, maxSize)
	g.Size = new(int)
	return g
}

func (c *cloud) revision() backend.Revision {
	return backend.Revision{
		Plugin: c, Name: c.scheme, Fingerprint: "first", Family: c.scheme, Order: 100, Prefixes: []string{c.scheme + "://"}, ListEvery: time.Minute, PriceFactor: 1,
		Exports: []string{abi.ExportGroups, abi.ExportCreate, abi.ExportFinish, abi.ExportResize, abi.ExportDelete},
	}
}

func (c *cloud) with(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *cloud) group(name string) *abi.Group {
	return c.groups[slices.IndexFunc(c.groups, func(g *abi.Group) bool { return g.Name == name })]
}

func (c *cloud) in(group string) []*machine {
	return slices.DeleteFunc(slices.Clone(c.machines), func(m *machine) bool { return m.group != group })
}

func (c *cloud) make(group, name string) *machine {
	c.nextID++
	m := &machine{abi.Instance{ID: fmt.Sprintf("%s://%d", c.scheme, c.nextID), Name: name, State: abi.Running}, group}
	if name == "" {
		m.Name = fmt.Sprintf("%s-%s-%d", c.scheme, group, c.nextID)
	}
	c.machines = append(c.machines, m)
	return m
}

// add makes a running machine behind the provider's back.
func (c *cloud) add(group string) (m *machine) {
	c.with(func() {
		m = c.make(group, "")
		if g := c.group(group); g.Size != nil {
			*g.Size = max(*g.Size, len(c.in(group)))
		}
	})
	return m
}

func (c *cloud) drop(id string) {
	c.machines = slices.DeleteFunc(c.machines, func(m *machine) bool { return m.ID == id })
}

func (c *cloud) find(id string) *machine {
	if i := slices.IndexFunc(c.machines, func(m *machine) bool { return m.ID == id }); i >= 0 {
		return c.machines[i]
	}
	return nil
}

func (c *cloud) count(export string) (n int) {
	c.with(func() { n = c.calls[export] })
	return n
}

func (m *machine) node() abi.Node { return abi.Node{Name: m.Name, ProviderID: m.ID} }

func (c *cloud) call(ctx context.Context, export string, effect func() error) error {
	var around func(context.Context, string, func() error) error
	c.with(func() { c.calls[export]++; around = c.around })
	locked := func() (err error) {
		c.with(func() { err = effect() })
		return err
	}
	if around == nil {
		return locked()
	}
	return around(ctx, export, locked)
}

// failing makes an export fail, until the result is called.
func (c *cloud) failing(export string, kind abi.Kind) (mend func()) {
	return c.intercept(export, func(func() error) error { return &abi.Error{Kind: kind, Message: "the cloud says " + string(kind)} })
}

// holding lets calls of an export take effect, and holds their replies until the result is called.
func (c *cloud) holding(export string) (release func()) {
	released := make(chan struct{})
	mend := c.intercept(export, func(effect func() error) error {
		err := effect()
		<-released
		return err
	})
	return func() {
		mend()
		close(released)
	}
}

func (c *cloud) intercept(export string, instead func(effect func() error) error) (mend func()) {
	c.with(func() {
		c.around = func(_ context.Context, called string, effect func() error) error {
			if called == export {
				return instead(effect)
			}
			return effect()
		}
	})
	return func() { c.with(func() { c.around = nil }) }
}

func (c *cloud) Claim(_ context.Context, n abi.Node) (abi.Claim, error) {
	var claim func(abi.Node) (abi.Claim, error)
	c.with(func() { c.calls[abi.ExportClaim]++; claim = c.claim })
	if claim != nil {
		return claim(n)
	}
	return abi.Claim{Claimed: strings.HasPrefix(n.ProviderID, c.scheme+"://")}, nil
}

func (c *cloud) Groups(ctx context.Context) (listing backend.Listing, err error) {
	listing.Requests = c.listingCost
	err = c.call(ctx, abi.ExportGroups, func() error {
		for _, g := range c.groups {
			listed := *g
			if g.Size != nil {
				listed.Size = new(*g.Size)
			}
			for _, m := range c.in(g.Name) {
				listed.Instances = append(listed.Instances, m.Instance)
			}
			listing.Groups = append(listing.Groups, listed)
		}
		return nil
	})
	return listing, err
}

func (c *cloud) Create(ctx context.Context, req abi.CreateRequest) (made abi.Instance, err error) {
	err = c.call(ctx, abi.ExportCreate, func() error {
		if i := slices.IndexFunc(c.machines, func(m *machine) bool { return m.Name == req.Name }); i >= 0 {
			made = c.machines[i].Instance
			return nil
		}
		// A retry may make a name again whose first machine has died unseen. That is still one machine.
		if !slices.Contains(c.names, req.Name) {
			c.ordered, c.names = c.ordered+1, append(c.names, req.Name)
		}
		m := c.make(req.Group, req.Name)
		m.State, m.Unfinished = abi.Creating, c.twoSteps
		made = m.Instance
		return nil
	})
	return made, err
}

func (c *cloud) Finish(ctx context.Context, ref abi.InstanceRef) (state abi.Instance, err error) {
	err = c.call(ctx, abi.ExportFinish, func() error {
		m := c.find(ref.ID)
		if m == nil {
			return &abi.Error{Kind: abi.SoldOut, Message: "it could not be placed"}
		}
		m.Unfinished = false
		state = m.Instance
		return nil
	})
	return state, err
}

func (c *cloud) Resize(ctx context.Context, req abi.ResizeRequest) (size int, err error) {
	err = c.call(ctx, abi.ExportResize, func() error {
		g := c.group(req.Group)
		if *g.Size == req.From {
			if req.To < req.From && req.To < len(c.in(req.Group)) {
				return &abi.Error{Kind: abi.Failed, Message: "that would cost a machine"}
			}
			c.ordered += max(req.To-req.From, 0)
			*g.Size = req.To
		}
		size = *g.Size
		return nil
	})
	return size, err
}

func (c *cloud) Delete(ctx context.Context, ref abi.InstanceRef) error {
	return c.call(ctx, abi.ExportDelete, func() error {
		m := c.find(ref.ID)
		if m == nil {
			return &abi.Error{Kind: abi.NotFound, Message: "it is gone"}
		}
		c.drop(ref.ID)
		c.deleted = append(c.deleted, ref.ID)
		for _, g := range c.groups {
			if g.Name == m.group && g.Size != nil {
				*g.Size--
			}
		}
		return nil
	})
}

func (c *cloud) Close() { c.with(func() { c.closed++ }) }
