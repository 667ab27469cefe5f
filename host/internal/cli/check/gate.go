package check

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/internal/rehearsal"
	"github.com/motley/motley/sdk/abi"
)

var errOffline = &abi.Error{Kind: abi.Transient, Message: "motley plugin check has cut the network"}

// disconnected keeps what the grants cover, so that a request outside them is still refused as such.
// Nothing can be dialled, and no identity or endpoint is looked up.
func disconnected(grants []egress.Grant) ([]egress.Grant, egress.Network) {
	grants = slices.Clone(grants)
	for i := range grants {
		grants[i].Credential, grants[i].Certificate = nil, nil
		grants[i].URL = cmp.Or(grants[i].URL, &url.URL{Scheme: "https", Host: "cloud.invalid"})
	}
	return grants, egress.Network{Resolve: func(context.Context, string, string) ([]netip.Addr, error) { return nil, errOffline }}
}

// gate stands between a plugin and its cloud. The check reads its fields only while no call runs.
type gate struct {
	allowPost bool

	mu sync.Mutex
	// strays holds the first request of each export that has no network, and change the first by which a listing tried to write.
	strays map[string]string
	change string
	// cutOff counts the requests that met the cut network.
	cutOff int
	// refusal is the host's first word against a request.
	refusal *abi.Error
}

func (g *gate) intercept(ctx context.Context, export string, req abi.HTTPRequest, body []byte, send func() (abi.HTTPResponse, error)) (abi.HTTPResponse, error) {
	if err := g.admit(export, req, body, send != nil); err != nil {
		return abi.HTTPResponse{}, err
	}
	res, err := rehearsal.Send(ctx, req, body, send)
	g.mu.Lock()
	defer g.mu.Unlock()
	if errors.Is(err, errOffline) {
		g.cutOff++
	} else if err != nil && abi.ErrorFrom(err).Kind == abi.Misconfigured {
		g.refusal = cmp.Or(g.refusal, abi.ErrorFrom(err))
	}
	return res, err
}

func (g *gate) admit(export string, req abi.HTTPRequest, body []byte, online bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	method := strings.ToUpper(cmp.Or(req.Method, http.MethodGet))
	// A plugin may have put something from its config in the query.
	address, _, _ := strings.Cut(req.URL, "?")
	reads := rehearsal.Reads(method, body) || (g.allowPost && method == http.MethodPost)
	switch {
	case !online:
		g.strays[export] = cmp.Or(g.strays[export], method+" "+address)
		return &abi.Error{Kind: abi.Misconfigured, Message: export + " has no network"}
	case export == abi.ExportGroups && !reads:
		g.change = cmp.Or(g.change, method+" "+address)
		return &abi.Error{Kind: abi.Misconfigured, Message: "a listing must change nothing"}
	}
	return nil
}
