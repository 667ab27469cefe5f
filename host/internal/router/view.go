package router

import (
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/guard"
)

// view is how far the API server's word on the Nodes can be relied on.
type view struct {
	wanted, forbidden bool
	// current is set while every change reaches the router, and listed once the first list has.
	current, listed bool
	failure         error
}

// Watched reports whether Motley has an API server to read Nodes from. It has none if RBAC forbids that.
func (r *Router) Watched() bool { return r.view.wanted && !r.view.forbidden }

// ViewCurrent reports whether every change to a Node reaches the router.
func (r *Router) ViewCurrent() bool { return r.view.current }

// ViewPending reports whether the first list of Nodes is still to come or to fail.
func (r *Router) ViewPending() bool { return r.view.wanted && !r.view.listed && r.view.failure == nil }

// ViewFailure says why the view is not current, if it should be.
func (r *Router) ViewFailure() error { return r.view.failure }

// LoseView notes that changes no longer arrive. What was last seen stays, unless RBAC has taken the view away for good.
func (r *Router) LoseView(cause error, forbidden bool) {
	r.view.current, r.view.failure, r.view.forbidden = false, cause, forbidden
	if !forbidden {
		return
	}
	for _, n := range r.nodes {
		n.Object = nil
		if !n.Asked {
			r.forget(n)
		}
	}
}

// ReplaceView takes in a whole list of Nodes.
func (r *Router) ReplaceView(objects []guard.Node) {
	present := make(map[string]bool, len(objects))
	for _, object := range objects {
		present[object.Name] = true
	}
	for _, n := range r.nodes {
		if n.Object != nil && !present[n.Name] {
			r.forgetDeleted(n)
		}
	}
	for _, object := range objects {
		r.UpdateView(object)
	}
	r.view = view{wanted: true, current: true, listed: true}
}

// UpdateView takes in a Node that came or changed.
func (r *Router) UpdateView(object guard.Node) {
	before := r.Named(object.Name)
	if before != nil && *before.Object == object {
		return
	}
	n := r.nodes[nodeKey{object.Name, object.ProviderID}]
	if n == nil {
		n = r.add(object.Name, object.ProviderID)
	}
	switch {
	case before != nil && before.Object.UID != object.UID:
		n.Born, n.outlived = r.run.Now(), false
	case !r.view.listed:
		// Later ones go by Motley's own clock, which orders are timed by too. The API server's has whole seconds.
		if created := object.Created.Add(time.Second); created.Before(n.Born) {
			n.Born = created
		}
	}
	if before != nil && before != n && r.knows(before) {
		r.forget(before)
	}
	n.Object = &object
	r.reroute(n)
}

// RemoveFromView takes in a Node's deletion.
func (r *Router) RemoveFromView(name string) {
	if n := r.Named(name); n != nil {
		r.forgetDeleted(n)
	}
}

// Named returns the Node that the API server has under this name, or nil.
func (r *Router) Named(name string) *Node {
	nodes := r.byName[strings.ToLower(name)]
	if i := slices.IndexFunc(nodes, func(n *Node) bool { return n.Object != nil }); i >= 0 {
		return nodes[i]
	}
	return nil
}

// Drains returns the drains that Nodes are under.
func (r *Router) Drains() (drains []guard.Drain) {
	for _, n := range r.nodes {
		if n.Object != nil && n.Object.Taint != "" {
			drains = append(drains, n.Object.Drain())
		}
	}
	return drains
}

// UnderDrain returns the Node if the view still has it under this drain, or nil.
func (r *Router) UnderDrain(drain guard.Drain) *Node {
	if n := r.Named(drain.Node); n != nil && n.Object.Drain() == drain {
		return n
	}
	return nil
}
