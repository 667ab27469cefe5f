package main

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/robotsim"
)

// loggedIn attaches the login as the host would.
func loggedIn(t *testing.T, password string) (*robotsim.Robot, *plugin, context.Context) {
	account, p := robotsim.New("user", "right", time.Now), &plugin{}
	ctx := sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.SetBasicAuth("user", password)
		account.ServeHTTP(w, r)
	}))
	if err := p.Configure(ctx, sdk.Settings{Config: []byte("{}"), Grants: []string{"api"}}); err != nil {
		t.Fatal(err)
	}
	return account, p, ctx
}

func TestClaim(t *testing.T) {
	for providerID, want := range map[string]string{
		"hrobot://42": "hrobot://42", "robot://42": "hrobot://42", "hcloud://bm-42": "hrobot://42",
		"hcloud://42": "", "42": "", "hrobot://": "", "robot://x": "", "hcloud://bm--1": "",
	} {
		if got := new(plugin).Claim(t.Context(), sdk.Node{ProviderID: providerID}); got.Instance != want || got.Claimed != (want != "") {
			t.Errorf("%q: %+v, want %q", providerID, got, want)
		}
	}
}

func TestWithoutLoginNothingIsSentOrMissed(t *testing.T) {
	if listing, err := new(plugin).List(sdktest.Context(t, nil)); err != nil || listing.Unlisted != nil {
		t.Errorf("got %+v, %v", listing, err)
	}
}

func TestListDescribesServers(t *testing.T) {
	account, p, ctx := loggedIn(t, "right")
	account.SetServers(
		robotsim.Server{Number: 1, Name: "db", Product: "Dell PowerEdge™ R6515", DC: "FSN1-DC14"},
		robotsim.Server{Number: 2, Product: "AX42", DC: "HEL1-DC2", CancellationDate: "2027-03-31"},
	)
	listing, err := p.List(ctx)
	want := []sdk.Fixed{
		{ID: "hrobot://1", Note: `Dell PowerEdge™ R6515 in FSN1-DC14, named "db"`},
		{ID: "hrobot://2", Note: "AX42 in HEL1-DC2, cancelled as of 2027-03-31", Warning: &sdk.Problem{
			Cause: "dedicated server 2 is cancelled as of 2027-03-31", Fix: "Drain the node before then, or withdraw the cancellation in Robot.",
		}},
	}
	if diff := cmp.Diff(want, listing.Fixed); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestEmptyAccountIsNoError(t *testing.T) {
	_, p, ctx := loggedIn(t, "right")
	if listing, err := p.List(ctx); err != nil || len(listing.Fixed) != 0 || listing.Unlisted == nil {
		t.Errorf("got %+v, %v", listing, err)
	}
}

func TestManyCancellationsStayWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account, p, ctx := loggedIn(t, "right")
		var servers []robotsim.Server
		for number := range 40 {
			servers = append(servers, robotsim.Server{Number: number + 1, CancellationDate: "2027-03-31"})
		}
		account.SetServers(servers...)
		var listing sdk.Listing
		for range 15 {
			listing, _ = p.List(ctx)
			time.Sleep(4 * time.Minute)
		}
		if sent := len(account.Requests()); sent != 15+40 || !strings.HasSuffix(listing.Fixed[39].Note, "2027-03-31") {
			t.Errorf("%d requests in an hour; last server: %+v", sent, listing.Fixed[39])
		}
	})
}

func TestRefusalsAreToldApart(t *testing.T) {
	_, p, ctx := loggedIn(t, "wrong")
	if _, err := p.List(ctx); sdk.KindOf(err) != sdk.Unauthorized {
		t.Errorf("wrong password: %v", err)
	}

	account, p, ctx := loggedIn(t, "right")
	account.SetMaintenance(true)
	if _, err := p.List(ctx); sdk.KindOf(err) != sdk.Transient {
		t.Errorf("maintenance: %v", err)
	}
	account.SetMaintenance(false)
	var err error
	for range 201 {
		_, err = p.List(ctx)
	}
	if sdk.KindOf(err) != sdk.Transient || !strings.Contains(err.Error(), "request limit") {
		t.Errorf("rate limit: %v", err)
	}
}

func TestAReplyWithoutAListIsNoEmptyAccount(t *testing.T) {
	_, p, _ := loggedIn(t, "right")
	for _, status := range []int{http.StatusOK, http.StatusNoContent, http.StatusNotFound} {
		ctx := sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		if listing, err := p.List(ctx); err == nil {
			t.Errorf("HTTP %d: got %+v, want an error", status, listing)
		}
	}
}
