package integration

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/sim/proxmoxsim"
)

const proxmoxGroup = "proxmox/workers"

func proxmoxEndpoint(tb testing.TB, cluster http.Handler) *httptest.Server {
	server := httptest.NewTLSServer(cluster)
	tb.Cleanup(server.Close)
	return server
}

// startProxmox runs the bundled plugin with one pool, and a grant that has the token, the servers' CA and their URLs.
func startProxmox(tb testing.TB, pool string, servers ...*httptest.Server) *hosttest.Host {
	tb.Helper()
	var urls []string
	for _, server := range servers {
		urls = append(urls, server.URL+"/api2/json")
	}
	manifest := fmt.Sprintf(`
config:
  region: lab
  pools: [{name: workers, templates: [9000], %s}]
http:
  - name: api
    urls: [{$env: PVE_URLS}]
    methods: [GET, POST, PUT, DELETE]
    headers: {Authorization: {$env: PVE_TOKEN, $prefix: PVEAPIToken=}}
    caBundle: {$env: PVE_CA}
`, pool)
	options := hosttest.Options{Bundled: []string{"proxmox"}, Files: map[string][]byte{"proxmox.yaml": []byte(manifest)}, Env: map[string]string{
		"PVE_URLS": strings.Join(urls, ","), "PVE_TOKEN": proxmoxsim.Token + "\n",
		"PVE_CA": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: servers[0].Certificate().Raw})),
	}}
	options.Server.ClusterName, options.Server.StateDir = "test", tb.TempDir()
	h := hosttest.Start(tb, options)
	h.Loop()
	return h
}
