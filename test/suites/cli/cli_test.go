// Package cli uses the real binary as an operator would.
package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/tinywasm"
)

var cacheFlag = "--cache-dir=" + modules.CacheDir()

func TestMain(m *testing.M) {
	defer controlplane.StopShared()
	m.Run()
}

type shell struct {
	*testing.T
	dir, stdin string
	env        []string
}

func newShell(t *testing.T) *shell { return &shell{T: t, dir: t.TempDir()} }

func (s *shell) write(name string, data []byte) string {
	s.Helper()
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		s.Fatal(err)
	}
	return path
}

// run returns what motley printed, and expects it to succeed or fail as told.
func (s *shell) run(succeeds bool, args ...string) string {
	s.Helper()
	cmd := exec.Command(modules.Binary(s), args...)
	cmd.Dir, cmd.Env, cmd.Stdin = s.dir, motleyproc.Environment(s.env...), strings.NewReader(s.stdin)
	output, err := cmd.CombinedOutput()
	if (err == nil) != succeeds {
		s.Fatalf("motley %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func (s *shell) matches(output, pattern string) {
	s.Helper()
	if !regexp.MustCompile(`(?s)` + pattern).MatchString(output) {
		s.Errorf("%s does not match:\n%s", pattern, output)
	}
}

func (s *shell) serve(args ...string) (*install.Motley, *autoscaler.Client) {
	s.Helper()
	motley := install.Serve(s, modules.Binary(s), s.env, append(args, cacheFlag)...)
	return motley, autoscaler.Connect(s, motley.GRPC)
}

// loopUntil runs CA's loops, none of which may fail, until done.
func (s *shell) loopUntil(ca *autoscaler.Client, done func() bool, nodes ...autoscaler.Node) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if _, err := ca.Loop(s.Context(), nodes...); err != nil || time.Now().After(deadline) {
			s.Fatal(cmp.Or(err, errors.New("gave up waiting")))
		}
		if done() {
			return
		}
	}
}

func TestRouteExplainsIDsAndFiles(t *testing.T) {
	s := newShell(t)
	s.write("acme.wasm", tinywasm.Claimer("acme://", "1"))
	s.stdin = "kind: List\nitems:\n- {kind: Node, metadata: {name: \"a\\e[2J\", labels: {motley/ignore: 'true'}}, spec: {providerID: 'hcloud://1'}}\n"
	args := []string{"route", cacheFlag, "--plugins", ".", "-f", "-", "acme://7", "hcloud://bm-1", ""}
	var routes []map[string]string
	if err := json.Unmarshal([]byte(s.run(true, append(args, "-o", "json")...)), &routes); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, route := range routes {
		if keys := slices.Sorted(maps.Keys(route)); !slices.Equal(keys, []string{"group", "name", "plugin", "providerID", "reason", "state"}) {
			t.Errorf("a route has the keys %v", keys)
		}
		got = append(got, route["providerID"]+" "+route["plugin"]+" "+route["state"])
	}
	if want := []string{"hcloud://1  unmanaged", "acme://7 acme fixed", "hcloud://bm-1 robot fixed", "  unmanaged"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	s.matches(s.run(true, args...), `^NAME +PROVIDER ID +PLUGIN +STATE +GROUP +REASON\na \[2J +hcloud://1 +- +unmanaged +- +marked motley/ignore=true\n`)
}

func TestMistakesNameTheirCause(t *testing.T) {
	s := newShell(t)
	s.write("nodes.txt", []byte("NAME STATUS\n"))
	s.write("acme.wasm.zst", []byte("not zstd"))
	for args, cause := range map[string]string{
		"serve --listen 0.0.0.0:8086":        "needs mutual TLS",
		"serve --tls-cert a":                 "tls-client-ca tls-key",
		"serve --plugins missing":            "--plugins: open missing",
		"serve --cluster-name a/b":           "--cluster-name",
		"serve --log-level loud":             "--log-level",
		"serve --allow-url example.org":      "--allow-url",
		"serve --namespace x":                "no cluster is configured",
		"route -f nodes.txt":                 "nodes.txt: document 1",
		"route -o yaml a://1":                "table or json",
		"route nodes.txt":                    "write -f nodes.txt",
		"route -n x a://1":                   "not to a running Motley",
		"route --plugins .":                  "give provider IDs or -f",
		"plugin push acme.wasm.zst":          "acme.wasm.zst is truncated",
		"plugin push nodes.txt":              "not a module",
		"plugin push acme.wasm -o yaml":      "together with --dry-run",
		"plugin push --dry-run none.wasm":    "no such file",
		"plugin rollback a --to-revision=-1": "a number that --list shows",
		"plugin frobnicate":                  "unknown command",
	} {
		s.matches(s.run(false, strings.Fields(args)...), "^motley: .*"+regexp.QuoteMeta(cause))
	}
}

func TestServeLogsJSONShowsStatusAndStopsCleanly(t *testing.T) {
	s := newShell(t)
	s.write("broken.wasm", []byte("?"))
	motley, ca := s.serve("--plugins", s.dir, "--log-format=json", "--nodes=1:2")
	s.loopUntil(ca, func() bool { return motley.Status().Nodes.Fixed == 1 }, autoscaler.Node{Name: "r", ProviderID: "hrobot://1"})
	s.matches(s.run(true, "status", "--http", motley.HTTP),
		`^Motley [^\n]*active.*PROBLEMS\nerror +no plugin accepts --nodes="1:2"\n +Next: .*error +plugin broken: .*no WebAssembly.*PLUGIN.*aws-passthrough +active[^\n]*not needed yet.*robot +active.*Nodes: 0 managed, 1 fixed`)
	s.matches(s.run(true, "route", "--http", motley.HTTP), `r +hrobot://1 +robot +fixed`)

	metrics, err := motley.Get("/metrics")
	if err != nil {
		t.Fatal(err)
	}
	s.matches(string(metrics), `motley_nodes\{state="fixed"\} 1\n.*motley_plugin_rejected\{plugin="broken"\} 1\n.*motley_problems\{severity="error"\} 2\n`)

	if code := motley.Signal(syscall.SIGTERM); code != 0 {
		t.Errorf("it exited with %d", code)
	}
	for line := range strings.Lines(motley.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}

func TestPushFindsTheManifestInEverySpelling(t *testing.T) {
	push := []string{"plugin", "push", "Acme.wasm", "--dry-run", "-o", "yaml"}
	for _, manifest := range []string{"acme.yaml", "Acme.yaml", "acme.yml", "Plugin.YML"} {
		s := newShell(t)
		s.write("Acme.wasm", tinywasm.Claimer("acme://", "1"))
		s.write(manifest, []byte("order: 5"))
		s.matches(s.run(true, push...), "plugin.yaml: 'order: 5'")
		s.matches(s.run(true, append(push, "--name", "ACME")...), "plugin.yaml: 'order: 5'")
	}

	s := newShell(t)
	s.write("acme.yaml", []byte("order: 5"))
	s.write("acme.yml", []byte("order: 6"))
	s.write("Acme.wasm", tinywasm.Claimer("acme://", "1"))
	s.matches(s.run(false, push...), "two manifests, acme.yaml and acme.yml")
}

// large is a plugin that packs to a little over two ConfigMaps.
func large(version string) []byte {
	return tinywasm.Padded(tinywasm.Claimer("acme://", version), 2<<20)
}

func TestDeliveringAPluginFromALaptop(t *testing.T) {
	s, cluster := newShell(t), controlplane.Shared(t)
	namespace := cluster.Namespace(t)
	s.env = []string{"KUBECONFIG=" + cluster.Kubeconfig}
	kubectl := func(args ...string) string { return cluster.Kubectl(t, append(args, "-n", namespace)...) }
	configMaps := func() int {
		return len(strings.Fields(kubectl("get", "configmap", "-l", "motley/plugin=acme", "-o", "name")))
	}
	s.matches(s.run(false, "status"), "no Motley has published")

	motley, ca := s.serve("--namespace", namespace)
	acme := func() motleyproc.Plugin {
		for _, p := range motley.Status().Plugins {
			if p.Name == "acme" {
				return p
			}
		}
		return motleyproc.Plugin{}
	}
	runs := func(version string) func() bool { return func() bool { return acme().Version == version } }
	node := autoscaler.Node{Name: "n7", ProviderID: "acme://7"}

	kubectl("create", "configmap", "acme", "--from-file", s.write("acme.wasm", tinywasm.Claimer("acme://", "1")))
	kubectl("label", "configmap", "acme", "motley/plugin=acme")
	s.loopUntil(ca, runs("1"), node)
	s.loopUntil(ca, func() bool { return regexp.MustCompile(`n7 +acme://7 +acme +fixed`).MatchString(s.run(true, "route")) }, node)
	s.matches(s.run(true, "status"), `acme +active +100 +1 .*ConfigMap acme`)

	s.write("acme.wasm", large("2"))
	manifest := s.write("acme.yaml", []byte("order: 5\r\n"))
	s.matches(s.run(true, "plugin", "push", "acme.wasm"), "Manifest: acme.yaml.*in 4 ConfigMap.*acme is accepted")
	s.matches(s.run(true, "plugin", "push", "acme.wasm"), "acme is accepted")

	s.write("acme.yaml", []byte("order: 6"))
	s.run(true, "plugin", "push", "acme.yaml")
	if err := os.Remove(manifest); err != nil {
		t.Fatal(err)
	}
	s.write("acme.wasm", large("3"))
	s.run(true, "plugin", "push", "acme.wasm")
	s.matches(s.run(true, "status"), `acme +active +6 +3 `)
	if got := configMaps(); got != 4 {
		t.Errorf("%d ConfigMaps are left, want those of the last push alone", got)
	}

	s.write("acme.wasm", tinywasm.Answering("describe", `{"abi":9}`, "claim", "{}").Bytes())
	s.matches(s.run(false, "plugin", "push", "acme.wasm"), "acme is rejected: .*ABI 9.*serves on.*previous revision is back")
	s.loopUntil(ca, func() bool { return acme().State == "active" && runs("3")() }, node)
	s.matches(s.run(false, "plugin", "push", "acme.wasm", "--keep-rejected"), "acme is rejected: .*ABI 9.*stays in the ConfigMap acme.*rollback acme")
	if got := configMaps(); got != 1 {
		t.Errorf("%d ConfigMaps are left, want one", got)
	}

	kubectl("delete", "configmap", "acme")
	s.loopUntil(ca, func() bool { return acme().Name == "" }, node)
	s.write("acme.wasm", large("4"))
	kubectl("apply", "--server-side", "-f", s.write("gitops.yaml", []byte(s.run(true, "plugin", "push", "acme.wasm", "--dry-run", "-o", "yaml"))))
	s.loopUntil(ca, runs("4"), node)

	kubectl("create", "configmap", "coredns", "--from-literal", "Corefile=x")
	s.matches(s.run(false, "plugin", "push", "acme.wasm", "--name", "coredns"), "is not this plugin's")
	s.matches(s.run(false, "plugin", "push", "acme.wasm", "--name", "motley-requests"), "Motley's or Cluster Autoscaler's own")

	motley.Kill()
	s.matches(s.run(false, "plugin", "push", "acme.wasm", "--timeout=1s"), "no verdict")
}
