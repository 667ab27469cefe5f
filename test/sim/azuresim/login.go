package azuresim

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/motley/motley/test/sim/loginsim"
)

// Serve puts api behind a simulated Entra ID on loopback, and returns the environment that leads the bundled plugin there.
func Serve(t testing.TB, api http.Handler) (env map[string]string) {
	server := loginsim.New(t, time.Now, http.StripPrefix("/api", api))
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(bundle, []byte(server.CA), 0o600); err != nil {
		t.Fatal(err)
	}
	return map[string]string{
		"ARM_SUBSCRIPTION_ID": Subscription, "ARM_RESOURCE_GROUP": ResourceGroup,
		"ARM_TENANT_ID": loginsim.Tenant, "ARM_CLIENT_ID": loginsim.User, "ARM_CLIENT_SECRET": loginsim.Password,
		"AZURE_AUTHORITY_HOST": server.URL, "AZURE_RESOURCE_MANAGER_ENDPOINT": server.URL + "/api", "AZURE_CA_BUNDLE": bundle,
	}
}
