package egress

import (
	"context"
	"net/http"
	"net/url"

	"github.com/motley/motley/sdk/abi"
)

// Credential proves a request's identity.
type Credential interface {
	// attach adds the proof to req, and returns what must be masked in the reply.
	attach(req *http.Request, body []byte) (secrets, error)
	// transport returns what carries the grant's requests. guarded checks each address before it connects.
	transport(guarded *http.Transport) (http.RoundTripper, error)
	// Describe looks nothing up, and shows no secret.
	Describe() Description
}

// Description is a Credential in words.
type Description struct {
	Credential string
	// Destination is set by a Credential that can find its own endpoint.
	Destination string
}

// plainTransport is embedded by the credentials that live in the request alone.
type plainTransport struct{}

func (plainTransport) transport(guarded *http.Transport) (http.RoundTripper, error) {
	return guarded, nil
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
