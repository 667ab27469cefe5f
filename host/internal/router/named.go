package router

// Named returns the Node that the API server has under this name, or nil.
func (r *Router) Named(name string) *Node { return r.viewed(name) }
