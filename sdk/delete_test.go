package sdk_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/sdktest"
)

// trusting passes on whatever status its cloud gives.
type trusting struct{}

func (trusting) Delete(ctx context.Context, ref sdk.InstanceRef) error {
	return sdk.DoJSON(ctx, "DELETE", "grant://api/machines/"+ref.ID, nil, nil)
}

func (trusting) List(ctx context.Context) (sdk.Listing, error) {
	var group sdk.Group
	err := sdk.DoJSON(ctx, "GET", "grant://api/machines", nil, &group.Instances)
	return sdk.Listing{Groups: []sdk.Group{group}}, err
}

// certain has its cloud's own word that the machine is gone.
type certain struct{ trusting }

func (certain) Delete(context.Context, sdk.InstanceRef) error {
	return sdk.Errorf(sdk.NotFound, "no such machine")
}

func TestA404FromDeleteCountsOnlyIfTheListingAgrees(t *testing.T) {
	for name, test := range map[string]struct {
		plugin sdk.Deleter
		listed string
		kind   sdk.Kind
		says   string
	}{
		"gone":                     {trusting{}, `[{"id":"8"}]`, sdk.NotFound, "HTTP 404"},
		"going":                    {trusting{}, `[{"id":"7","state":"deleting"}]`, sdk.NotFound, "HTTP 404"},
		"a proxy without DELETE":   {trusting{}, `[{"id":"8"},{"id":"7"}]`, sdk.Transient, "still listed"},
		"a proxy without a server": {trusting{}, "", sdk.Transient, "the listing that would confirm it fails"},
		"the cloud's own word":     {certain{}, `[{"id":"7"}]`, sdk.NotFound, "no such machine"},
	} {
		ctx := sdktest.Context(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet || test.listed == "" {
				http.NotFound(w, r)
				return
			}
			fmt.Fprint(w, test.listed)
		}))
		err := sdk.DeleteMachine(ctx, test.plugin, sdk.InstanceRef{ID: "7"})
		if sdk.KindOf(err) != test.kind || !strings.Contains(fmt.Sprint(err), test.says) {
			t.Errorf("%s: got %v (%s), want a %s error that says %q", name, err, sdk.KindOf(err), test.kind, test.says)
		}
	}
}
