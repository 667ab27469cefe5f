package provider

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/sdk/abi"
)

var errAway = errors.New("connection refused")

// store holds a ledger in memory.
type store struct {
	mu               sync.Mutex
	data             []byte
	loadErr, saveErr error
	// saved, if set, runs after each write that worked, before the writer hears of that.
	saved func()
}

func (*store) String() string { return "memory" }
func (*store) Needs() string  { return "Mend the test's store." }

func (s *store) with(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *store) text() (text string) {
	s.with(func() { text = string(s.data) })
	return text
}

func (s *store) Load(context.Context) ([]byte, func([]byte) error, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	loaded := s.data
	return loaded, func(data []byte) (err error) {
		var saved func()
		s.with(func() {
			switch {
			case s.saveErr != nil:
				err = s.saveErr
			case !bytes.Equal(s.data, loaded):
				err = ledger.ErrConflict
			default:
				s.data, saved = data, s.saved
			}
		})
		if saved != nil {
			saved()
		}
		return err
	}, s.loadErr
}

// cluster is an API server's Nodes. Its watchers hear of changes only at sync, so their views can lag.
type cluster struct {
	mu      sync.Mutex
	objects map[string]guard.Node
	counter int
	away    bool
}

func newCluster() *cluster { return &cluster{objects: map[string]guard.Node{}} }

func (c *cluster) with(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *cluster) add(n abi.Node) {
	c.with(func() {
		c.counter++
		c.objects[n.Name] = guard.Node{
			Name: n.Name, ProviderID: n.ProviderID, UID: fmt.Sprint("uid-", c.counter),
			Created: time.Now().Truncate(time.Second), Ready: true, Ignored: guard.Ignored(n.Labels, n.Annotations),
		}
	})
}

func (c *cluster) remove(name string) { c.with(func() { delete(c.objects, name) }) }

func (c *cluster) edit(name string, change func(*guard.Node)) {
	c.with(func() {
		if object, ok := c.objects[name]; ok {
			change(&object)
			c.objects[name] = object
		}
	})
}

func (c *cluster) taint(name string) {
	c.edit(name, func(n *guard.Node) {
		c.counter++
		n.Taint = fmt.Sprint(guard.DeletionTaint, "=", c.counter)
	})
}

// untaint lifts CA's taint, and leaves Motley's.
func (c *cluster) untaint(name string) {
	c.edit(name, func(n *guard.Node) {
		if !n.Drain().Replacing() {
			n.Taint = ""
		}
	})
}

func (c *cluster) get(name string) (object guard.Node, ok bool) {
	c.with(func() { object, ok = c.objects[name] })
	return object, ok
}

func (c *cluster) tainted(name string) bool {
	object, _ := c.get(name)
	return object.Taint != ""
}

func (c *cluster) isAway() (away bool) {
	c.with(func() { away = c.away })
	return away
}

// sync brings a provider's view up to date.
func (c *cluster) sync(p *Provider) {
	if c.isAway() {
		p.NodesUnknown(errAway, false)
		return
	}
	var objects []guard.Node
	c.with(func() { objects = slices.Collect(maps.Values(c.objects)) })
	p.ReplaceNodes(objects)
}

func (c *cluster) Get(_ context.Context, name string) (*guard.Node, error) {
	if c.isAway() {
		return nil, errAway
	}
	if object, ok := c.get(name); ok {
		return &object, nil
	}
	return nil, nil
}

func (c *cluster) Template(ctx context.Context, name string) (*corev1.Node, error) {
	object, err := c.Get(ctx, name)
	if object == nil {
		return nil, err
	}
	template := backend.BlankNode()
	template.Labels["copy-of"] = name
	return template, nil
}

func (c *cluster) Lift(_ context.Context, drain guard.Drain) (lifted bool, _ error) {
	if c.isAway() {
		return false, errAway
	}
	c.edit(drain.Node, func(n *guard.Node) {
		lifted = n.Drain() == drain
		if lifted {
			n.Taint = ""
		}
	})
	return lifted, nil
}
