package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/sdk/abi"
)

const (
	largestLoginReply = 4 << 20
	longestLoginError = 400
)

// loginFailure is why a login gave no token.
type loginFailure struct {
	abi.Error
	// refused is set if the server has answered, and will answer the same again.
	refused bool
}

// errNoToken marks an error of a Method's own, which quotes nothing of the reply.
var errNoToken = errors.New("the reply has no usable token")

func logIn(ctx context.Context, r *route, account Account, pair keyPair) (accessToken, *loginFailure) {
	t := &loginTransport{ctx: ctx, route: r, account: account, pair: pair, hidden: slices.Concat(account.Hidden, account.Method.passwords())}
	// A redirect would take the password along.
	client := &http.Client{Transport: t, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	fresh, err := tryLogIn(ctx, account.Method, client)
	if err == nil && slices.ContainsFunc(fresh.values, func(value string) bool { return value == "" || !httpguts.ValidHeaderFieldValue(value) }) {
		err = errNoToken
	}
	if err == nil {
		return fresh, nil
	}
	failure := t.explain(err)
	// Masking comes first, or half a secret could be left.
	masked := t.secrets().mask([]byte(failure.Message), true)
	failure.Message = text.Line(strings.Join(strings.Fields(string(masked)), " "), longestLoginError)
	return accessToken{}, failure
}

// tryLogIn contains a library's panic over a malformed reply, which would otherwise end Motley for every cloud.
func tryLogIn(ctx context.Context, method Method, client *http.Client) (_ accessToken, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return method.logIn(ctx, client)
}

// loginTransport carries one login's requests, under the same guards as a plugin's. It notes what became of them,
// because the libraries' errors drop the cause, or quote a reply that may hold a token.
type loginTransport struct {
	ctx     context.Context // Not every library passes it on.
	route   *route
	account Account
	pair    keyPair

	hidden []string
	host   string
	err    error
	status int
	body   []byte
}

func (t *loginTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	// After any failure x/oauth2 tries another way to send the secret, whose refusal would hide an outage.
	if t.err != nil || isOutage(t.status) {
		return nil, errors.New("the login has failed")
	}
	t.host = req.URL.Host
	t.noteSecrets(req)
	began := t.route.sessions.now()
	res, err := t.send(req.Clone(t.ctx))
	t.err = err
	t.route.trace(t.exchange(req), began)
	return res, err
}

// exchange describes the request that has just ended.
func (t *loginTransport) exchange(req *http.Request) Exchange {
	hidden := t.secrets()
	path := string(hidden.mask([]byte(req.URL.Path), false))
	x := Exchange{Login: true, Method: req.Method, URL: &url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host, Path: path, RawPath: path}}
	if t.err != nil {
		x.Err = maskedError{t.err, hidden}
		return x
	}
	x.Reply.Status = t.status
	if t.status >= http.StatusBadRequest {
		x.Reply.Body = hidden.mask(t.body, true)
	}
	return x
}

// secrets includes each in lower case, which is how a tenant stands in a URL.
func (t *loginTransport) secrets() (all secrets) {
	for _, value := range t.hidden {
		all.parts = append(all.parts, value, strings.ToLower(value))
	}
	return all
}

func isOutage(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// noteSecrets finds those that a library has derived, and which are as good as the password.
func (t *loginTransport) noteSecrets(req *http.Request) {
	_, encoded, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	t.hidden = append(t.hidden, encoded)
	if req.Body == nil {
		return
	}
	body, _ := io.ReadAll(req.Body) // It is in memory.
	req.Body = io.NopCloser(bytes.NewReader(body))
	form, _ := url.ParseQuery(string(body)) // It need not be a form.
	t.hidden = append(t.hidden, form.Get("assertion"), form.Get("client_assertion"))
}

func (t *loginTransport) send(req *http.Request) (*http.Response, error) {
	transport, err := t.transportTo(req.URL)
	if err != nil {
		return nil, err
	}
	transport.DisableKeepAlives = true
	req.Header.Set("User-Agent", t.route.userAgent)
	res, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, largestLoginReply+1))
	if err != nil {
		return nil, err
	}
	if len(body) > largestLoginReply {
		return nil, denied("the reply is over the limit of %d MiB", largestLoginReply>>20)
	}
	t.status, t.body = res.StatusCode, body
	res.Body = io.NopCloser(bytes.NewReader(body))
	return res, nil
}

func (t *loginTransport) transportTo(u *url.URL) (*http.Transport, error) {
	// This identity is the metadata service's to give. The library alone chooses the address, and no secret goes there.
	if _, managed := t.account.Method.(AzureManagedIdentity); managed {
		return &http.Transport{DialContext: t.route.network.Dial}, nil
	}
	operator, err := t.account.Allow(&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath})
	if err != nil {
		return nil, denied("%v", err)
	}
	// The server name and the client certificate are meant for the grant's own servers.
	own := t.route.URL == nil || slices.ContainsFunc(t.route.URLs(), func(base *url.URL) bool { return sameServer(u, base) })
	settings := Grant{Operator: operator, CABundle: t.route.CABundle}
	if own {
		settings.ServerName = t.route.ServerName
	}
	transport, err := t.route.network.transport(settings)
	if err != nil || !own || t.route.Certificate == nil {
		return transport, err
	}
	return t.pair.presentOn(transport)
}

func (t *loginTransport) explain(err error) *loginFailure {
	failure := &loginFailure{}
	var typed *abi.Error
	var untrusted *tls.CertificateVerificationError
	switch {
	case t.host == "":
		failure.Error = abi.Error{Kind: abi.Unauthorized, Message: "the login cannot start: " + err.Error()}
		return failure
	case errors.As(t.err, &typed):
		failure.Error = *typed
	case errors.As(t.err, &untrusted):
		failure.Error = abi.Error{Kind: abi.Misconfigured, Message: t.err.Error(), Fix: "Check the login's URL, or give the grant a caBundle."}
	case refusesCertificate(t.err):
		failure.Error, failure.refused = *certificateRefused(t.err), true
	case t.err != nil && t.ctx.Err() != nil:
		failure.Error = abi.Error{Kind: abi.Transient, Message: fmt.Sprintf("no reply within %v", loginTimeout)}
	case t.err != nil:
		failure.Error = abi.Error{Kind: abi.Transient, Message: t.err.Error()}
	case isOutage(t.status):
		failure.Error = abi.Error{Kind: abi.Transient, Message: fmt.Sprintf("HTTP %d: %s", t.status, t.body)}
	case t.status >= http.StatusBadRequest:
		failure.Error, failure.refused = abi.Error{Kind: abi.Unauthorized, Message: fmt.Sprintf("HTTP %d: %s", t.status, t.body)}, true
	case t.status >= http.StatusMultipleChoices:
		failure.Error = abi.Error{Kind: abi.Misconfigured, Message: fmt.Sprintf("HTTP %d, and a login follows no redirect", t.status), Fix: "Check the login's URL, and then the credential."}
		failure.refused = true // Some servers answer a wrong password with their login page.
	default:
		// Some servers answer a wrong password with 200.
		if !errors.Is(err, errNoToken) {
			err = errNoToken
		}
		failure.Error, failure.refused = abi.Error{Kind: abi.Unauthorized, Message: fmt.Sprintf("HTTP %d, but %v", t.status, err)}, true
	}
	failure.Message = fmt.Sprintf("the login at %s failed: %s", t.host, failure.Message)
	return failure
}
