package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/motley/motley/host/internal/egress"
)

const (
	replyTimeout      = 15 * time.Second
	mostReferrerPages = 4
)

// Source is an image, and how Motley may get it.
type Source struct {
	Reference Reference
	// PlainHTTP is tried first if it is set.
	PlainHTTP  bool
	Credential auth.Credential
	CABundle   string
	// Every is the time between looks at a tag.
	Every time.Duration
	// Allow judges each request, also a redirect and one for a token, and reports whether its URL counts as the operator's.
	Allow func(u *url.URL, withCredential bool) (operator bool, err error)
}

// guard holds one pull's requests to the address rules.
type guard struct {
	source Source
	// transports is by whether the URL is the operator's.
	transports map[bool]*http.Transport
	sent       sent
}

func newGuard(network egress.Network, source Source) (*guard, error) {
	g := &guard{source: source, transports: map[bool]*http.Transport{}}
	g.sent.noteCredential(source.Credential)
	for _, operator := range []bool{false, true} {
		transport, err := network.Transport(operator, source.CABundle)
		if err != nil {
			return nil, err
		}
		transport.ResponseHeaderTimeout = replyTimeout
		g.transports[operator] = transport
	}
	return g, nil
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	// A refresh token travels in a POST's body.
	withCredential := req.Header.Get("Authorization") != "" || req.Method == http.MethodPost
	operator, err := g.source.Allow(&url.URL{Scheme: req.URL.Scheme, Host: req.URL.Host, Path: req.URL.Path}, withCredential)
	if err != nil {
		return nil, err
	}
	g.sent.noteRequest(req)
	return g.transports[operator].RoundTrip(req)
}

func (g *guard) close() {
	for _, transport := range g.transports {
		transport.CloseIdleConnections()
	}
}

// explain words an error for status.
func (g *guard) explain(err error) error {
	cause := g.sent.mask(err)
	switch {
	case errors.Is(err, ErrRefused):
		return refusal{errors.New(cause)}
	case deniesAccess(err):
		return fmt.Errorf("the registry refuses access, so check the name and the manifest's imagePull: %s", cause)
	case errors.Is(err, errdef.ErrNotFound):
		return fmt.Errorf("the registry does not have it: %s", cause)
	}
	return errors.New(cause)
}

func deniesAccess(err error) bool {
	return hasStatus(err, http.StatusUnauthorized) || hasStatus(err, http.StatusForbidden) || errors.Is(err, auth.ErrBasicCredentialNotFound)
}

func hasStatus(err error, status int) bool {
	reply, ok := errors.AsType[*errcode.ErrorResponse](err)
	return ok && reply.StatusCode == status
}

func newRepository(ref Reference, plainHTTP bool, transport http.RoundTripper, credential auth.CredentialFunc, userAgent string) *remote.Repository {
	client := &auth.Client{Client: &http.Client{Transport: transport}, Credential: credential, Cache: auth.NewCache()}
	client.SetUserAgent(userAgent)
	if _, guarded := transport.(*guard); guarded {
		client.BlockedRealmPrefixes = []netip.Prefix{} // The guard checks the very address that it dials, and knows --allow-url.
	}
	return &remote.Repository{
		Reference: ref.parsed, PlainHTTP: plainHTTP, Client: client,
		MaxMetadataBytes: largestManifest, ReferrerListMaxPages: mostReferrerPages,
	}
}

// firstCall repeats a call over TLS if a registry that may speak plain HTTP turns out not to.
func firstCall(ctx context.Context, repository *remote.Repository, call func(context.Context) error) error {
	err := call(ctx)
	if repository.PlainHTTP && hasStatus(err, http.StatusBadRequest) {
		repository.PlainHTTP = false
		return call(ctx)
	}
	return err
}
