package egress

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/rest"
)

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

func (k Kubernetes) transport(*http.Transport) (http.RoundTripper, error) {
	return rest.TransportFor(k.Config)
}

// Describe implements Credential.
func (Kubernetes) Describe() Description {
	return Description{Destination: "the API server", Credential: "the host's Kubernetes identity"}
}
