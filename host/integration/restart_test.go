package integration

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
	"github.com/motley/motley/test/sim/hetznersim"
)

var badAcme = acme("2", "describe", `{"abi":2}`)

// push delivers a module as `motley plugin push` does.
func (r *clusterRig) push(wasm []byte, timeout time.Duration) {
	r.tb.Helper()
	must(r.tb, r.pushFile("acme.wasm", wasm, timeout))
}

// awaitLedger loops until the ledger names a module, or until it no longer does.
func (r *clusterRig) awaitLedger(wasm []byte, named bool) {
	r.tb.Helper()
	r.poll("the ledger", func() bool { return r.ledgerSays(wasm, named) })
}

func (r *clusterRig) ledgerSays(wasm []byte, named bool) bool {
	state, err := r.configMaps.Get(r.tb.Context(), source.StateConfigMap, metav1.GetOptions{})
	return err == nil && strings.Contains(fmt.Sprintf("%s", source.Contents(state)), pack.Digest(wasm)) == named
}

// replacePod starts a host with no copies in its cache: they go by the --plugins directory, which is new.
func (r *clusterRig) replacePod() {
	r.Stop()
	r.options.Clock = r.Clock
	r.start()
}

func (r *clusterRig) wantNoRevision(words ...string) {
	r.tb.Helper()
	if groups := r.Loop(acmeNode).Groups; len(groups) > 0 {
		r.tb.Errorf("Cluster Autoscaler hears of %v", groups)
	}
	r.WantProblem(append(words, "acme", "rejected", "No revision of it is running")...)
}

func TestABadConfigMapChangesNothingAfterARestart(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t).start()
	r.put("acme", map[string][]byte{"acme.wasm": acme("1"), "plugin.yaml": []byte("order: 7")})
	r.awaitLedger(acme("1"), true)
	for _, update := range badUpdates(t) {
		r.put("acme", update.files)
		r.AwaitPlugin("acme", rejectedFor(update.cause))
		r.Loop(acmeNode)
		r.Host = r.Restart()
		if p := r.Plugin("acme"); !rejectedFor(update.cause)(p) || p.Order != 7 {
			t.Fatalf("%s: after a restart the plugin is %+v", update.cause, p)
		}
		wantAcmeServes(t, r.Host, "1")
		r.WantProblem("acme", "the cache directory", "serves meanwhile")
	}

	r.replacePod()
	r.wantNoRevision("The last good one, with the digest "+pack.Digest(acme("1"))[:12], "its files are gone")
}

func TestANewPodFindsTheRevisionThatPushKept(t *testing.T) {
	t.Parallel()
	r, good := newClusterRig(t).start(), tinywasm.Padded(acme("1"), 2*pack.ConfigMapSize)
	r.push(good, time.Minute)
	r.awaitLedger(good, true)
	r.push(badAcme, 0)
	r.replacePod()
	wantAcmeServes(t, r.Host, "1")
	r.WantProblem("acme", "ABI 2", "ConfigMap acme-revision-1 serves meanwhile")

	// What the operator has turned off stays off, whatever is kept.
	r.put("acme", map[string][]byte{"plugin.yaml": []byte("disabled: true")})
	r.awaitLedger(good, false)
	r.put("acme", map[string][]byte{"acme.wasm": badAcme})
	r.replacePod()
	r.wantNoRevision()
}

func TestAPluginThatWasTurnedOffWhileMotleyWasDownIsNotBroughtBack(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t).start()
	r.push(acme("1"), time.Minute)
	r.awaitLedger(acme("1"), true)
	r.Stop()
	r.put("acme", map[string][]byte{"plugin.yaml": []byte("disabled: true")})
	r.replacePod()
	r.awaitLedger(acme("1"), false)
}

func TestALowerSourcesModuleDoesNotReplaceOneThatIsLost(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t)
	r.options.Server.AllowOverride, r.options.Files = []string{"acme"}, map[string][]byte{"acme.wasm": acme("0"), "acme.yaml": []byte("order: 7")}
	r.put("acme", map[string][]byte{"acme.wasm": badAcme})
	wantAcmeServes(t, r.start().Host, "0")

	r.put("acme", map[string][]byte{"acme.wasm": acme("1")})
	r.awaitLedger(acme("1"), true)
	r.put("acme", map[string][]byte{"acme.wasm": badAcme})
	r.replacePod()
	r.wantNoRevision("its files are gone")
}

func TestABadModuleInTheDirectoryChangesNothingAfterARestart(t *testing.T) {
	t.Parallel()
	opts := hosttest.Options{Files: map[string][]byte{"acme.wasm": acme("1"), "acme.yaml": []byte("order: 7")}}
	opts.Server.StateDir = t.TempDir()
	h := hosttest.Start(t, opts)
	wantAcmeServes(t, h, "1")
	h.Write("acme.wasm", badAcme)
	h.AwaitPlugin("acme", rejectedFor("ABI 2"))
	h = h.Restart()
	wantAcmeServes(t, h, "1")

	h.Write("acme.wasm", acme("3"))
	h.AwaitPlugin("acme", runs("3"))
	wantAcmeServes(t, h, "3")
}

func TestTheBundledPluginServesAgainOnlyUnderAManifestThatCanBeRead(t *testing.T) {
	t.Parallel()
	r, cluster := newHetznerRig(t, hetznersim.Options{}, "0:5:cx23:fsn1:a"), newClusterRig(t)
	r.options.Server.Cluster, r.options.Server.Namespace = cluster.options.Server.Cluster, cluster.options.Server.Namespace
	cluster.Host = r.start().Host
	cluster.awaitLedger(modules.Build(t, "plugins/hetzner"), true)

	cluster.put("hetzner", map[string][]byte{"plugin.yaml": []byte("{}"), "hetzner.wasm": badAcme})
	r.Host = r.Restart()
	if p := r.Plugin("hetzner"); p.State != loader.Rejected || r.Loop().Groups["a"].Max != 5 {
		t.Errorf("after a bad update, the plugin is %+v", p)
	}

	cluster.put("hetzner", map[string][]byte{"plugin.yaml": []byte("disabled: true\n\torder: 10")})
	r.Host = r.Restart()
	if groups := r.Loop().Groups; len(groups) > 0 {
		t.Errorf("under a manifest that cannot be read, there are the groups %v", groups)
	}
	r.WantProblem("hetzner", "line 2", "No revision of it is running", "another source")
}

// withoutLedger is a way to the API server on which the ledger does not answer.
type withoutLedger struct{ http.RoundTripper }

func (w withoutLedger) RoundTrip(req *http.Request) (*http.Response, error) {
	if strings.HasSuffix(req.URL.Path, "/"+source.StateConfigMap) {
		return nil, errors.New("the cable is cut")
	}
	return w.RoundTripper.RoundTrip(req)
}

func TestALowerSourcesModuleWaitsForALedgerThatIsAway(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t)
	r.options.Server.AllowOverride, r.options.Files = []string{"acme"}, map[string][]byte{"acme.wasm": acme("0"), "acme.yaml": []byte("order: 7")}
	r.options.Server.Cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return withoutLedger{next} })
	r.put("acme", map[string][]byte{"acme.wasm": badAcme})
	r.start().wantNoRevision()
}

func TestACompileDoesNotHoldUpItsOwnUndoing(t *testing.T) {
	t.Parallel()
	h := hosttest.Start(t, hosttest.Options{Files: map[string][]byte{"acme.wasm": acme("1")}})
	// No cache knows this module, or how its compile ends.
	h.Write("acme.wasm", tinywasm.Padded(tinywasm.Branching("acme://", 200_000), 1+rand.IntN(1<<20)))
	h.Await("its trial to begin", func() bool { return h.Plugin("acme").State == loader.Loading })
	h.Write("acme.wasm", acme("2"))
	h.AwaitPlugin("acme", runs("2"))
	if strings.Contains(h.Log(), "plugin rejected") {
		t.Errorf("the compile ran to its end:\n%s", h.Log())
	}
}

func TestAnAcceptedRevisionIsTheLastGoodOneWithoutALoop(t *testing.T) {
	t.Parallel()
	opts := hosttest.Options{Files: map[string][]byte{"acme.wasm": acme("1")}}
	opts.Server.StateDir = t.TempDir()
	h := hosttest.Start(t, opts)
	restartOnABadUpdate := func(want string) {
		t.Helper()
		h.AwaitPlugin("acme", runs(want))
		h.Stop()
		h.Write("acme.wasm", badAcme)
		h = h.Restart()
		if p := h.Plugin("acme"); !rejectedFor("ABI 2")(p) || p.Version != want {
			t.Fatalf("version %s was accepted, and after a restart the plugin is %+v", want, p)
		}
	}
	restartOnABadUpdate("1") // The ledger names none.
	wantAcmeServes(t, h, "1")
	h = h.Restart()
	h.Write("acme.wasm", acme("3"))
	restartOnABadUpdate("3") // The ledger names the first.
	wantAcmeServes(t, h, "3")
}

func TestTheReplicaInChargeRecordsARevisionBeforeTheNextLoop(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t).start()
	r.push(acme("1"), time.Minute)
	r.awaitLedger(acme("1"), true)
	r.put("acme", map[string][]byte{"acme.wasm": acme("3")})
	r.Await("the ledger to name the update", func() bool {
		r.Clock.Step(100 * time.Millisecond)
		return r.ledgerSays(acme("3"), true)
	})
}

func TestACopyInTheCacheYieldsToALedgerThatHasMovedOn(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t).start()
	r.push(acme("1"), time.Minute)
	first := r.Host
	r.replacePod()
	r.push(acme("3"), time.Minute)
	r.awaitLedger(acme("3"), true)
	r.Stop()
	r.push(badAcme, 0)
	wantAcmeServes(t, first.Restart(), "3")
}
