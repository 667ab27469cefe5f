package cli

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/loginsim"
)

// TestPluginsLogInAndNeverShowTheSecret runs one real module under each kind of credential, from ConfigMaps and from the directory.
func TestPluginsLogInAndNeverShowTheSecret(t *testing.T) {
	s := &site{shell: newShell(t), cluster: controlplane.Shared(t)}
	s.namespace = s.cluster.Namespace(t)
	var failing atomic.Bool
	echo := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if failing.Load() {
			http.Error(w, "echo "+url.QueryEscape(req.Header.Get("Authorization")+req.Header.Get("X-Auth-Token")), http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, "[]")
	})
	sim := loginsim.New(t, time.Now, echo)
	const wrongPassword = "a wrong password"
	s.kubectl("create", "secret", "generic", "acme", "--from-literal=password="+wrongPassword, "--from-literal=ca.crt="+sim.CA, "--from-literal=key.json="+sim.KeyFile())
	s.kubectl("annotate", "secret", "acme", "motley/plugins=oauth,google,session", "motley/urls="+sim.URL, "motley/server-names=example.com")
	manifest := func(keys string) []byte {
		return []byte(strings.ReplaceAll("module: liar\nlistEvery: 1s\nconfig: {maxSize: 1}\nhttp: [{name: api, "+keys+"}]", "SIM", sim.URL))
	}
	for name, keys := range map[string]string{
		"oauth":   "oauth2: {tokenURL: SIM/oauth2/token, clientID: motley, clientSecret: {$secret: acme/password}}",
		"google":  "oauth2: {serviceAccountKey: {$secret: acme/key.json}}",
		"session": "login: {url: SIM/session, basic: {username: motley, password: {$secret: acme/password}}, headers: {X-Auth-Token: {}}}",
	} {
		written := manifest("url: SIM/api, caBundle: {$secret: acme/ca.crt}, serverName: example.com, " + keys)
		s.kubectl("create", "configmap", name, "--from-literal=plugin.yaml="+string(written))
		s.kubectl("label", "configmap", name, "motley/plugin="+name)
	}
	// The first of its URLs refuses connections, and the second wants a client certificate.
	guarded := httptest.NewUnstartedServer(echo)
	guarded.TLS, guarded.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	guarded.StartTLS()
	defer guarded.Close()
	down := httptest.NewTLSServer(nil)
	down.Close()
	s.kubectl("create", "secret", "generic", "pve", "--from-literal=token=motley@pve!ca=a/horse+key\r\n", "--from-literal=ca.crt="+sim.CA,
		"--from-literal=tls.crt="+loginsim.Certificate("motley"), "--from-literal=tls.key="+loginsim.Key())
	s.kubectl("annotate", "secret", "pve", "motley/plugins=pve", "motley/urls="+down.URL+","+guarded.URL)
	s.kubectl("create", "configmap", "pve", "--from-literal=plugin.yaml="+string(manifest("urls: ["+down.URL+", "+guarded.URL+"], caBundle: {$secret: pve/ca.crt}, "+
		"headers: {Authorization: {$secret: pve/token, $prefix: PVEAPIToken=}}, clientCertificate: {certificate: {$secret: pve/tls.crt}, key: {$secret: pve/tls.key}}")))
	s.kubectl("label", "configmap", "pve", "motley/plugin=pve")
	ca := s.write("ca.crt", []byte(sim.CA))
	s.write("liar.wasm", modules.Build(t, "test/harness/fixtures/liar"))
	s.write("liar.yaml", manifest("openstack: {service: compute}"))
	s.write("entra.yaml", manifest("url: SIM/api, caBundle: {$file: "+ca+"}, azure: {}"))
	s.env = []string{
		"KUBECONFIG=" + s.cluster.Kubeconfig, "OS_AUTH_URL=" + sim.URL + "/identity", "OS_USERNAME=motley", "OS_PASSWORD=" + loginsim.Password, "OS_CACERT=" + ca,
		"AZURE_AUTHORITY_HOST=" + sim.URL, "ARM_TENANT_ID=" + loginsim.Tenant, "ARM_CLIENT_ID=motley", "ARM_CLIENT_SECRET=" + loginsim.Password,
	}
	s.motley, s.ca = s.serve("--namespace", s.namespace, "--plugins", s.dir, "--log-level=debug", "--trace=*",
		"--allow-url", sim.URL, "--allow-url", down.URL, "--allow-url", guarded.URL)

	var shown strings.Builder
	awaitProblems := func(words string, plugins ...string) {
		for _, plugin := range plugins {
			s.loopUntil(s.ca, func() bool {
				_, found := s.motley.Status().Problem("error "+plugin+" ", words)
				return found
			})
		}
		shown.WriteString(s.run(true, "status", "--http", s.motley.HTTP))
	}
	awaitProblems("the grant api: the login at "+strings.TrimPrefix(sim.URL, "https://")+" failed: HTTP 401", "oauth", "session")

	s.kubectl("patch", "secret", "acme", "-p", fmt.Sprintf(`{"stringData": {"password": %q}}`, loginsim.Password))
	s.loopUntil(s.ca, func() bool { return len(s.motley.Status().Groups) == 6 })
	sim.Revoke()
	failing.Store(true)
	awaitProblems("[masked]", "oauth", "google", "session", "liar", "entra", "pve")
	if tokens := sim.Counts().Tokens; tokens != 10 {
		t.Errorf("five plugins took %d tokens, want one each before and after the revocation", tokens)
	}

	if !strings.Contains(s.motley.Log(), `msg="login request" plugin=oauth method=POST`) {
		t.Error("the trace has no login")
	}
	shown.WriteString(s.motley.Log() + s.kubectl("get", "configmaps,events", "-o", "yaml"))
	for _, secret := range []string{"horse", "wrong password", "bW90bGV5", loginsim.TokenPrefix, "PRIVATE KEY"} {
		if strings.Contains(shown.String(), secret) {
			t.Errorf("%q is not masked in:\n%s", secret, &shown)
		}
	}
}
