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
	sessions   map[string]*sessions             // by plugin
}

// Client returns a client that can use these grants and nothing else.
func (g *Gateway) Client(plugin string, grants []Grant, limits Limits) (*Client, error) {
	c := &Client{gateway: g, plugin: plugin, limits: limits}
	for i, grant := range grants {
		r, err := g.route(plugin, grant)
		if err != nil {
			return nil, fmt.Errorf("http[%d]: %w", i, err)
		}
		r.trace = c.trace
		c.routes = append(c.routes, r)
	}
	return c, nil
}

func (g *Gateway) route(plugin string, grant Grant) (*route, error) {
	guarded, err := g.Network.transport(grant)
	if err != nil {
		return nil, err
	}
	r := &route{
		Grant: grant, network: g.Network, userAgent: g.UserAgent + " " + plugin, guarded: guarded, transport: guarded, sessions: g.sessionsOf(plugin),
		// With the URLs in the key, what a revision on trial hears from another server cannot pause the running one.
		allowance: g.allowance(plugin, fmt.Sprint(grant.Name, " ", grant.URLs())),
	}
	if login, ok := grant.Credential.(*Login); ok {
		bound := *login
		bound.route, r.Credential = r, &bound
	}
	// Of a certificate and another credential, it is the certificate that has a transport of its own.
	if credentials := r.credentials(); len(credentials) > 0 {
		r.transport, err = credentials[0].transport(guarded)
	}
	return r, err
}

func (g *Gateway) sessionsOf(plugin string) *sessions {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sessions == nil {
		g.sessions = map[string]*sessions{}
	}
	if g.sessions[plugin] == nil {
		g.sessions[plugin] = &sessions{now: g.Now, byKey: map[sessionKey]*session{}}
	}
	return g.sessions[plugin]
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

// Forget drops the budgets and tokens of a plugin that is gone.
func (g *Gateway) Forget(plugin string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.allowances, plugin)
	delete(g.sessions, plugin)
}
