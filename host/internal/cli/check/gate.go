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

	"github.com/motley/motley/host/internal/egress"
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

// gate stands between a plugin and its cloud. The check makes one call at a time, so it needs no lock.
type gate struct {
	allowPost bool
	// strays holds the first request of each export that has no network, and change the first by which a listing tried to write.
	strays map[string]string
	change string
	// cutOff counts the requests that met the cut network.
	cutOff int
	// refusal is the host's first word against a request.
	refusal *abi.Error
}

func (g *gate) intercept(export string, req abi.HTTPRequest, body []byte, send func() (abi.HTTPResponse, error)) (abi.HTTPResponse, error) {
	method := strings.ToUpper(cmp.Or(req.Method, http.MethodGet))
	// A plugin may have put something from its config in the query.
	address, _, _ := strings.Cut(req.URL, "?")
	switch {
	case send == nil:
		g.strays[export] = cmp.Or(g.strays[export], method+" "+address)
		return abi.HTTPResponse{}, &abi.Error{Kind: abi.Misconfigured, Message: export + " has no network"}
	case export == abi.ExportGroups && !g.reads(method, body):
		g.change = cmp.Or(g.change, method+" "+address)
		return abi.HTTPResponse{}, &abi.Error{Kind: abi.Misconfigured, Message: "a listing must change nothing"}
	}
	res, err := send()
	if errors.Is(err, errOffline) {
		g.cutOff++
	} else if err != nil && abi.ErrorFrom(err).Kind == abi.Misconfigured {
		g.refusal = cmp.Or(g.refusal, abi.ErrorFrom(err))
	}
	return res, err
}

func (g *gate) reads(method string, body []byte) bool {
	if method != http.MethodPost {
		return method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions
	}
	// Query APIs such as AWS's post their reads, and name them in the form.
	form, err := url.ParseQuery(string(body))
	return g.allowPost || (err == nil && len(form["Action"]) == 1 && strings.HasPrefix(form.Get("Action"), "Describe"))
}
