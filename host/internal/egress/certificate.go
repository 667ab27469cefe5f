package egress

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/motley/motley/sdk/abi"
)

// ClientCertificate proves the identity in the TLS handshake. Both parts are PEM.
type ClientCertificate struct{ Certificate, Key Secret }

// keyPair is a ClientCertificate's values at one moment.
type keyPair struct{ certificate, key string }

func (c *ClientCertificate) read() (keyPair, error) {
	certificate, err := c.Certificate()
	if err != nil {
		return keyPair{}, unauthorized(err)
	}
	key, err := c.Key()
	if err != nil {
		return keyPair{}, unauthorized(err)
	}
	return keyPair{certificate, key}, nil
}

func (p keyPair) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(p.certificate+p.key)))
}

// presentOn returns a copy of base that presents the pair.
func (p keyPair) presentOn(base *http.Transport) (*http.Transport, error) {
	parsed, err := tls.X509KeyPair([]byte(p.certificate), []byte(p.key))
	if err != nil {
		return nil, unauthorized(fmt.Errorf("the client certificate: %w", err))
	}
	t := base.Clone()
	t.TLSClientConfig.Certificates = []tls.Certificate{parsed}
	return t, nil
}

// attach adds nothing. The identity has cookies dropped, and tells a refused certificate from the next.
func (c *ClientCertificate) attach(*http.Request, []byte) (secrets, error) {
	pair, err := c.read()
	return secrets{identity: pair.digest()}, err
}

func (c *ClientCertificate) transport(guarded *http.Transport) (http.RoundTripper, error) {
	return &certificateTransport{source: c, base: guarded}, nil
}

// Describe implements Credential.
func (*ClientCertificate) Describe() Description {
	return Description{Credential: "a client certificate"}
}

// refusesCertificate reports whether the server has ended the handshake over the client's certificate, or the lack of one.
// Package tls does not export the type of its alerts.
func refusesCertificate(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

func certificateRefused(err error) *abi.Error {
	return &abi.Error{
		Kind: abi.Unauthorized, Message: "the server wants a client certificate that it trusts: " + err.Error(),
		Fix: "Check the grant's clientCertificate: who signed it, and when it expires.",
	}
}

// certificateTransport opens new connections when the certificate changes, since an open one keeps the old identity.
type certificateTransport struct {
	source *ClientCertificate
	base   *http.Transport

	mu      sync.Mutex
	pair    keyPair
	current *http.Transport
}

func (t *certificateTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	current, err := t.refresh()
	if err != nil {
		return nil, err
	}
	return current.RoundTrip(req)
}

func (t *certificateTransport) refresh() (*http.Transport, error) {
	pair, err := t.source.read()
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil && pair == t.pair {
		return t.current, nil
	}
	next, err := pair.presentOn(t.base)
	if err != nil {
		return nil, err
	}
	if t.current != nil {
		t.current.CloseIdleConnections()
	}
	t.pair, t.current = pair, next
	return next, nil
}

func (t *certificateTransport) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil {
		t.current.CloseIdleConnections()
	}
}
