package sdktest

import (
	"testing"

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
