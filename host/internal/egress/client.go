package egress

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/sdk/abi"
)

const (
	grantScheme    = "grant"
	largestRequest = 4 << 20
	maxRedirects   = 5
)

// Headers that decide where a request goes or how it is framed. Accept-Encoding and Range would also let a reply slip past masking.
var hostHeaders = []string{"Host", "Connection", "Content-Length", "Transfer-Encoding", "Upgrade", "Te", "Accept-Encoding", "Range", "Proxy-Authorization", "X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// Limits bound one request.
type Limits struct {
	Timeout      time.Duration
	ResponseSize int
}

// Client sends one revision's requests.
type Client struct {
	gateway *Gateway
	plugin  string
	limits  Limits
	routes  []*route
	tracer  func(Exchange)
	// withheld is set for a client that only reads.
	withheld func(context.Context, Exchange)
}

// Close drops the client's idle connections.
func (c *Client) Close() {
	for _, r := range c.routes {
		r.close()
	}
}

// Do sends a request and reads its whole reply. Its error is an *abi.Error.
func (c *Client) Do(ctx context.Context, req abi.HTTPRequest, body []byte) (abi.HTTPResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, c.limits.Timeout)
	defer cancel()
	// The transport may still be sending after an early reply, when the guest has its buffer back.
	res, err := c.follow(ctx, req, bytes.Clone(body))
	if err == nil {
		c.gateway.Observe(c.plugin, strconv.Itoa(min(res.Status/100, 5))+"xx")
		return res, nil
	}
	outcome := "refused"
	var typed *abi.Error
	var untrusted *tls.CertificateVerificationError
	switch {
	case errors.As(err, &typed):
	case errors.As(err, &untrusted):
		outcome, typed = "error", &abi.Error{Kind: abi.Misconfigured, Message: err.Error(), Fix: "Check the grant's url, or give it a caBundle."}
	case refusesCertificate(err):
		outcome, typed = "error", certificateRefused(err)
	case ctx.Err() != nil:
		outcome, typed = "error", &abi.Error{Kind: abi.Transient, Message: fmt.Sprintf("no reply within %v", c.limits.Timeout)}
	default:
		outcome, typed = "error", &abi.Error{Kind: abi.Transient, Message: err.Error()}
	}
	c.gateway.Observe(c.plugin, outcome)
	return abi.HTTPResponse{}, typed
}

// follow checks each redirect as a request of its own, so each carries only its own grant's credential.
func (c *Client) follow(ctx context.Context, req abi.HTTPRequest, body []byte) (abi.HTTPResponse, error) {
	method := strings.ToUpper(cmp.Or(req.Method, http.MethodGet))
	target, err := url.Parse(req.URL)
	if err != nil {
		return abi.HTTPResponse{}, denied("bad URL: %v", errors.Unwrap(err))
	}
	if len(body) > largestRequest {
		return abi.HTTPResponse{}, denied("the request's body is over the limit of %d MiB", largestRequest>>20)
	}
	for range maxRedirects + 1 {
		began := c.gateway.Now()
		r, resolved, err := c.match(ctx, method, target)
		if err != nil {
			c.trace(Exchange{Method: method, URL: target, Headers: req.Headers, Body: body, Err: err}, began)
			return abi.HTTPResponse{}, err
		}
		if c.withheld != nil && !r.onlyReads(method, resolved, body) {
			c.withheld(ctx, Exchange{Method: method, URL: resolved, Headers: req.Headers, Body: body})
			return abi.HTTPResponse{}, errWithheld()
		}
		res, resolved, err := c.failOver(ctx, r, method, resolved, req.Headers, body)
		// Only 307 and 308 keep the method. To repeat a POST as a GET would pass off a read as the change.
		keepsMethod := res.Status == http.StatusTemporaryRedirect || res.Status == http.StatusPermanentRedirect
		if err != nil || res.Status/100 != 3 || res.Header["location"] == "" || (!keepsMethod && !reads(method)) {
			return res, err
		}
		if target, err = resolved.Parse(res.Header["location"]); err != nil || target.Scheme == grantScheme {
			return abi.HTTPResponse{}, denied("%s redirects to a bad URL", resolved.Host)
		}
	}
	return abi.HTTPResponse{}, denied("more than %d redirects", maxRedirects)
}

// send also returns the identity that it sent.
func (c *Client) send(ctx context.Context, r *route, method string, u *url.URL, headers map[string]string, body []byte) (res abi.HTTPResponse, identity string, err error) {
	defer func(began time.Time) {
		c.trace(Exchange{Method: method, URL: u, Headers: headers, Body: body, Reply: res, Err: err}, began)
	}(c.gateway.Now())
	req, err := c.newRequest(ctx, method, u, headers, body)
	if err != nil {
		return abi.HTTPResponse{}, "", err
	}
	hidden, err := r.attach(req, body)
	if err != nil {
		return abi.HTTPResponse{}, "", err
	}
	res, err = c.exchange(ctx, r, req, hidden)
	return res, hidden.identity, err
}

func (c *Client) exchange(ctx context.Context, r *route, req *http.Request, hidden secrets) (abi.HTTPResponse, error) {
	// A login stops at its own 401. The API's may only mean that a token has ended.
	latches := r.StopOnUnauthorized && hidden.identity != "" && !r.logsIn()
	if latches && r.allowance.wasRefused(hidden.identity) {
		return abi.HTTPResponse{}, unauthorized(fmt.Errorf("%s refused the login, which is not tried again until the credentials change", req.URL.Host))
	}
	if err := r.allowance.take(r.Budget, c.gateway.Now()); err != nil {
		return abi.HTTPResponse{}, err
	}

	res, err := r.transport.RoundTrip(req)
	if err != nil {
		if typed := (*abi.Error)(nil); errors.As(err, &typed) {
			return abi.HTTPResponse{}, typed
		}
		return abi.HTTPResponse{}, maskedError{err, hidden}
	}
	defer res.Body.Close()
	r.allowance.heed(res, r.Budget, c.gateway.Now())
	if latches && res.StatusCode == http.StatusUnauthorized {
		r.allowance.refuse(hidden.identity)
	}
	return c.read(ctx, res, hidden)
}

func (c *Client) newRequest(ctx context.Context, method string, u *url.URL, headers map[string]string, body []byte) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return nil, denied("bad request: %v", err)
	}
	req.Header.Set("User-Agent", c.gateway.UserAgent+" "+c.plugin)
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, denied("the header %.80q has a character that HTTP does not allow", name)
		}
		req.Header.Set(name, value)
	}
	for _, name := range hostHeaders {
		req.Header.Del(name)
	}
	return req, nil
}

func (c *Client) read(ctx context.Context, res *http.Response, hidden secrets) (abi.HTTPResponse, error) {
	limit := c.limits.ResponseSize
	body, err := io.ReadAll(io.LimitReader(memory.Reader(ctx, res.Body), int64(limit)+1))
	if err != nil {
		return abi.HTTPResponse{}, maskedError{err, hidden}
	}
	if len(body) > limit {
		return abi.HTTPResponse{}, &abi.Error{
			Kind: abi.Failed, Message: fmt.Sprintf("the reply is over the limit of %d MiB", limit>>20),
			Fix: "Raise limits.responseMiB in the plugin's manifest.",
		}
	}
	failed := res.StatusCode >= http.StatusBadRequest
	reply := abi.HTTPResponse{Status: res.StatusCode, Header: map[string]string{}, Body: hidden.mask(body, failed)}
	// A session cookie is as good as the credential that earned it.
	if hidden.identity != "" {
		res.Header.Del("Set-Cookie")
	}
	// Some APIs give the cause of an error nowhere but in the status line.
	res.Header.Del(abi.StatusTextHeader)
	if _, text, _ := strings.Cut(res.Status, " "); text != "" && !strings.EqualFold(text, http.StatusText(res.StatusCode)) {
		res.Header.Set(abi.StatusTextHeader, text)
	}
	for name, values := range res.Header {
		reply.Header[strings.ToLower(name)] = string(hidden.mask([]byte(strings.Join(values, ",")), failed))
	}
	return reply, nil
}
