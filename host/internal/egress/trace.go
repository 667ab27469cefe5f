package egress

import (
	"net/url"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// Exchange is one request as the plugin wrote it, with its outcome as the plugin sees it.
// It holds no credential, but whatever the plugin and the cloud put into it.
type Exchange struct {
	// Login marks a request of the host's own. It comes without its headers and body, and has a reply's body only from a refusal.
	Login bool

	Method string
	// URL is where the request went, or the plugin's own URL if no grant covers it.
	URL     *url.URL
	Headers map[string]string
	Body    []byte
	Reply   abi.HTTPResponse
	Err     error
	Took    time.Duration
}

// Trace makes the client tell of each of the plugin's requests, with every redirect, retry and login. Call it before Do.
func (c *Client) Trace(to func(Exchange)) { c.tracer = to }

func (c *Client) trace(x Exchange, began time.Time) {
	if c.tracer != nil {
		x.Took = c.gateway.Now().Sub(began)
		c.tracer(x)
	}
}
