package cli

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/sim/loginsim"
)

// TestPluginsLogInAndNeverShowTheSecret runs one real module under each kind of login, from ConfigMaps and from the directory.
func TestPluginsLogInAndNeverShowTheSecret(t *testing.T) {
	s := &site{shell: newShell(t), cluster: controlplane.Shared(t)}
	s.namespace = s.cluster.Namespace(t)
	var failing atomic.Bool
	sim := loginsim.New(t, time.Now, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if failing.Load() {
			http.Error(w, fmt.Sprint("echo ", req.Header["Authorization"], req.Header["X-Auth-Token"]), http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, "[]")
	}))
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
	ca := s.write("ca.crt", []byte(sim.CA))
	s.write("liar.wasm", modules.Build(t, "test/harness/fixtures/liar"))
	s.write("liar.yaml", manifest("openstack: {service: compute}"))
	s.write("entra.yaml", manifest("url: SIM/api, caBundle: {$file: "+ca+"}, azure: {}"))
	s.env = []string{
		"KUBECONFIG=" + s.cluster.Kubeconfig, "OS_AUTH_URL=" + sim.URL + "/identity", "OS_USERNAME=motley", "OS_PASSWORD=" + loginsim.Password, "OS_CACERT=" + ca,
		"AZURE_AUTHORITY_HOST=" + sim.URL, "ARM_TENANT_ID=" + loginsim.Tenant, "ARM_CLIENT_ID=motley", "ARM_CLIENT_SECRET=" + loginsim.Password,
	}
	s.motley, s.ca = s.serve("--namespace", s.namespace, "--plugins", s.dir, "--allow-url", sim.URL, "--log-level=debug")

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
	s.loopUntil(s.ca, func() bool { return len(s.motley.Status().Groups) == 5 })
	sim.Revoke()
	failing.Store(true)
	awaitProblems("[masked]", "oauth", "google", "session", "liar", "entra")
	if tokens := sim.Counts().Tokens; tokens != 10 {
		t.Errorf("five plugins took %d tokens, want one each before and after the revocation", tokens)
	}

	shown.WriteString(s.motley.Log() + s.kubectl("get", "configmaps,events", "-o", "yaml"))
	for _, secret := range []string{"horse", "wrong password", "bW90bGV5", loginsim.TokenPrefix, "PRIVATE KEY"} {
		if strings.Contains(shown.String(), secret) {
			t.Errorf("%q is not masked in:\n%s", secret, &shown)
		}
	}
}
