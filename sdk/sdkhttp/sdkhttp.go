// Package sdkhttp lets code that is written for net/http, such as a vendor's own SDK, run inside a plugin.
//
// Importing net/http makes a module too large for one ConfigMap, and slower to compile.
// `motley plugin push` splits it over several. A plugin that calls [sdk.Do] pays none of that.
package sdkhttp

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/motley/motley/sdk"
)

// Transport is an [http.RoundTripper] that sends through [sdk.Do], so URLs may be grant://NAME/path and
// the host attaches the credential. Give each request the context of the plugin's call.
//
// Bodies are read whole. An error keeps its [sdk.Kind] through an [http.Client].
type Transport struct{}

// RoundTrip implements [http.RoundTripper].
func (Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	out := sdk.Request{Method: req.Method, URL: req.URL.String(), Header: map[string]string{}}
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if out.Body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	for name, values := range req.Header {
		out.Header[name] = strings.Join(values, ", ")
	}
	res, err := sdk.Do(req.Context(), out)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	for name, value := range res.Header {
		header.Set(name, value)
	}
	return &http.Response{
		Status: fmt.Sprintf("%d %s", res.Status, cmp.Or(res.StatusText(), http.StatusText(res.Status))), StatusCode: res.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: header, Request: req,
		Body: io.NopCloser(bytes.NewReader(res.Body)), ContentLength: int64(len(res.Body)),
	}, nil
}

// Client returns a client on [Transport]. It follows no redirect, as the host has followed those that are safe.
func Client() *http.Client {
	return &http.Client{
		Transport:     Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}
