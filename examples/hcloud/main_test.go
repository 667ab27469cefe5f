package main

import (
	"net/http"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
	"github.com/motley/motley/test/sim/hetznersim"
)

func setUp(t *testing.T) (*plugin, *hetznersim.Cloud, http.Handler) {
	p, cloud := &plugin{}, hetznersim.New(hetznersim.Options{})
	sdktest.Configure(t, p, `{"pools": [{"name": "workers", "type": "cx23", "location": "fsn1", "image": "debian-12", "maxSize": 3}]}`)
	return p, cloud, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = "/v1" + r.URL.Path
		cloud.ServeHTTP(w, r)
	})
}

func TestScaling(t *testing.T) {
	p, cloud, api := setUp(t)
	sdktest.Rehearse(t, p, api, "workers")
	if made := cloud.Count("POST /servers"); made != 2 {
		t.Errorf("%d creates reached the cloud, want the first and its repeat", made)
	}
}

func TestErrorsKeepTheirKind(t *testing.T) {
	for want, disturb := range map[sdk.Kind]func(*hetznersim.Cloud){
		sdk.SoldOut:      func(c *hetznersim.Cloud) { c.SetSoldOut("cx23", "fsn1", true) },
		sdk.OverQuota:    func(c *hetznersim.Cloud) { c.SetQuota(0) },
		sdk.Unauthorized: func(c *hetznersim.Cloud) { c.SetToken("another") },
		sdk.Transient:    func(c *hetznersim.Cloud) { c.Inject(hetznersim.Fault{Status: http.StatusBadGateway}) },
	} {
		p, cloud, api := setUp(t)
		disturb(cloud)
		if _, err := p.Create(sdktest.Context(t, api), sdk.CreateRequest{Group: "workers", Name: "w1"}); sdk.KindOf(err) != want {
			t.Errorf("got %s (%v), want %s", sdk.KindOf(err), err, want)
		}
	}
}
