package authoring

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/motley/motley/examples/rest/fakecloud"
	"github.com/motley/motley/test/harness/project"
	"github.com/motley/motley/test/sim/awssim"
	"github.com/motley/motley/test/sim/hetznersim"
)

func TestBundledPluginsAndExamplesPass(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	for _, name := range []string{"hetzner", "robot", "aws-passthrough", "machinedeployment", "azure"} {
		s.run("motley", check(s.module("plugins/"+name), "--allow-override", name)...).has("that of the bundled plugin", `grant +\w+: `, name+" passes. Warnings: 0")
	}
	s.write("nodes.yaml", "kind: Node\napiVersion: v1\nmetadata: {name: n1, labels: {topology.kubernetes.io/zone: annex}}\n")
	for name, want := range map[string]string{
		"minimal": `"acme://7": claimed \(acme machine 7\)`,
		"rest":    "api: GET, POST, DELETE https://api.acme.example/v1, with a bearer token",
		"onprem":  `"n1", without a provider ID: claimed as "n1" \(on premises in annex\)`,
	} {
		s.run("motley", check(s.module("examples/"+name), "acme://7", "-f", "nodes.yaml", "--manifest", inCheckout("examples/"+name+"/plugin.yaml"))...).has(want, "passes. Warnings: 0")
	}
}

// recorder is a cloud that agrees to everything.
type recorder struct {
	mu      sync.Mutex
	methods []string
}

func (c *recorder) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.methods = append(c.methods, r.Method)
}

func (c *recorder) received() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(slices.Compact(slices.Clone(c.methods)), " ")
}

func TestCheckFindsEachFlawAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	module := s.module("test/harness/fixtures/flawed")
	for _, test := range []struct{ flaw, flags, failure, received string }{
		{"none", "--online", "", ""},
		{"no delete", "", "describe +it can add machines but not delete them", ""},
		{"configures online", "--online", "network +configure tried GET grant://api/machines", ""},
		{"claims online", "--online", "network +claim tried GET grant://api/machines", ""},
		{"counts claims", "", "claims .* but when asked again", ""},
		{"reads the clock", "", "claims .* but after a restart", ""},
		{"indexes", "", `claims +"flawed://7": panic: .*index out of range(?s:.*)main.\(\*lister\).Claim.*\n.*flawed/plugin.go:\d+`, ""},
		{"respells", "", "groups .* spell both alike", ""},
		{"bad quantity", "", `groups .* "4 GB" is not a quantity`, ""},
		{"bad sizes", "", "groups .* minSize 6 and maxSize 5", ""},
		{"no template", "", "groups .* can never grow", ""},
		{"no resize", "", "groups .* grows by resize", ""},
		{"new IDs", "", "groups .* but after a restart", ""},
		{"lacks a grant", "", "groups .* no grant covers GET grant://other/machines", ""},
		{"hides an outage", "", "outage +listing succeeds", ""},
		{"deletes when listing", "", "", ""},
		{"deletes when listing", "--online --allow-post", "groups +listing tried DELETE", "GET"},
		{"deletes when listing", "--rehearse small", "groups +listing tried DELETE", "GET"},
		{"posts when listing", "--online", "groups +listing tried POST", ""},
		{"posts when listing", "--online --allow-post", "", "POST"},
		{"none", "--rehearse large", `scaling +it lists no group "large"`, ""},
		{"none", "--rehearse small", "scaling +create: the fixture makes no machines", "POST"},
	} {
		t.Run(test.flaw+" "+test.flags, func(t *testing.T) {
			s, cloud := s, &recorder{}
			s.T = t
			s.write("plugin.yaml", fmt.Sprintf("config: {flaw: %s}\nlimits: {claimTimeout: 10s}\nhttp: [{name: api, url: %q, methods: [GET, POST, DELETE]}]", test.flaw, serve(t, cloud)))
			if args := check(append(strings.Fields(test.flags), module)...); test.failure == "" {
				s.run("motley", args...).has("flawed passes")
			} else {
				s.fails(args...).has(`FAIL +`+test.failure, `FAIL.*\n( +A machine may be left.*\n)? +Fix: \w`)
			}
			if got := cloud.received(); got != test.received {
				t.Errorf("the cloud received %q, want %q", got, test.received)
			}
		})
	}
}

func TestCheckFailsWhatTheHostWouldRefuse(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	faulty := s.module("test/harness/fixtures/faulty")
	for manifest, want := range map[string]string{
		"config: {abi: 2}":                                         "load +it is written for ABI 2",
		"config: {whenListing: garbage}":                           "groups +listing failed: it answered garbage",
		"config: {whenListing: memory}":                            "groups +listing failed: it ran out of memory",
		"config: {whenListing: loop}\nlimits: {callTimeout: 50ms}": "groups +listing failed: it timed out",
		"sha256: " + strings.Repeat("a", 64):                       "manifest .* allows only the module",
		"http: [{url: example.com}]":                               `manifest .* http\[0\].url`,
	} {
		s.write("faulty.yaml", manifest)
		s.fails(check(faulty)...).has("FAIL +" + want)
	}
	s.write("onprem.yaml", "config: {lable: site}")
	s.fails(check(s.module("examples/onprem"))...).has(`FAIL +settings +config.lable: unknown key, and the nearest valid key is label\n`)
	s.write("onprem.yaml", "config: {label: site, sites: []}")
	s.fails(check("onprem.wasm.gz")...).has(`FAIL +load .* config needs label and sites\n +Fix: Make the manifest's config`)
	s.write("empty.wasm", "\x00asm\x01\x00\x00\x00")
	s.fails(check("empty.wasm")...).has("FAIL +load +it does not export a function describe")
	s.write("cut.wasm", "\x00asm\x01\x00\x00\x00\x01\x7f")
	s.fails(check("cut.wasm")...).has("FAIL +load")
	s.write("faulty.yaml", "{}")
	s.fails(check("faulty.yaml")...).has("name the module")
}

func TestCheckShowsNoSecretAndNoEscape(t *testing.T) {
	t.Parallel()
	s := newShell(t, "PASSWORD=open-sesame")
	s.write("faulty.yaml", `config: {prefix: {$env: PASSWORD, $sensitive: true, $default: other}, groups: [{name: a, template: {capacity: {cpu: "\e[2J"}}}]}`)
	output := s.fails(check(s.module("test/harness/fixtures/faulty"))...)
	if output.has(`reads +\$PASSWORD\n`, `\[masked\]`, ` \[2J cpu`); strings.Contains(output.text, "open-sesame") || strings.Contains(output.text, "\x1b") {
		t.Errorf("it printed:\n%q", output.text)
	}
}

func TestAnInterruptedRehearsalDeletesItsMachine(t *testing.T) {
	t.Parallel()
	cloud, ordered := fakecloud.New(), make(chan struct{})
	var made, deleted atomic.Bool
	s := newShell(t, "FAKECLOUD_URL="+serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && r.URL.RawQuery == "" && made.Load() {
			fmt.Fprint(w, "[]") // The machine never shows, so the rehearsal waits.
			return
		}
		cloud.ServeHTTP(w, r)
		if r.Method == http.MethodPost && !made.Swap(true) {
			close(ordered)
		}
		deleted.Store(r.Method == http.MethodDelete && r.URL.Path == "/machines/1")
	})))
	cmd := s.command("motley", check(s.module("examples/rest"), "--manifest", inCheckout("examples/rest/fakecloud/plugin.yaml"), "--rehearse", "small")...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		select {
		case <-ordered:
			_ = cmd.Process.Signal(os.Interrupt)
		case <-t.Context().Done():
		}
	}()
	if err := cmd.Wait(); err == nil || !deleted.Load() {
		t.Errorf("it ended with %v; deleted: %v", err, deleted.Load())
	}
}

func TestAProxys404IsNotADeletedMachine(t *testing.T) {
	t.Parallel()
	cloud := fakecloud.New()
	s := newShell(t, "FAKECLOUD_URL="+serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			http.NotFound(w, r)
			return
		}
		cloud.ServeHTTP(w, r)
	})))
	s.fails(check(s.module("examples/rest"), "--manifest", inCheckout("examples/rest/fakecloud/plugin.yaml"), "--rehearse", "small", "--timeout", "1s")...).
		has(`(?s)FAIL +scaling +deleting acme://1: .*HTTP 404.*but the machine is still listed.*remove it yourself.*any proxy`)
}

func TestRehearseHetzner(t *testing.T) {
	t.Parallel()
	cloud := project.Start(hetznersim.Options{})
	t.Cleanup(cloud.Close)
	s, old := newShell(t, cloud.Env...), cloud.AddPoolServer("workers")
	args := check(s.module("plugins/hetzner"), "--nodes", "0:3:cx23:fsn1:workers", "--cluster-name", "test")
	if s.run("motley", args...).has("skip +groups"); cloud.Count("") > 0 {
		t.Errorf("without --online it sent %d requests", cloud.Count(""))
	}
	s.run("motley", append(args, "--rehearse", "workers")...).has("workers: 1 machines", "ok +scaling +a second create returned the same machine", "ok +scaling +deleted")
	if left := cloud.Servers(); len(left) != 1 || left[0].ID != old.ID {
		t.Errorf("it left %+v", left)
	}
}

func TestRehearseAGroupThatTheCloudRuns(t *testing.T) {
	t.Parallel()
	cloud := awssim.New("eu-west-1", time.Now)
	cloud.AddLaunchConfiguration("small", "m5.large")
	cloud.AddGroup(awssim.Group{Name: "workers", Max: 3, Desired: 1, Zones: []string{"eu-west-1a"}, LaunchConfiguration: "small"})
	s := newShell(t, "AWS_ENDPOINT_URL="+serve(t, cloud), "AWS_REGION=eu-west-1", "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null",
		"AWS_ACCESS_KEY_ID="+awssim.AccessKeyID, "AWS_SECRET_ACCESS_KEY="+awssim.SecretAccessKey)
	s.run("motley", check(s.module("plugins/aws-passthrough"), "--nodes", "0:3:workers", "--rehearse", "workers")...).has("resized from 1 to 2", "ok +scaling +deleted")
	if desired, gone := cloud.Desired("workers"), cloud.Terminations(); desired != 1 || len(gone) != 1 {
		t.Errorf("it left a size of %d, after terminating %v", desired, gone)
	}
	cloud.AddGroup(awssim.Group{Name: "empty", Max: 3, Zones: []string{"eu-west-1a"}, LaunchConfiguration: "small"})
	s.run("motley", check("aws-passthrough.wasm.gz", "--nodes", "0:3:empty", "--rehearse", "empty", "--machines", "2", "--timeout", "1m")...).
		has("resized from 0 to 2", "deleted those side by side", "a delete was cut off")
	if desired := cloud.Desired("empty"); desired != 0 {
		t.Errorf("several machines at once left a size of %d", desired)
	}
}
