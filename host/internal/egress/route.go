package egress

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// route is a grant with what its requests need.
type route struct {
	Grant
	network   Network
	userAgent string
	guarded   *http.Transport
	transport http.RoundTripper
	allowance *allowance
	sessions  *sessions
	trace     func(x Exchange, began time.Time)
}

func (r *route) logsIn() bool {
	_, ok := r.Credential.(*Login)
	return ok
}

// attach returns the identity of the last of the grant's credentials.
func (r *route) attach(req *http.Request, body []byte) (hidden secrets, err error) {
	for _, credential := range r.credentials() {
		if hidden, err = credential.attach(req, body); err != nil {
			return secrets{}, err
		}
	}
	return hidden, nil
}

func (r *route) close() {
	r.guarded.CloseIdleConnections()
	if own, ok := r.transport.(*certificateTransport); ok {
		own.closeIdle()
	}
}

// match finds the first grant that covers a request, and the URL that it comes to.
func (c *Client) match(ctx context.Context, method string, target *url.URL) (*route, *url.URL, error) {
	if target.Scheme == grantScheme {
		return c.matchName(ctx, method, target)
	}
	for _, r := range c.routes {
		if slices.ContainsFunc(r.URLs(), func(base *url.URL) bool { return r.covers(method, target, base) }) {
			return r, target, nil
		}
	}
	// A cloud's links lead below a URL from its catalog. Other identities are looked up only when they are asked for by name.
	var failure error
	for _, r := range c.routes {
		login, ok := r.Credential.(*Login)
		if !ok || r.URL != nil || login.Service == nil {
			continue
		}
		base, err := login.endpoint(ctx)
		if err == nil && r.covers(method, target, base) {
			return r, target, nil
		}
		// A failed login must not pass for a missing grant.
		failure = cmp.Or(failure, err)
	}
	return nil, nil, cmp.Or(failure, uncovered(method, target))
}

func (c *Client) matchName(ctx context.Context, method string, target *url.URL) (*route, *url.URL, error) {
	for _, r := range c.routes {
		if !strings.EqualFold(r.Name, target.Host) {
			continue
		}
		base, err := r.base(ctx)
		if err != nil {
			return nil, nil, err
		}
		if resolved := rebase(target, &url.URL{}, base); r.covers(method, resolved, base) {
			return r, resolved, nil
		}
	}
	return nil, nil, uncovered(method, target)
}

// base is the URL that grant://NAME stands for now.
func (r *route) base(ctx context.Context) (*url.URL, error) {
	if r.URL != nil {
		return r.URLs()[r.allowance.preferred.Load()], nil
	}
	if finder, ok := r.Credential.(endpointer); ok {
		return finder.endpoint(ctx)
	}
	return nil, unauthorized(fmt.Errorf("the grant %s has neither its url nor its credential set", r.Name))
}

func uncovered(method string, target *url.URL) error {
	return denied("no grant covers %s %s://%s%s", method, target.Scheme, target.Host, target.EscapedPath())
}
