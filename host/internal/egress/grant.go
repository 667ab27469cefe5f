// Package egress makes plugins' HTTP requests: only those that a grant covers,
// within its budget, and with a credential that the plugin never sees.
package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Grant lets a plugin send some requests.
type Grant struct {
	Name string
	// URL is nil where the Credential knows the endpoint, or where neither is set.
	URL *url.URL
	// Fallbacks lead to the same API as URL.
	Fallbacks []*url.URL
	Paths     []string
	Methods   []string
	// Credential and Certificate may be nil.
	Credential  Credential
	Certificate *ClientCertificate
	CABundle    string
	// ServerName, if set, is the name that the server's certificate must have.
	ServerName string
	Budget     Budget
	// StopOnUnauthorized holds a credential back once the server has refused it.
	StopOnUnauthorized bool
	// Operator is set for a URL that the operator wrote or allowed.
	// Only such a grant reaches loopback or goes through the environment's proxy.
	Operator bool
}

// URLs returns URL, if there is one, and the fallbacks.
func (g *Grant) URLs() []*url.URL {
	if g.URL == nil {
		return nil
	}
	return append([]*url.URL{g.URL}, g.Fallbacks...)
}

func (g *Grant) credentials() (all []Credential) {
	if g.Certificate != nil {
		all = append(all, g.Certificate)
	}
	if g.Credential != nil {
		all = append(all, g.Credential)
	}
	return all
}

// Describe says where the grant leads and with what. It looks nothing up.
func (g *Grant) Describe() Description {
	var destinations, credentials []string
	for _, u := range g.URLs() {
		destinations = append(destinations, u.String())
	}
	for _, credential := range g.credentials() {
		described := credential.Describe()
		credentials = append(credentials, described.Credential)
		if g.URL == nil && described.Destination != "" {
			destinations = append(destinations, described.Destination)
		}
	}
	return Description{Destination: cmp.Or(strings.Join(destinations, " or "), "no URL"), Credential: cmp.Or(strings.Join(credentials, " and "), "no credential")}
}

// Budget limits a grant's requests. Zero fields limit nothing.
type Budget struct {
	PerHour        int `json:"perHour"`
	Burst          int `json:"burst"`
	ReservePercent int `json:"reservePercent"`
}

// ParsePrefix reads a URL below which others may lie.
func ParsePrefix(raw string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	valid := err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Hostname() != ""
	switch {
	// A password does not parse as one if the scheme is missing, or if it has a slash.
	case (!valid && strings.Contains(raw, "@")) || (valid && u.User != nil):
		return nil, errors.New("a URL cannot hold a user name or password")
	case err != nil && strings.Contains(raw, "://"):
		return nil, errors.Unwrap(err) // That leaves out the URL, whose query may hold a token.
	case !valid:
		beforeQuery, _, _ := strings.Cut(raw, "?")
		return nil, fmt.Errorf("%.200q does not start with https://HOST or http://HOST", beforeQuery)
	case u.RawQuery != "" || u.Fragment != "":
		return nil, fmt.Errorf("%s://%s%s cannot have a query or fragment", u.Scheme, u.Host, u.Path)
	case climbs(u):
		return nil, fmt.Errorf("%q has a dot segment or backslash", raw)
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), ""
	return u, nil
}

// Below reports whether u is prefix or lies under it, by whole path segments.
func Below(u, prefix *url.URL) bool {
	_, ok := pathBelow(u, prefix)
	return ok
}

func pathBelow(u, prefix *url.URL) (string, bool) {
	if !sameServer(u, prefix) || u.User != nil || climbs(u) {
		return "", false
	}
	rest, ok := strings.CutPrefix(u.EscapedPath(), prefix.EscapedPath())
	return rest, ok && (rest == "" || rest[0] == '/')
}

func sameServer(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	default:
		return "80"
	}
}

// climbs reports whether some server could read the path as leading elsewhere, however often it decodes it.
func climbs(u *url.URL) bool {
	path := strings.ToLower(u.Path)
	return strings.Contains(path, `\`) || strings.Contains(path, "%2e") || strings.Contains(path, "%25") ||
		strings.Contains(path, "%2f") || strings.Contains(path, "%5c") ||
		slices.ContainsFunc(strings.Split(path, "/"), func(segment string) bool { return segment == "." || strings.HasPrefix(segment, "..") })
}

func (g *Grant) covers(method string, u, base *url.URL) bool {
	rest, ok := pathBelow(u, base)
	if !ok || !slices.Contains(g.Methods, method) {
		return false
	}
	if len(g.Paths) == 0 {
		return true
	}
	// An encoded slash is one segment here, and could be two to the server.
	return !strings.Contains(strings.ToLower(rest), "%2f") &&
		slices.ContainsFunc(g.Paths, func(pattern string) bool { return matches(segments(pattern), segments(rest)) })
}

func segments(path string) []string { return strings.Split(strings.Trim(path, "/"), "/") }

func matches(pattern, path []string) bool {
	for i, want := range pattern {
		if want == "**" && i == len(pattern)-1 {
			return true
		}
		if i >= len(path) || !matchesSegment(want, path[i]) {
			return false
		}
	}
	return len(path) == len(pattern)
}

// matchesSegment lets a leading * stand for any start.
func matchesSegment(pattern, segment string) bool {
	ending, wild := strings.CutPrefix(pattern, "*")
	return segment == pattern || (wild && segment != "" && strings.HasSuffix(segment, ending))
}
