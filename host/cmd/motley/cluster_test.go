package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// Without a Proxy of its own, client-go uses the environment's.
func TestOnlyThePodsOwnAPIServerBypassesTheProxy(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "2001:db8::1")
	t.Setenv("KUBERNETES_SERVICE_PORT", "443")
	for cluster, want := range map[string]string{
		`{server: "https://[2001:db8::1]:443"}`:                                 "direct",
		`{server: "https://elsewhere.test"}`:                                    "the environment's",
		`{server: "https://[2001:db8::1]:443", proxy-url: "http://proxy.test"}`: "http://proxy.test",
	} {
		flags := clusterFlags{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
		kubeconfig := "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: " + cluster + "}]}"
		if err := os.WriteFile(flags.kubeconfig, []byte("# YAML\n"+kubeconfig), 0o600); err != nil {
			t.Fatal(err)
		}
		config, _, err := flags.load()
		if err != nil {
			t.Fatal(err)
		}
		got := "the environment's"
		if config.Proxy != nil {
			got = "direct"
			if proxy, _ := config.Proxy(httptest.NewRequest(http.MethodGet, config.Host, nil)); proxy != nil {
				got = proxy.String()
			}
		}
		if got != want {
			t.Errorf("the proxy for %s is %s, want %s", cluster, got, want)
		}
	}
}
