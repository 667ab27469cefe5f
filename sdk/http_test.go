package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
)

func TestDoJSONSendsAndDecodes(t *testing.T) {
	ctx := sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%q", fmt.Sprint(r.Method, " ", r.Host, r.URL.RequestURI(), " ", r.Header.Get("Content-Type"), " ", string(body)))
	}))
	var got string
	err := sdk.DoJSON(ctx, "PUT", "grant://api/machines?a=b", []int{7}, &got)
	if want := "PUT api/machines?a=b application/json [7]"; got != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestDoJSONErrorsHaveKinds(t *testing.T) {
	for name, test := range map[string]struct {
		cloud http.HandlerFunc
		want  sdk.Error
	}{
		"rate limit": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "30")
			w.WriteHeader(http.StatusTooManyRequests)
		}, sdk.Error{Kind: sdk.Transient, RetryAfterSeconds: 30}},
		"lost reply": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, sdk.Error{Kind: sdk.Transient}},
		"gone":       {http.NotFound, sdk.Error{Kind: sdk.NotFound}},
		"not JSON":   {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }, sdk.Error{Kind: sdk.Failed}},
	} {
		err := sdk.DoJSON(sdktest.Context(t, test.cloud), "GET", "grant://api/machines", nil, new(any))
		typed := &sdk.Error{}
		errors.As(err, &typed)
		if sdk.KindOf(err) != test.want.Kind || typed.RetryAfterSeconds != test.want.RetryAfterSeconds || !strings.HasPrefix(err.Error(), "GET grant://api/machines: ") {
			t.Errorf("%s: got %v (%+v), want %+v", name, err, *typed, test.want)
		}
	}
}

func TestNothingIsSentWithoutACloudOrAfterTheCall(t *testing.T) {
	ended, cancel := context.WithCancel(sdktest.Context(t, http.NotFoundHandler()))
	cancel()
	for ctx, want := range map[context.Context]sdk.Kind{t.Context(): sdk.Misconfigured, sdktest.Context(t, nil): sdk.Misconfigured, ended: sdk.Transient} {
		if _, err := sdk.Do(ctx, sdk.Request{URL: "grant://api/"}); sdk.KindOf(err) != want {
			t.Errorf("got %v, want a %s error", err, want)
		}
	}
}
