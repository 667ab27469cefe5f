package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/sdk/abi"
)

const (
	connectTimeout = 5 * time.Second
	idleConns      = 16
)

// Network is how a Gateway resolves names and connects.
type Network struct {
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// SystemNetwork is the real one.
func SystemNetwork() Network {
	return Network{Resolve: net.DefaultResolver.LookupNetIP, Dial: (&net.Dialer{Timeout: connectTimeout}).DialContext}
}

// Metadata services that are not link-local, and "this network", which Linux takes for the local host.
var neverReachable = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.100.100.200/32"), // Alibaba
	netip.MustParsePrefix("168.63.129.16/32"),   // Azure
	netip.MustParsePrefix("fd00:ec2::/32"),      // AWS
	netip.MustParsePrefix("fd20:ce::254/128"),   // Google
}

// nat64 addresses end in the IPv4 address that they lead to.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func checkAddress(addr netip.Addr, loopbackGranted bool) error {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	switch {
	case addr.IsLoopback() && loopbackGranted:
		return nil
	case addr.IsLoopback():
		return denied("%s is loopback, which only the operator can grant", addr)
	case !addr.IsGlobalUnicast() || slices.ContainsFunc(neverReachable, func(p netip.Prefix) bool { return p.Contains(addr) }):
		return denied("%s is a link-local, metadata or special address, which is never reachable", addr)
	}
	return nil
}

func denied(format string, args ...any) *abi.Error {
	return &abi.Error{Kind: abi.Misconfigured, Message: fmt.Sprintf(format, args...), Fix: "See the http grants in the plugin's manifest."}
}

// IsLoopback reports whether u names this host outright.
func IsLoopback(u *url.URL) bool { return loopbackName(u.Hostname()) }

func loopbackName(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && addr.Unmap().IsLoopback())
}

// guardedDial connects to the very address that it checked, so a name cannot resolve differently in between.
func (n Network) guardedDial(operator bool) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return nil, err
		}
		addrs, err := n.Resolve(ctx, "ip", host)
		if err != nil {
			return nil, err
		}
		for _, addr := range addrs {
			if err := checkAddress(addr, operator && loopbackName(host)); err != nil {
				return nil, err
			}
		}
		err = errors.New(host + " has no address")
		for _, addr := range addrs {
			var conn net.Conn
			if conn, err = n.Dial(ctx, network, net.JoinHostPort(addr.Unmap().String(), port)); err == nil {
				return conn, nil
			}
		}
		return nil, err
	}
}

func (n Network) transport(g Grant) (*http.Transport, error) {
	t := &http.Transport{
		DialContext:            n.guardedDial(g.Operator),
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12, ServerName: g.ServerName},
		TLSHandshakeTimeout:    2 * connectTimeout,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost:    idleConns,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
	// Behind a proxy a name's address cannot be checked, so only the operator's URLs go that way.
	if g.Operator {
		t.Proxy = func(req *http.Request) (*url.URL, error) {
			if literal, err := netip.ParseAddr(req.URL.Hostname()); err == nil {
				if err := checkAddress(literal, true); err != nil {
					return nil, err
				}
			}
			return http.ProxyFromEnvironment(req)
		}
	}
	if g.CABundle != "" {
		t.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !t.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(g.CABundle)) {
			return nil, errors.New("caBundle holds no PEM certificate")
		}
	}
	return t, nil
}
