package egress

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/motley/motley/sdk/abi"
)

// Credential proves a request's identity.
type Credential interface {
	attach(req *http.Request, body []byte) (secrets, error)
}

// endpointer is a Credential that knows where it is valid.
type endpointer interface {
	endpoint(ctx context.Context) (*url.URL, error)
}

// Secret returns a credential's current value, so that a rotated one takes effect at once.
type Secret func() (string, error)

func unauthorized(err error) *abi.Error {
	return &abi.Error{Kind: abi.Unauthorized, Message: err.Error()}
}

// Bearer sends a token.
type Bearer struct{ Token Secret }

func (b Bearer) attach(req *http.Request, _ []byte) (secrets, error) {
	token, err := b.Token()
	if err != nil {
		return secrets{}, unauthorized(err)
	}
	token = strings.TrimSpace(token)
	if at := strings.IndexFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }); at >= 0 {
		return secrets{}, unauthorized(fmt.Errorf("the token has a space, line break or non-ASCII character at position %d", at+1))
	}
	req.Header.Set("Authorization", "Bearer "+token)
	return secrets{token, []string{token}}, nil
}

// Basic sends a user name and password.
type Basic struct{ Username, Password Secret }

func (b Basic) attach(req *http.Request, _ []byte) (secrets, error) {
	username, err := b.Username()
	if err != nil {
		return secrets{}, unauthorized(err)
	}
	password, err := b.Password()
	if err != nil {
		return secrets{}, unauthorized(err)
	}
	username, password = strings.TrimSpace(username), strings.TrimRight(password, "\r\n")
	req.SetBasicAuth(username, password)
	return secrets{base64.StdEncoding.EncodeToString([]byte(username + ":" + password)), []string{password, username}}, nil
}

// Kubernetes reaches the API server as Motley itself. Its transport carries the identity.
type Kubernetes struct {
	Config *rest.Config
}

func (k Kubernetes) endpoint(context.Context) (*url.URL, error) {
	server, _, err := rest.DefaultServerUrlFor(k.Config)
	if err != nil {
		return nil, denied("the API server's address: %v", err)
	}
	server.Path = strings.TrimRight(server.Path, "/")
	return server, nil
}

func (k Kubernetes) attach(req *http.Request, _ []byte) (secrets, error) {
	for name := range req.Header {
		if name == "Authorization" || strings.HasPrefix(name, "Impersonate-") {
			req.Header.Del(name)
		}
	}
	return secrets{}, nil
}
