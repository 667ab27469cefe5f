package sdktest

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/internal/rehearsal"
	"github.com/motley/motley/sdk"
)

// Configure gives p its settings as the host would: config is the manifest's, as JSON,
// the cluster's name is "test", and there is no network. An error ends the test.
func Configure(t testing.TB, p sdk.Configurer, config string) {
	t.Helper()
	if err := p.Configure(Context(t, nil), sdk.Settings{Config: []byte(config), ClusterName: "test"}); err != nil {
		t.Fatalf("Configure: %v", err)
	}
}

// Rehearse holds a configured plugin to the contract for scaling, as `motley plugin check --rehearse` does.
// It adds a machine to the group, waits until that is listed as running and claimed, and deletes it.
// Each call that the host may repeat is made twice, and every call starts with nothing remembered.
//
// It never sleeps, so cloud must bring a machine up within a hundred listings.
func Rehearse(t testing.TB, p sdk.Plugin, cloud http.Handler, group string) {
	t.Helper()
	looks := 0
	r := rehearsal.Rehearsal{
		Plugin: exports(t, p, cloud), Group: group, Name: "rehearsal-0123456789abcdef", Passed: t.Logf,
		Pause: func(context.Context) error {
			looks++
			if looks >= 100 {
				return errors.New("gave up after a hundred tries")
			}
			return nil
		},
	}
	if err := r.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func exports(t testing.TB, p sdk.Plugin, cloud http.Handler) (e rehearsal.Plugin) {
	if prefixes := p.Describe().Prefixes; len(prefixes) > 0 {
		e.Claim = func(_ context.Context, node sdk.Node) (sdk.Claim, error) {
			if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(node.ProviderID, prefix) }) {
				return sdk.Claim{}, nil
			}
			return p.Claim(Context(t, nil), node), nil
		}
	}
	if p, ok := p.(sdk.Lister); ok {
		e.List = func(context.Context) (sdk.Listing, error) { return p.List(Context(t, cloud)) }
	}
	if p, ok := p.(sdk.Creator); ok {
		e.Create = against(t, cloud, p.Create)
	}
	if p, ok := p.(sdk.Finisher); ok {
		e.Finish = against(t, cloud, p.Finish)
	}
	if p, ok := p.(sdk.Resizer); ok {
		e.Resize = against(t, cloud, p.Resize)
	}
	if p, ok := p.(sdk.Deleter); ok {
		e.Delete = func(_ context.Context, ref sdk.InstanceRef) error { return p.Delete(Context(t, cloud), ref) }
	}
	return e
}

func against[In, Out any](t testing.TB, cloud http.Handler, method func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(_ context.Context, in In) (Out, error) { return method(Context(t, cloud), in) }
}
