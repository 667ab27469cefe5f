package sdk

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/sdk/internal/host"
)

// Request is an HTTP request that the host makes for the plugin.
type Request struct {
	// Method defaults to GET.
	Method string
	// URL is either one that the manifest grants, or grant://NAME/path
	// for a path below the URL of the grant with that name.
	URL    string
	Header map[string]string
	Body   []byte
}

// Response is a whole HTTP response.
type Response struct {
	Status int
	// Header has lower-case keys.
	Header map[string]string
	Body   []byte
}

// Do sends req, with the credential of its grant attached by the host.
// Any status is a Response. The error is for a request that got none:
// Transient for the network or a spent budget, Misconfigured for a missing
// grant, Unauthorized for a missing credential.
func Do(ctx context.Context, req Request) (Response, error) {
	if err := ctx.Err(); err != nil {
		return Response{}, Errorf(Transient, "%w", err)
	}
	if req.Method == "" {
		req.Method = "GET"
	}
	res, err := host.From(ctx).Do(abi.HTTPRequest{URL: req.URL, Method: req.Method, Headers: req.Header}, req.Body)
	return Response(res), err
}

// StatusText is what follows the number in the status line. It is empty where that is the usual text, such as "Not Found".
func (r Response) StatusText() string { return r.Header[abi.StatusTextHeader] }

// Err returns nil for a 2xx status, and otherwise an error whose kind follows from the status.
//
// A 404 is NotFound, though a proxy or a wrong URL gives one too. So when Delete returns this error,
// the SDK calls List, and reports success only if that no longer shows the machine.
func (r Response) Err() error {
	if r.Status/100 == 2 {
		return nil
	}
	return r.failure()
}

func (r Response) failure() *Error {
	err := &Error{Kind: Failed, Message: fmt.Sprintf("HTTP %d: %.200s", r.Status, r.Body)}
	if text := r.StatusText(); text != "" {
		err.Message = fmt.Sprintf("HTTP %d %.200s: %.200s", r.Status, text, r.Body)
	}
	switch {
	case r.Status == 400 || r.Status == 422:
		err.Kind = Misconfigured
	case r.Status == 401 || r.Status == 403:
		err.Kind = Unauthorized
	case r.Status == 404:
		err.Kind, err.Cause = NotFound, errBare404
	case r.Status == 408 || r.Status == 429 || r.Status >= 500:
		err.Kind = Transient
		err.RetryAfterSeconds, _ = strconv.Atoi(r.Header["retry-after"]) // A date leaves the wait to the host.
	}
	return err
}

// DoJSON sends in as a JSON body and decodes the reply into out; either may be nil.
// A status other than 2xx is an error, as from [Response.Err].
func DoJSON(ctx context.Context, method, url string, in, out any) error {
	req := Request{Method: method, URL: url, Header: map[string]string{"Accept": "application/json"}}
	if in != nil {
		body, err := json.Marshal(in)
		if err != nil {
			return fmt.Errorf("%s %s: %w", method, url, err)
		}
		req.Body, req.Header["Content-Type"] = body, "application/json"
	}
	res, err := Do(ctx, req)
	if err == nil {
		err = res.Err()
	}
	if err == nil && out != nil {
		err = json.Unmarshal(res.Body, out)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", method, url, err)
	}
	return nil
}
