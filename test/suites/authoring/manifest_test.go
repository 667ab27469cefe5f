package authoring

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/tinywasm"
	"github.com/motley/motley/test/sim/clonesim"
)

func TestCheckGivesTheVerdictOfServe(t *testing.T) {
	t.Parallel()
	s, cluster := newShell(t), controlplane.Shared(t)
	server := httptest.NewTLSServer(http.NotFoundHandler())
	server.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	namespace := cluster.Namespace(t)
	s.write("secrets.yaml", fmt.Sprintf("\uFEFFapiVersion: v1\r\nkind: Secret\r\nmetadata: {name: acme, annotations: {motley/plugins: acme, motley/urls: 'https://cloud.invalid'}}\r\n"+
		"stringData: {token: open-sesame, ca.crt: %q}\r\n", ca))
	cluster.Kubectl(t, "-n", namespace, "apply", "-f", filepath.Join(s.dir, "secrets.yaml"))
	const allowed = "http://127.0.0.1:1/allowed"
	s.watch(namespace, "--allow-url", allowed)
	s.write("acme.wasm", string(tinywasm.Answering("claim", `{}`, "describe",
		`{"abi":1,"name":"acme","version":"1","prefixes":["acme://"],"config":{"properties":{"size":{"type":"integer"}}},"grants":[{"name":"api"}]}`).Bytes()))

	const grant, bearer = "http: [{name: api, url: 'https://cloud.invalid', %s}]\n", "bearer: {$secret: acme/token}"
	plain := fmt.Sprintf(grant, bearer)
	for _, test := range []struct {
		manifest, cause string
		// flags are those that check needs for the right verdict.
		flags string
	}{
		{plain, "", ""},
		{fmt.Sprintf(grant, bearer+", caBundle: {$secret: acme/ca.crt}"), "", ""},
		{fmt.Sprintf(grant, bearer+", caBundle: {$secret: acme/ca.crt}"), "", "--secrets secrets.yaml"},
		{fmt.Sprintf(grant, fmt.Sprintf("%s, caBundle: %q", bearer, ca)), "cannot send a Secret under a caBundle of its own", ""},
		{plain + "limits: {memoryMiB: 512}", "limits.memoryMiB: 512 is not between 1 and 256", ""},
		{plain + "config: {size: big}", "config.size: expected a whole number, not text", ""},
		{strings.Replace(plain, "api", "rest", 1), "the plugin needs a grant named api", ""},
		{plain + "config: {token: {$secret: acme/token}}", "add token to its annotation motley/readable-keys", "--secrets secrets.yaml"},
		{strings.Replace(plain, "cloud.invalid", "other.invalid", 1), "may not be sent to https://other.invalid", "--secrets secrets.yaml"},
		{plain + "when: {$env: HOME}", "only a manifest in the --plugins directory", "--source ConfigMap"},
		{"http: [{name: api, url: 'http://127.0.0.1:1/other'}]", "only the operator can grant", "--source configmap"},
		{"http: [{name: api, url: '" + allowed + "'}]", "", "--source configmap --allow-url " + allowed},
	} {
		s.write("plugin.yaml", test.manifest)
		for _, args := range [][]string{check(append(strings.Fields(test.flags), "acme.wasm")...), {"plugin", "push", "acme.wasm", "-n", namespace}} {
			if test.cause == "" {
				s.run("motley", args...).has("from a ConfigMap|is accepted")
			} else {
				s.fails(args...).has(test.cause)
			}
		}
	}

	s.write("plugin.yaml", plain+"limits: {memoryMiB: 512}")
	s.run("motley", check("acme.wasm", "--source", "directory")...).has("from the --plugins directory", "in a ConfigMap it would be refused: limits.memoryMiB")
	s.write("plugin.yaml", plain+"config: {home: {$env: HOME}}")
	s.run("motley", check("acme.wasm")...).has("from the --plugins directory")
	s.write("plugin.yaml", "disabled: true")
	s.fails(check("acme.wasm")...).has("needs a grant named api")
	s.write("secrets.yaml", "kind: Secret\ndata: {token: open-sesame}")
	if output := s.fails(check("acme.wasm", "--secrets", "secrets.yaml")...); strings.Contains(output.text, "sesame") {
		t.Errorf("it printed:\n%s", output.text)
	}
}

func TestCheckPrintsTheSettingsAndNamesEachMistake(t *testing.T) {
	t.Parallel()
	s := newShell(t, "PIN=4711")
	module := s.module("test/harness/fixtures/cloner")
	const rest = "\nlimits: {claimTimeout: 10s}\nhttp: [{name: api, url: 'https://cloud.invalid'}]"
	s.write("plugin.yaml", "config: {UserData: {$secret: join/data}, groups: [{name: small, maxSize: 1, cpu: 2, memory: lots, labels: {'a b': 1}, taints: [7], options: }]}"+rest)
	s.run("motley", check(module)...).has(
		`config +flaw +one of "none", .*, by default "none". How it breaks the contract.`, `config +groups\[\].maxSize +a whole number`,
		`needs +a grant named api, for GET, POST, PUT, DELETE. The cloud's API.`, `warn +grant +the plugin sends POST, PUT, DELETE through api`)

	s.write("plugin.yaml", "config: {userData: {$env: PIN, $sensitive: true}, groups: [{name: small, maxSise: 5}]}")
	output := s.fails(check(module)...)
	output.has(`config +userData`, `FAIL +settings +config.groups\[0\].maxSise: unknown key, and the nearest valid key is maxSize`,
		`FAIL +settings +config.userData: expected text that matches`, `FAIL +settings +http: the plugin needs a grant named api`)
	if strings.Contains(output.text, ": 4711") || strings.Contains(output.text, `"4711`) {
		t.Errorf("it printed:\n%s", output.text)
	}
}

func TestAStandInForASecretFailsNoManifest(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	const manifest = "name: hetzner\nconfig: {clusterConfig: {$secret: hcloud/config}%s}\nhttp: [{name: api, url: 'https://cloud.invalid', methods: [GET, POST, DELETE]}]"
	s.write("plugin.yaml", fmt.Sprintf(manifest, ""))
	s.run("motley", check("plugin.yaml")...).has("skip +settings +the keys that come from Secrets")
	s.write("plugin.yaml", fmt.Sprintf(manifest, ", pols: {}"))
	s.fails(check("plugin.yaml")...).has("FAIL .*pols")
}

func TestCheckFailsWhenNoGroupCanGrow(t *testing.T) {
	t.Parallel()
	s, api := newShell(t), serve(t, clonesim.New(0))
	module := s.module("test/harness/fixtures/cloner")
	const frozen, empty, sound = "{name: a, minSize: 2, maxSize: 1}", "{name: b, maxSize: 0, cpu: 2, memory: 4Gi}", "{name: c, maxSize: 1, cpu: 2, memory: 4Gi}"
	write := func(groups ...string) {
		s.write("plugin.yaml", fmt.Sprintf("config: {groups: [%s]}\nlimits: {claimTimeout: 10s}\nhttp: [{name: api, url: %q}]", strings.Join(groups, ", "), api))
	}
	write()
	s.fails(check(module, "--online")...).has("FAIL +groups +it lists no group")
	write(frozen, empty)
	s.fails(check(module, "--online")...).has("warn +groups +group a cannot grow", "FAIL +groups +none of its 2 groups can grow")
	write(frozen, sound)
	s.run("motley", check(module, "--online")...).has("warn +groups +group a cannot grow")
}

func TestCheckTracesRequestsWithoutSecrets(t *testing.T) {
	t.Parallel()
	cloud := clonesim.New(0)
	api := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			http.Error(w, "no right to tag: "+r.Header.Get("Authorization"), http.StatusForbidden)
			return
		}
		cloud.ServeHTTP(w, r)
	}))
	s := newShell(t, "TOKEN=open-sesame")
	s.write("plugin.yaml", fmt.Sprintf("config: {userData: '#cloud-config hunter2', groups: %s}\nlimits: {claimTimeout: 10s}\n"+
		"http: [{name: api, url: %q, methods: [GET, POST, PUT, DELETE], bearer: {$env: TOKEN}}]", clonersGroups, api))
	output := s.fails(check(s.module("test/harness/fixtures/cloner"), "--rehearse", "small", "--trace")...)
	output.has(`request +POST `+api+`/template/clone\?full=1&newid=100&name=rehearsal-\w+&pool=small: 200, in .*\n +> {UserData:<21 bytes>}`,
		`request +PUT \S+/vms/100/config\?tags=small: 403, in .*\n +< no right to tag: .*\[masked\]`)
	if strings.Contains(output.text, "open-sesame") || strings.Contains(output.text, "hunter2") {
		t.Errorf("it printed:\n%s", output.text)
	}
	wantNamed(output, cloud, 0)
}
