// Package sdktest runs a plugin as plain Go under go test, with an http.Handler standing in for its cloud.
package sdktest

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/sdk/internal/host"
)

// Context returns the context to pass to a plugin's methods. Their requests go
// to cloud without touching the network, and their log lines to the test's log.
// Each context has a cache of its own, so a second one is like a restart.
//
// For grant://NAME/path the handler sees the host NAME and the path /path.
// The manifest plays no part here: `motley plugin check` finds a request that it does not grant.
// A handler gives a status text of its own by setting the header [abi.StatusTextHeader].
// A handler that panics with [http.ErrAbortHandler] loses its reply, as a broken connection would.
func Context(t testing.TB, cloud http.Handler) context.Context {
	return host.With(t.Context(), newStandIn(t, cloud))
}

func newStandIn(t testing.TB, cloud http.Handler) *standIn {
	return &standIn{t: t, cloud: cloud, vars: map[string][]byte{}}
}

type standIn struct {
	t     testing.TB
	cloud http.Handler

	mu   sync.Mutex
	vars map[string][]byte
}

func (s *standIn) Do(out abi.HTTPRequest, body []byte) (res abi.HTTPResponse, err error) {
	if s.cloud == nil {
		return res, &abi.Error{Kind: abi.Misconfigured, Message: "there is no network: Configure and Claim have none, and other methods need a cloud in sdktest.Context"}
	}
	req, err := http.NewRequestWithContext(s.t.Context(), out.Method, out.URL, bytes.NewReader(body))
	if err != nil {
		return res, &abi.Error{Kind: abi.Misconfigured, Message: err.Error()}
	}
	if req.URL.Path == "" {
		req.URL.Path = "/"
	}
	for key, value := range out.Headers {
		req.Header.Set(key, value)
	}
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case http.ErrAbortHandler:
			err = &abi.Error{Kind: abi.Transient, Message: "connection lost"}
		default:
			panic(cause)
		}
	}()
	recorder := httptest.NewRecorder()
	s.cloud.ServeHTTP(recorder, req)
	res = abi.HTTPResponse{Status: recorder.Code, Header: map[string]string{}, Body: recorder.Body.Bytes()}
	for key, values := range recorder.Header() {
		res.Header[strings.ToLower(key)] = strings.Join(values, ",")
	}
	return res, nil
}

func (s *standIn) Log(_ host.Level, line string) { s.t.Log(line) }

func (s *standIn) Var(key string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.vars[key]
}

func (s *standIn) SetVar(key string, value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.vars[key] = value
}
