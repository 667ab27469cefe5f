package egress

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/motley/motley/sdk/abi"
)

// failOver sends a request to first, and then to the grant's other URLs for as long as that is safe.
// It returns the URL that it tried last.
func (c *Client) failOver(ctx context.Context, r *route, method string, first *url.URL, headers map[string]string, body []byte) (abi.HTTPResponse, *url.URL, error) {
	bases := r.URLs()
	start := slices.IndexFunc(bases, func(base *url.URL) bool { return r.covers(method, first, base) })
	if len(bases) < 2 {
		res, err := c.sendLoggedIn(ctx, r, method, first, headers, body)
		return res, first, err
	}
	for tried := 0; ; tried++ {
		at := (start + tried) % len(bases)
		target := rebase(first, bases[start], bases[at])
		// Without a connection nothing was sent. With one, a failure does not say whether the request arrived.
		var connected atomic.Bool
		traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
		res, err := c.sendLoggedIn(traced, r, method, target, headers, body)
		if !serverIsDown(res, err) || errors.Is(ctx.Err(), context.Canceled) {
			return res, target, err
		}
		r.allowance.preferred.CompareAndSwap(int32(at), int32((at+1)%len(bases)))
		if tried == len(bases)-1 || ctx.Err() != nil || (connected.Load() && !reads(method)) {
			return res, target, err
		}
	}
}

func reads(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// serverIsDown leaves out the host's own refusals, which any other URL would meet too.
func serverIsDown(res abi.HTTPResponse, err error) bool {
	if refusal := (*abi.Error)(nil); err != nil {
		return !errors.As(err, &refusal)
	}
	return res.Status == http.StatusBadGateway || res.Status == http.StatusServiceUnavailable || res.Status == http.StatusGatewayTimeout
}

// rebase moves u from below one prefix to below another.
func rebase(u, from, to *url.URL) *url.URL {
	return &url.URL{
		Scheme: to.Scheme, Host: to.Host, RawQuery: u.RawQuery,
		Path: to.Path + u.Path[len(from.Path):], RawPath: to.EscapedPath() + u.EscapedPath()[len(from.EscapedPath()):],
	}
}

// sendLoggedIn repeats a request once with a new token after a 401, which says that the server did not act on it.
func (c *Client) sendLoggedIn(ctx context.Context, r *route, method string, u *url.URL, headers map[string]string, body []byte) (abi.HTTPResponse, error) {
	res, identity, err := c.send(ctx, r, method, u, headers, body)
	if !r.logsIn() || res.Status != http.StatusUnauthorized || !r.sessions.discard(identity) {
		return res, err
	}
	res, identity, err = c.send(ctx, r, method, u, headers, body)
	if res.Status == http.StatusUnauthorized {
		r.sessions.keep(identity)
	}
	return res, err
}
