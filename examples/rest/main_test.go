package main

import (
	"net/http"
	"testing"

	"github.com/motley/motley/examples/rest/fakecloud"
	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
)

func configured(t *testing.T) *plugin {
	p := &plugin{}
	sdktest.Configure(t, p, `{"groups": [{"name": "small", "maxSize": 5, "cpu": "2", "memory": "4Gi"}]}`)
	return p
}

func TestScaling(t *testing.T) {
	sdktest.Rehearse(t, configured(t), fakecloud.New(), "small")
}

func TestOtherClustersAreLeftAlone(t *testing.T) {
	ctx := sdktest.Context(t, fakecloud.New())
	ours, theirs := configured(t), configured(t)
	theirs.cluster = "another"
	if _, err := theirs.Create(ctx, sdk.CreateRequest{Group: "small", Name: "small-1"}); err != nil {
		t.Fatal(err)
	}
	if listing, err := ours.List(ctx); err != nil || len(listing.Groups[0].Instances) != 0 {
		t.Errorf("got %+v, %v; want an empty group", listing, err)
	}
}

func TestRetryTakesNoOtherMachine(t *testing.T) {
	cloud := fakecloud.New()
	ctx := sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery = ""
		cloud.ServeHTTP(w, r)
	}))
	for _, name := range []string{"small-1", "small-2"} {
		if made, err := configured(t).Create(ctx, sdk.CreateRequest{Group: "small", Name: name, Retry: true}); err != nil || made.Name != name {
			t.Errorf("got %+v, %v; want %s", made, err, name)
		}
	}
}

func TestOutageIsTransient(t *testing.T) {
	down := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	if _, err := configured(t).List(sdktest.Context(t, down)); sdk.KindOf(err) != sdk.Transient {
		t.Errorf("got %v, want a Transient error", err)
	}
}
