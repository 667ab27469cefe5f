package sdk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/sdk/sdktest"
)

func TestAPISends(t *testing.T) {
	ctx := sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_ = json.NewEncoder(w).Encode(fmt.Sprintf("%s %s %s %s %s", r.Method, r.URL, r.Header.Get("Accept"), r.Header.Get("Content-Type"), body))
	}))
	api := sdk.API{URL: "grant://api/v1", Header: map[string]string{"Accept": "mine"}}
	var got string
	for want, call := range map[string]func() error{
		"PUT grant://api/v1/a mine application/json [7]": func() error { return api.JSON(ctx, "PUT", "/a", []int{7}, &got) },
		"GET https://acme.example/a?page=2 mine  ":       func() error { return api.JSON(ctx, "GET", "https://acme.example/a?page=2", nil, &got) },
		"GET grant://other/a mine  ":                     func() error { return api.JSON(ctx, "GET", "grant://other/a", nil, &got) },
		"POST grant://api/v1/a mine application/x-www-form-urlencoded a=1%262&b%20c=": func() error {
			return api.Form(ctx, "POST", "/a", sdk.Form{"b c": "", "a": "1&2"}, &got)
		},
	} {
		if err := call(); err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func FuzzEscape(f *testing.F) {
	f.Add("a b/c?d=e&f+g%h#i~j-k_l.m:ü\x00\xff")
	f.Fuzz(func(t *testing.T, text string) {
		if got, want := sdk.Escape(text), strings.ReplaceAll(url.QueryEscape(text), "+", "%20"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

var rules = sdk.ErrorRules{
	{Codes: []string{"no_capacity"}, Kind: sdk.SoldOut, Fix: "Wait."},
	{Codes: []string{"gone"}, Kind: sdk.NotFound},
	{Codes: []string{"slow_down"}, Kind: sdk.Transient, Message: "too many requests", RetryAfterSeconds: 60},
	{Status: 500, Mentions: []string{"Does not exist"}, Kind: sdk.NotFound},
	{Status: 410, Kind: sdk.NotFound},
	{Mentions: []string{"quota"}, Kind: sdk.OverQuota},
	{Status: 403, Codes: []string{""}, Fix: "Check the proxy."},
}

func TestErrorRules(t *testing.T) {
	for _, test := range []struct {
		status           int
		text, body, want string
	}{
		{503, "", "no_capacity:all taken", "sold-out|all taken (no_capacity, HTTP 503)|Wait.|0|no_capacity"},
		{403, "", "slow_down:token abc", "transient|too many requests (slow_down, HTTP 403)||60|slow_down"},
		{403, "", ":QUOTA exceeded", "over-quota|QUOTA exceeded (HTTP 403)||0|"},
		{403, "", "denied:", "unauthorized|denied (HTTP 403)||0|denied"},
		{403, "", ":", "unauthorized|HTTP 403: :|Check the proxy.|0|"},
		{500, "VM 7 does not exist", ":", "not-found|HTTP 500 VM 7 does not exist: :||0|"},
		{502, "host does not exist", ":", "transient|HTTP 502 host does not exist: :||0|"},
	} {
		ctx := sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(abi.StatusTextHeader, test.text)
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		}))
		api := sdk.API{URL: "grant://api", Err: func(res sdk.Response) error {
			code, message, _ := strings.Cut(string(res.Body), ":")
			return rules.Err(res, code, message)
		}}
		err := api.JSON(ctx, "GET", "/a?token=1", nil, nil)
		flat := abi.ErrorFrom(err)
		message, named := strings.CutPrefix(flat.Message, "GET /a: ")
		if got := fmt.Sprintf("%s|%s|%s|%d|%s", flat.Kind, message, flat.Fix, flat.RetryAfterSeconds, sdk.CodeOf(err)); got != test.want || !named {
			t.Errorf("got %s (%v), want %s", got, err, test.want)
		}
	}
	if err := rules.Err(sdk.Response{Status: 204}, "gone", ""); err != nil {
		t.Errorf("got %v for a good reply", err)
	}
	wantJSON(t, rules.Failure("task_failed", "over quota"), `{"kind":"over-quota","message":"over quota (task_failed)"}`)
	wantJSON(t, rules.Failure("", "disk does not exist"), `{"kind":"failed","message":"disk does not exist"}`)
}

// stillListed answers every delete with err.
type stillListed struct{ err error }

func (p stillListed) Delete(context.Context, sdk.InstanceRef) error { return p.err }

func (stillListed) List(context.Context) (sdk.Listing, error) {
	return sdk.Listing{Groups: []sdk.Group{{Instances: []sdk.Instance{{ID: "7"}}}}}, nil
}

func TestOnlyTheCloudsOwnWordProvesAMachineGone(t *testing.T) {
	for _, test := range []struct {
		status        int
		code, message string
		want          sdk.Kind
	}{
		{404, "gone", "", sdk.NotFound}, {500, "", "it does not exist", sdk.NotFound},
		{404, "", "", sdk.Transient}, {404, "no_route", "", sdk.Transient}, {410, "", "", sdk.Transient},
	} {
		p := stillListed{rules.Err(sdk.Response{Status: test.status}, test.code, test.message)}
		if err := sdk.DeleteMachine(t.Context(), p, sdk.InstanceRef{ID: "7"}); sdk.KindOf(err) != test.want {
			t.Errorf("%+v: got %s (%v)", test, sdk.KindOf(err), err)
		}
	}
}
