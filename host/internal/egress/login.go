package egress

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/motley/motley/sdk/abi"
)

// Login is a Credential that trades a secret for a token, and sends that.
type Login struct {
	plainTransport
	Description Description
	// Account is called for every request, so that a changed password or a withdrawn opt-in takes effect at once.
	Account func() (Account, error)
	// Service, if set, is looked up in the login's catalog for a grant without a URL.
	Service *Service

	route *route // set in the copy that a route has
}

// Account is what a Login's references come to at one moment.
type Account struct {
	Method Method
	// Allow is asked before the secret or a token goes anywhere. It says whether the URL counts as the operator's.
	Allow func(*url.URL) (operator bool, err error)
	// Hidden is masked, besides the Method's passwords, in what a failed login says.
	Hidden []string
}

// Method is one way to log in, with its values. Two that are equal as JSON share a token.
type Method interface {
	logIn(ctx context.Context, client *http.Client) (accessToken, error)
	passwords() []string
}

// accessToken is what a login returns.
type accessToken struct {
	header http.Header
	// values are the secrets in header. The first tells this token from the next.
	values []string
	// replaced holds the values of the token before, which may still be valid.
	replaced []string
	// lifetime is not positive if it is unknown. The token is then used until it is refused.
	lifetime time.Duration
	locate   func(Service) (string, error)
}

func bearerToken(value string, expires time.Time) accessToken {
	return accessToken{header: http.Header{"Authorization": {"Bearer " + value}}, values: []string{value}, lifetime: time.Until(expires)}
}

// Describe implements Credential.
func (l *Login) Describe() Description { return l.Description }

func (l *Login) attach(req *http.Request, _ []byte) (secrets, error) {
	account, current, err := l.token(req.Context())
	if err != nil {
		return secrets{}, err
	}
	maps.Copy(req.Header, current.header.Clone())
	// The API is never sent the password, and one as short as "openstack" would be masked in its data by chance.
	const shortestMasked = 12
	passwords := slices.DeleteFunc(account.Method.passwords(), func(password string) bool { return len(password) < shortestMasked })
	return secrets{current.values[0], slices.Concat(current.values, current.replaced, passwords)}, nil
}

func (l *Login) endpoint(ctx context.Context) (*url.URL, error) {
	account, current, err := l.token(ctx)
	if err != nil {
		return nil, err
	}
	if l.Service == nil {
		return nil, l.named(denied("it has no url"))
	}
	address, err := current.locate(*l.Service)
	if err != nil {
		return nil, l.named(denied("%v", err))
	}
	endpoint, err := ParsePrefix(address)
	if err == nil {
		_, err = account.Allow(endpoint)
	}
	if err == nil {
		err = l.Service.Allow(endpoint)
	}
	if err != nil {
		return nil, l.named(denied("the catalog's %s endpoint: %v", l.Service.Type, err))
	}
	return endpoint, nil
}

func (l *Login) token(ctx context.Context) (Account, accessToken, error) {
	account, err := l.Account()
	if err != nil {
		return Account{}, accessToken{}, l.named(unauthorized(err))
	}
	var pair keyPair
	if l.route.Certificate != nil {
		if pair, err = l.route.Certificate.read(); err != nil {
			return Account{}, accessToken{}, l.named(abi.ErrorFrom(err))
		}
	}
	current, failure := l.route.sessions.get(l.key(account, pair)).token(ctx, l.route.StopOnUnauthorized, func(ctx context.Context) (accessToken, *loginFailure) {
		return logIn(ctx, l.route, account, pair)
	})
	if failure != nil {
		return Account{}, accessToken{}, l.named(failure)
	}
	return account, current, nil
}

// key covers the TLS settings too, so that a revision on trial with a wrong caBundle cannot hold up the running one's login.
func (l *Login) key(account Account, pair keyPair) sessionKey {
	values, _ := json.Marshal(account.Method) // It holds only text.
	return sha256.Sum256(fmt.Appendf(nil, "%T %q %q %q %q", account.Method, values, l.route.CABundle, l.route.ServerName, pair.digest()))
}

func (l *Login) named(failure *abi.Error) *abi.Error {
	name := l.route.Name
	if name == "" {
		name = fmt.Sprint("for ", l.route.URL)
	}
	named := *failure
	named.Message = fmt.Sprintf("the grant %s: %s", name, failure.Message)
	return &named
}
