package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/egress"
)

// errUnset is why a login that nobody has configured is not tried.
var errUnset = errors.New("is not set")

// reading is one look at the values of a login. It keeps the first error.
type reading struct {
	host     *Host
	operator bool
	trust    trust
	find     func(key string, v *value) (found, error)

	secrets []*corev1.Secret
	hidden  []string
	// standIn is set once a value only stands in for a Secret's, and so cannot be parsed.
	standIn bool
	// ambient is set if the login is the environment's.
	ambient bool
	// loginURL is where the secret goes, if the method says.
	loginURL *url.URL
	err      error
}

// login sets out's credential to a login whose values read finds, now and again for each request.
func (r *resolver) login(where string, out *egress.Grant, login *egress.Login, read func(*reading) egress.Method) (set bool) {
	host, plugin, destinations := r.host, r.plugin, out.URLs()
	blank := reading{host: host, operator: r.operator, trust: r.trust}
	login.Account = func() (egress.Account, error) {
		x := blank
		x.find = func(_ string, v *value) (found, error) { return v.find(host, plugin, x.operator) }
		return x.account(read(&x), destinations)
	}
	out.Credential = login

	x := blank
	x.find = func(key string, v *value) (found, error) { return r.lookUp(where+"."+key, v), nil }
	problems := len(r.problems)
	_, err := x.account(read(&x), destinations)
	if err != nil && !errors.Is(err, errUnset) && len(r.problems) == problems {
		r.problem(where, "%w", err)
	}
	// Whoever judges a manifest must see where its secret goes.
	if x.loginURL != nil {
		login.Description.Credential += " at " + x.loginURL.Host
	}
	r.spec.Configured = r.spec.Configured || (x.ambient && !errors.Is(err, errUnset))
	return err == nil
}

// account holds both the login's URL and those that get its token to what the Secrets allow.
func (x *reading) account(method egress.Method, destinations []*url.URL) (egress.Account, error) {
	if x.err != nil {
		return egress.Account{}, x.err
	}
	if x.loginURL != nil {
		destinations = append(slices.Clone(destinations), x.loginURL)
	}
	for _, destination := range destinations {
		if _, err := x.allow(destination); err != nil {
			return egress.Account{}, err
		}
	}
	return egress.Account{Method: method, Allow: x.allow, Hidden: x.hidden}, nil
}

func (x *reading) allow(u *url.URL) (operator bool, err error) {
	for _, secret := range x.secrets {
		if err := checkDestination(secret, u); err != nil {
			return false, err
		}
	}
	return x.host.allow(u, x.operator)
}

func (x *reading) fail(format string, args ...any) {
	x.err = cmp.Or(x.err, fmt.Errorf(format, args...))
}

func (x *reading) unset(what string) { x.fail("%s %w", what, errUnset) }

func (x *reading) look(key string, v *value) found {
	if v == nil {
		return found{}
	}
	f, err := x.find(key, v)
	if err = cmp.Or(err, x.trust.check(f)); err != nil {
		x.fail("%s: %w", key, err)
		return found{}
	}
	if f.secret != nil {
		x.secrets = append(x.secrets, f.secret.Secret)
	}
	if f.sensitive {
		x.hidden = append(x.hidden, strings.TrimSpace(f.text))
	}
	x.standIn = x.standIn || f.standIn
	return f
}

// text returns a value that may be left out.
func (x *reading) text(key string, v *value) string { return strings.TrimSpace(x.look(key, v).text) }

// secret returns a value without which the login counts as not set. Spaces may be part of a password.
func (x *reading) secret(key string, v *value) string {
	text := strings.TrimRight(x.look(key, v).text, "\r\n")
	if strings.TrimSpace(text) == "" {
		x.unset(cmp.Or(v.origin(), key))
	}
	return text
}

// shown returns a value that errors may quote.
func (x *reading) shown(key string, v *value) string {
	f := x.look(key, v)
	if f.secret != nil || f.standIn {
		x.fail("%s is shown in status and Events, so it cannot come from a Secret", key)
		return ""
	}
	return strings.TrimSpace(f.text)
}

// logsInAt notes where the secret goes. It returns the address as written, since a last slash matters to some servers.
func (x *reading) logsInAt(key, address string) string {
	if address == "" {
		x.fail("%s is missing", key)
		return ""
	}
	parsed, err := egress.ParsePrefix(address)
	if err != nil {
		x.fail("%s: %w", key, err)
	}
	x.loginURL = parsed
	return address
}

// env returns the first of these variables that is set. Only the operator's manifests see any.
func (h *Host) env(operator bool, names ...string) string {
	if !operator {
		return ""
	}
	for _, name := range names {
		if text := strings.TrimSpace(h.variable(name)); text != "" {
			return text
		}
	}
	return ""
}

func (x *reading) env(names ...string) string { return x.host.env(x.operator, names...) }
