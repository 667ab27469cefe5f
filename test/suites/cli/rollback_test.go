package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/install"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/tinywasm"
)

// site is a shell with a namespace, and a Motley that watches it.
type site struct {
	*shell
	cluster   *controlplane.Cluster
	namespace string
	motley    *install.Motley
	ca        *autoscaler.Client
}

func newSite(t *testing.T) *site {
	s := &site{shell: newShell(t), cluster: controlplane.Shared(t)}
	s.namespace, s.env = s.cluster.Namespace(t), []string{"KUBECONFIG=" + s.cluster.Kubeconfig}
	s.motley, s.ca = s.serve("--namespace", s.namespace)
	return s
}

func (s *site) kubectl(args ...string) string {
	s.Helper()
	return s.cluster.Kubectl(s.T, append(args, "-n", s.namespace)...)
}

// plugin runs a subcommand of `motley plugin`.
func (s *site) plugin(succeeds bool, args ...string) string {
	s.Helper()
	return s.run(succeeds, slices.Concat([]string{"plugin"}, args, []string{"-n", s.namespace})...)
}

func (s *site) push(succeeds bool, file string, data []byte, flags ...string) string {
	s.Helper()
	s.write(file, data)
	return s.plugin(succeeds, append([]string{"push", file}, flags...)...)
}

// await waits for a plugin's state and version to be published.
func (s *site) await(name, state, version string) motleyproc.Plugin {
	s.Helper()
	var found motleyproc.Plugin
	s.loopUntil(s.ca, func() bool {
		var report motleyproc.Status
		_ = json.Unmarshal([]byte(s.kubectl("get", "configmap", "motley-status", "--ignore-not-found", "-o", `jsonpath={.data.status\.json}`)), &report) // It may not be there yet.
		return slices.ContainsFunc(report.Plugins, func(p motleyproc.Plugin) bool {
			found = p
			return p.Name == name && p.State == state && p.Version == version
		})
	}, autoscaler.Node{Name: "n7", ProviderID: "acme://7"})
	return found
}

func (s *site) configMaps(selector string) string {
	s.Helper()
	return strings.Join(strings.Fields(s.kubectl("get", "configmap", "-l", selector, "-o", "jsonpath={.items[*].metadata.name}")), " ")
}

func small(version string) []byte { return tinywasm.Claimer("acme://", version) }

var badModule = tinywasm.Answering("describe", `{"abi":9}`, "claim", "{}").Bytes()

func TestRollback(t *testing.T) {
	s := newSite(t)
	s.matches(s.plugin(false, "rollback", "acme"), "no revision of acme is kept")

	// The first revision is not push's own, and has no manifest.
	s.kubectl("create", "configmap", "acme", "--from-file", s.write("acme.wasm", small("1")))
	s.kubectl("label", "configmap", "acme", "motley/plugin=acme")
	s.await("acme", "active", "1")
	s.write("settings.yaml", []byte("order: 5"))
	s.push(true, "acme.wasm", large("2"), "--manifest", "settings.yaml")
	s.matches(s.plugin(true, "rollback", "ACME"), "back to revision 1.*acme is accepted")
	s.matches(s.run(true, "status", "-n", s.namespace), `acme +active +100 +1 `)
	if got := s.configMaps("motley/plugin=acme"); got != "acme" {
		t.Errorf("the plugin's ConfigMaps are %s", got)
	}
	s.matches(s.plugin(true, "rollback", "acme"), "back to revision 2.*in 4 ConfigMap.*acme is accepted")
	s.matches(s.run(true, "status", "-n", s.namespace), `acme +active +5 +2 `)

	// A rejected revision is neither kept nor gone back to.
	s.push(true, "acme.wasm", badModule, "--timeout=0")
	digest := s.await("acme", "rejected", "2").ActiveDigest
	s.matches(s.plugin(true, "rollback", "acme"), "back to revision 4.*acme is accepted")
	s.matches(s.plugin(true, "rollback", "acme", "--list"), `^REVISION +KEPT +MODULE +MANIFEST +CURRENT\n3 +\S+ +\w{12} +- +-\n4 +\S+ +`+digest[:12]+` +\w{12} +yes\n$`)

	for _, version := range []string{"3", "4", "5", "6"} {
		s.push(true, "acme.wasm", small(version))
	}
	if got := s.configMaps("motley/revision-of=acme"); got != "acme-revision-5 acme-revision-6 acme-revision-7 acme-revision-8" {
		t.Errorf("the kept ConfigMaps are %s", got)
	}
	s.matches(s.plugin(false, "rollback", "acme", "--to-revision=4"), "revision 4 of acme is not kept")
	s.plugin(true, "rollback", "acme", "--to-revision=5")
	s.await("acme", "active", "3")

	s.kubectl("delete", "configmap", "acme")
	s.matches(s.plugin(true, "rollback", "acme"), "acme is accepted")
	s.await("acme", "active", "3")
}

func TestAFirstPushOverABundledPluginIsUndone(t *testing.T) {
	s := newSite(t)
	bundled := s.await("robot", "active", "0.1.0")
	s.matches(s.push(false, "robot.wasm", small("1")), "--allow-override robot.*bundled serves on.*ConfigMap robot is deleted again")
	s.await("robot", "active", "0.1.0")

	s.matches(s.push(true, "robot.yaml", []byte("disabled: true")), "robot is off")
	s.matches(s.plugin(false, "rollback", "robot", "--confirm"), "may widen.*nothing is changed")
	s.matches(s.plugin(true, "rollback", "robot"), "Deleted the ConfigMap robot")
	if got := s.await("robot", "active", "0.1.0"); got != bundled {
		t.Errorf("got %+v, want %+v", got, bundled)
	}

	// Where there is nothing to go back to, a plugin can arrive one file at a time.
	s.matches(s.push(false, "first.yaml", []byte("order: 5"), "--name", "acme"), "no module for acme.*stays in the ConfigMap")
	s.push(true, "acme.wasm", small("1"))
	s.matches(s.run(true, "status", "-n", s.namespace), `acme +active +5 +1 `)
}

func TestPushShowsWiderGrantsFirstAndAsksOnlyIfTold(t *testing.T) {
	s := newSite(t)
	grant := func(methods string) []byte {
		return []byte("http: [{name: api, url: 'https://acme.invalid/v1', methods: [" + methods + "]}]")
	}
	s.write("acme.yaml", grant("GET"))
	s.matches(s.push(true, "acme.wasm", small("1")), `widens the grants of acme:\n\+ api: GET https://acme.invalid/v1\nApplied`)

	version := s.kubectl("get", "configmap", "acme", "-o", "jsonpath={.metadata.resourceVersion}")
	s.matches(s.push(false, "acme.yaml", grant("GET, DELETE"), "--confirm"), `\n- api: GET https\S+\n\+ api: DELETE, GET https\S+\nGo on\?.*nothing is changed`)
	if now := s.kubectl("get", "configmap", "acme", "-o", "jsonpath={.metadata.resourceVersion}"); now != version {
		t.Errorf("the ConfigMap went from version %s to %s", version, now)
	}
	s.stdin = "Y\r\n"
	s.matches(s.plugin(true, "push", "acme.yaml", "--confirm"), "Go on.*acme is accepted")
	s.stdin = ""
	s.matches(s.plugin(true, "rollback", "acme", "--confirm"), "widens none:\n- api: DELETE, GET.*acme is accepted")

	// Grants that came with a rejected module go live with the next good one.
	s.write("acme.yaml", grant("GET, POST"))
	s.push(false, "acme.wasm", badModule, "--keep-rejected")
	if err := os.Remove(filepath.Join(s.dir, "acme.yaml")); err != nil {
		t.Fatal(err)
	}
	s.matches(s.push(false, "acme.wasm", small("2"), "--confirm"), `\+ api: GET, POST.*nothing is changed`)
}

func TestPushesWithoutAVerdictEvictNoGoodRevision(t *testing.T) {
	s := newSite(t)
	s.push(true, "acme.wasm", small("1"))
	s.motley.Kill()
	for i := range 5 {
		s.push(true, "acme.wasm", tinywasm.Padded(badModule, i+1), "--timeout=0")
	}
	if got := s.configMaps("motley/revision-of=acme"); got != "acme-revision-1" {
		t.Errorf("the kept ConfigMaps are %s", got)
	}
	s.matches(s.push(false, "acme.wasm", small("2"), "--timeout=2s"), "no verdict.*not running")
}

func TestAChangeThatLosesNodesIsDeliveredOnPurpose(t *testing.T) {
	s := newSite(t)
	listing := func(version, instance string) []byte {
		return tinywasm.Answering("describe", `{"abi":1,"version":"`+version+`","prefixes":["acme://"]}`, "claim", `{"claimed":true}`,
			"groups", `{"groups":[{"name":"small","maxSize":5,"instances":[{"id":"`+instance+`"}],"template":{"capacity":{"cpu":"2","memory":"4Gi"}}}]}`).Bytes()
	}
	s.push(true, "acme.wasm", listing("1", "acme://7"))
	s.await("acme", "active", "1")
	s.matches(s.push(false, "acme.wasm", listing("2", "acme://8")), "previous revision is back.*with --keep-rejected, and then run `motley plugin accept acme`")
	s.await("acme", "active", "1")
	s.matches(s.plugin(false, "push", "acme.wasm", "--keep-rejected"), "motley plugin accept acme.*stays in the ConfigMap")
	s.plugin(true, "accept", "acme")
	s.await("acme", "active", "2")
}
