package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/replacer"
)

// pods gives each of a cluster's Nodes one pod, until that is evicted.
type pods struct {
	api *cluster

	mu sync.Mutex
	// refusals fails the check of a Node, and stuck its evictions, by its name. The empty name fails every check.
	refusals, stuck map[string]error
	// evicted holds the drains under which the pod has been evicted.
	evicted map[guard.Drain]bool
	// emptied holds those under which it has been seen to be gone.
	emptied map[guard.Drain]bool
	// late holds, by Node, a pod that has come after the drain.
	late map[string]string
}

func newPods(api *cluster) *pods {
	return &pods{api: api, refusals: map[string]error{}, stuck: map[string]error{}, evicted: map[guard.Drain]bool{}, emptied: map[guard.Drain]bool{}}
}

func (p *pods) with(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// observed is a replacer.Cluster. observe hears of each call that reaches the API server.
type observed struct {
	*pods
	observe func(call string, move replacer.Move)
}

func (p observed) reach(ctx context.Context, call string, move replacer.Move) error {
	if p.api.isAway() || ctx.Err() != nil {
		return errAway
	}
	p.observe(call, move)
	return nil
}

func (p observed) Check(ctx context.Context, move replacer.Move) error {
	err := p.reach(ctx, "check", move)
	p.with(func() { err = errors.Join(err, p.refusals[move.Drain.Node], p.refusals[""]) })
	return err
}

func (p observed) Taint(ctx context.Context, drain guard.Drain) error {
	if err := p.reach(ctx, "taint", replacer.Move{Drain: drain}); err != nil {
		return err
	}
	err := errors.New("its Node is under another drain")
	p.api.edit(drain.Node, func(n *guard.Node) {
		if n.UID == drain.UID && (n.Taint == "" || n.Taint == drain.Taint) {
			n.Taint, err = drain.Taint, nil
		}
	})
	return err
}

func (p observed) Evict(ctx context.Context, move replacer.Move) (err error) {
	if err := p.reach(ctx, "evict", move); err != nil {
		return err
	}
	if object, _ := p.api.get(move.Drain.Node); object.Drain() != move.Drain {
		return replacer.ErrLifted
	}
	p.with(func() {
		if err = p.stuck[move.Drain.Node]; err == nil && !p.evicted[move.Drain] {
			p.evicted[move.Drain], err = true, fmt.Errorf("waiting for the pod of %s to end", move.Drain.Node)
		}
		p.emptied[move.Drain] = p.emptied[move.Drain] || err == nil
	})
	return err
}

func (p observed) Occupant(_ context.Context, node string) (pod string, _ error) {
	if p.api.isAway() {
		return "", errAway
	}
	p.with(func() { pod = p.late[node] })
	return pod, nil
}

func (p *pods) empty(drain guard.Drain) (empty bool) {
	p.with(func() { empty = p.emptied[drain] })
	return empty
}
