package backend

import (
	"strings"
	"testing"

	"github.com/motley/motley/sdk/abi"
)

func TestTwoOverridesOfOneGroupAreReported(t *testing.T) {
	var listing Listing
	listing.Groups = []abi.Group{{Name: "w", MaxSize: 2}}
	Overrides{"acme/w": {maxSize: new(9)}, "w": {maxSize: new(1)}}.Apply(&listing, "acme", "acme")
	if g := listing.Groups[0]; g.MaxSize != 1 || len(g.Warnings) != 1 || !strings.Contains(g.Warnings[0].Cause, `both "acme/w" and "w"`) {
		t.Errorf("the group is %+v", g)
	}
	if got := listing.Overridden[0]; !strings.Contains(got, "its plugin gives it 0 to 2 machines") {
		t.Errorf("the notice is %q", got)
	}
}
