package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/cosign"
	"github.com/motley/motley/test/sim/registrysim"
)

func (r *clusterRig) isReady() bool { return r.Get("/readyz?plugins=all") == "ok\n" }

func firstServesDespite(rejection string) func(status.Plugin) bool {
	return func(p status.Plugin) bool { return p.Version == "1" && rejectedFor(rejection)(p) }
}

func TestANewPodPullsTheLastGoodImageOfATagThatHasMoved(t *testing.T) {
	t.Parallel()
	r, sim := newRegistryRig(t)
	image := sim.Host + "/acme:stable"
	good := publish(t, image, acme("1"))
	r.options.Files = map[string][]byte{"acme.yaml": []byte("image: " + image), "second.yaml": []byte("module: acme\norder: 200")}
	r.start()
	r.AwaitPlugin("second", runs("1"))
	r.awaitLedger(acme("1"), true)

	// The first fails by itself, and the second only beside its predecessor.
	bad := [][]byte{badAcme, acme("3", "claim", `{"claimed":true,"instance":"7"}`)}
	for i, cause := range []string{"ABI 2", `became "7"`} {
		publish(t, image, bad[i])
		lookUntil(r.Host, rejectedFor(cause))
		r.Loop(acmeNode)
		r.replacePod()
		r.AwaitPlugin("acme", firstServesDespite(cause))
		wantAcmeServes(t, r.Host, "1")
		r.WantProblem("acme", good, "serves meanwhile")
		if i == 0 { // It owns no node, so it has nothing against the other.
			r.AwaitPlugin("second", firstServesDespite(cause))
		}
	}
	r.poll("the verdict in the status ConfigMap", func() bool {
		err := r.delivery(time.Minute).Rollback(t.Context(), "acme", 0)
		return err != nil && strings.Contains(err.Error(), "\n  image: "+good+"\n")
	})
}

func TestRollbackLeavesTheSettingsAloneWhereOnlyTheTagHasMoved(t *testing.T) {
	t.Parallel()
	r, sim := newRegistryRig(t)
	image := sim.Host + "/acme:stable"
	good := publish(t, image, acme("1"))
	r.start()
	must(t, r.pushFile("acme.yaml", []byte("image: "+image), time.Minute))
	wantError(t, r.delivery(time.Minute).Rollback(t.Context(), "acme", 0), "image: "+sim.Host+"/acme@DIGEST")
	must(t, r.pushFile("acme.yaml", []byte("order: 7\nimage: "+image), time.Minute))
	publish(t, image, badAcme)
	r.poll("the verdict in the status ConfigMap", func() bool {
		r.Loop(acmeNode)
		report, err := status.Fetch(t.Context(), r.configMaps)
		return err == nil && len(report.Plugins) == 1 && report.Plugins[0].State == loader.Rejected
	})
	wantError(t, r.delivery(time.Minute).Rollback(t.Context(), "acme", 0), "nothing is changed\nThe module comes from the tag "+image)

	must(t, r.pushFile("acme.yaml", []byte("order: 7\nimage: "+good), time.Minute))
	r.AwaitPlugin("acme", runs("1"))
}

func TestAnUpdateWaitsForTheImageOfAPluginThatHasServed(t *testing.T) {
	t.Parallel()
	r, sim := newRegistryRig(t)
	image := sim.Host + "/acme:stable"
	publish(t, image, acme("1"))
	r.options.Files = map[string][]byte{"acme.yaml": []byte("image: " + image), "never.yaml": []byte("image: " + sim.Host + "/never:1")}
	r.start()
	r.awaitLedger(acme("1"), true)
	r.Await("readiness without a plugin that has never served", r.isReady)

	sim.Set(registrysim.Behaviour{Down: true})
	r.replacePod()
	r.AwaitPlugin("acme", rejectedFor("503"))
	r.AwaitPlugin("never", rejectedFor("503"))
	for range 3 {
		r.Loop(acmeNode)
		if r.isReady() || r.Get("/readyz") != "ok\n" {
			t.Fatal("the pod must start its autoscaler, and must not replace one that has the plugin")
		}
	}
	sim.Set(registrysim.Behaviour{})
	lookUntil(r.Host, runs("1"))
	r.Await("readiness", r.isReady)

	sim.Set(registrysim.Behaviour{Down: true})
	r.replacePod()
	r.AwaitPlugin("acme", rejectedFor("503"))
	must(t, os.WriteFile(filepath.Join(r.Dir, "acme.yaml"), []byte("disabled: true\nimage: "+image), 0o600))
	r.Await("readiness once the plugin is off", r.isReady)
}

func TestALedgerCannotBringInAnImageThatTheOperatorHasRuledOut(t *testing.T) {
	t.Parallel()
	r, sim := newRegistryRig(t)
	image := sim.Host + "/acme:stable"
	publish(t, image, acme("1"))
	r.options.Files = map[string][]byte{"acme.yaml": []byte("image: " + image)}
	r.start()
	r.awaitLedger(acme("1"), true)
	r.Stop()
	r.options.Clock = r.Clock
	recorded, err := r.configMaps.Get(t.Context(), source.StateConfigMap, metav1.GetOptions{})
	var state ledger.State
	must(t, err, json.Unmarshal([]byte(recorded.Data[ledger.StateKey]), &state))
	if state.Plugins["acme"].ImageDigest == "" {
		t.Fatalf("the ledger has %+v", state.Plugins)
	}

	r.options.Files["acme.yaml"] = []byte("image: " + publish(t, image, badAcme))
	r.start().AwaitPlugin("acme", rejectedFor("ABI 2"))
	r.wantNoRevision("its files are gone")

	// The update that brings the key must not wait for what the key refuses.
	r.options.Files["acme.yaml"] = []byte("image: " + image)
	r.options.Server.TrustedKeys = []string{newSigner(t).file}
	r.replacePod()
	r.AwaitPlugin("acme", rejectedFor("not signed"))
	r.wantNoRevision("cannot serve: its image cannot be used: it is not signed")
	r.Await("readiness", r.isReady)
}

func TestTheLastGoodImageServesUnderAnotherTrustedSignature(t *testing.T) {
	t.Parallel()
	retired, next := cosign.NewKey(t), cosign.NewKey(t)
	r, sim := newRegistryRig(t)
	image := sim.Host + "/acme:stable"
	good := publish(t, image, acme("1"))
	retired.Sign(good)
	r.options.Files = map[string][]byte{"acme.yaml": []byte("image: " + image)}
	r.options.Server.TrustedKeys = []string{retired.Public}
	r.start()
	r.awaitLedger(acme("1"), true)

	next.Sign(good)
	publish(t, image, acme("2"))
	r.options.Server.TrustedKeys = []string{next.Public}
	r.replacePod()
	r.AwaitPlugin("acme", firstServesDespite("not signed"))
}

func TestAMistakeBesideAnImageWithdrawsItFromNoPlugin(t *testing.T) {
	t.Parallel()
	r, sim := newRegistryRig(t)
	written := "image: " + publish(t, sim.Host+"/acme:1", acme("1"))
	r.options.Files = map[string][]byte{"acme.yaml": []byte(written), "second.yaml": []byte("module: acme\norder: 200")}
	r.start().AwaitPlugin("second", runs("1"))
	r.Write("acme.yaml", []byte(written+"\r\nordr: 7\r\n"))
	r.AwaitPlugin("acme", firstServesDespite("ordr"))
	r.AwaitPlugin("second", firstServesDespite("ordr"))
}
