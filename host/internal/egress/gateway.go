package egress

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Gateway holds what the clients of one plugin share from revision to revision.
type Gateway struct {
	Network   Network
	Now       func() time.Time
	UserAgent string
	// Observe hears of every request: "2xx" to "5xx", "refused" by the host, or "error".
	Observe func(plugin, outcome string)

	mu         sync.Mutex
	allowances map[string]map[string]*allowance // by plugin and grant
}

// Client returns a client that can use these grants and nothing else.
func (g *Gateway) Client(plugin string, grants []Grant, limits Limits) (*Client, error) {
	c := &Client{gateway: g, plugin: plugin, limits: limits}
	for i, grant := range grants {
		r, err := g.route(plugin, grant)
		if err != nil {
			return nil, fmt.Errorf("http[%d]: %w", i, err)
		}
		c.routes = append(c.routes, r)
	}
	return c, nil
}

func (g *Gateway) route(plugin string, grant Grant) (*route, error) {
	guarded, err := g.Network.transport(grant)
	if err != nil {
		return nil, err
	}
	// With the URL in the key, what a revision on trial hears from another server cannot pause the running one.
	r := &route{Grant: grant, guarded: guarded, transport: guarded, allowance: g.allowance(plugin, fmt.Sprint(grant.Name, " ", grant.URL))}
	if grant.Credential != nil {
		r.transport, err = grant.Credential.transport(guarded)
	}
	return r, err
}

func (g *Gateway) allowance(plugin, grant string) *allowance {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.allowances == nil {
		g.allowances = map[string]map[string]*allowance{}
	}
	if g.allowances[plugin] == nil {
		g.allowances[plugin] = map[string]*allowance{}
	}
	if g.allowances[plugin][grant] == nil {
		g.allowances[plugin][grant] = &allowance{limiters: map[Budget]*rate.Limiter{}, refused: map[[sha256.Size]byte]bool{}}
	}
	return g.allowances[plugin][grant]
}

// Forget drops the budgets of a plugin that is gone.
func (g *Gateway) Forget(plugin string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.allowances, plugin)
}
