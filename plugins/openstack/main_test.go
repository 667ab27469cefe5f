package main

import (
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
)

const someID = "8cd2ec2e-4a91-4aba-bfeb-ad545da69ebc"

func TestClaim(t *testing.T) {
	for providerID, claimed := range map[string]bool{
		"openstack:///" + someID: true, "openstack://RegionOne/" + someID: true, "openstack:///" + strings.ToUpper(someID): true,
		"openstack://" + someID: false, "openstack:///detail": false, "openstack://a/b/" + someID: false, "aws:///" + someID: false, "": false,
	} {
		claim := new(plugin).Claim(sdktest.Context(t, nil), sdk.Node{ProviderID: providerID})
		if claim.Claimed != claimed || (claimed && claim.Instance != "openstack:///"+someID) {
			t.Errorf("%q: %+v", providerID, claim)
		}
	}
}

func TestWithoutSettingsNoRequestIsSent(t *testing.T) {
	p, offline := &plugin{}, sdktest.Context(t, nil)
	wantError(t, p.Configure(offline, sdk.Settings{Config: []byte(`{}`)}), "", "")
	if listing, err := p.List(offline); err != nil || listing.Groups == nil || len(listing.Groups) > 0 {
		t.Errorf("%+v, %v", listing, err)
	}
}

func TestPoolsNeedAClusterName(t *testing.T) {
	err := new(plugin).Configure(sdktest.Context(t, nil), sdk.Settings{Config: []byte(`{"pools": [{"name": "a"}]}`)})
	wantError(t, err, sdk.Misconfigured, "--cluster-name")
}

func TestLongClusterNamesGiveDistinctTags(t *testing.T) {
	long := strings.Repeat("x", 62)
	if a, b := clusterTag(long+"a"), clusterTag(long+"b"); a == b || !fitsTag(a) {
		t.Errorf("the tags are %q and %q", a, b)
	}
}
