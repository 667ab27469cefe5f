package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/tinywasm"
)

// clusterRig is a namespace of the real API server, and a host that watches it.
type clusterRig struct {
	*hosttest.Host
	tb         testing.TB
	cluster    *controlplane.Cluster
	options    hosttest.Options
	configMaps typedv1.ConfigMapInterface
}

func newClusterRig(tb testing.TB) *clusterRig {
	r := &clusterRig{tb: tb, cluster: controlplane.Shared(tb)}
	r.options.Server.Cluster, r.options.Server.Namespace = rest.CopyConfig(r.cluster.Config), r.cluster.Namespace(tb)
	r.configMaps = r.cluster.Client.CoreV1().ConfigMaps(r.options.Server.Namespace)
	return r
}

func (r *clusterRig) start() *clusterRig {
	r.Host = hosttest.Start(r.tb, r.options)
	return r
}

func (r *clusterRig) store(configMap *corev1.ConfigMap) {
	r.tb.Helper()
	_, err := r.configMaps.Update(r.tb.Context(), configMap, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = r.configMaps.Create(r.tb.Context(), configMap, metav1.CreateOptions{})
	}
	must(r.tb, err)
}

func (r *clusterRig) put(name string, files map[string][]byte) {
	r.tb.Helper()
	r.store(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{source.PluginLabel: name}}, BinaryData: files})
}

func (r *clusterRig) remove(name string) {
	r.tb.Helper()
	must(r.tb, r.configMaps.Delete(r.tb.Context(), name, metav1.DeleteOptions{}))
}

func (r *clusterRig) events() string {
	events, err := r.cluster.Client.CoreV1().Events(r.options.Server.Namespace).List(r.tb.Context(), metav1.ListOptions{})
	must(r.tb, err)
	var lines strings.Builder
	for _, e := range events.Items {
		fmt.Fprintf(&lines, "%s/%s %s %s: %s\n", e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Type, e.Reason, e.Message)
	}
	return lines.String()
}

func (r *clusterRig) awaitRejection(name, cause string) {
	r.tb.Helper()
	r.AwaitPlugin(name, rejectedFor(cause))
	r.Await("an Event about "+cause, func() bool {
		return slices.ContainsFunc(strings.Split(r.events(), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "ConfigMap/"+name+" Warning PluginRejected") && strings.Contains(line, cause)
		})
	})
}

// poll moves the clock until done, which makes the host read its Secrets again.
func (r *clusterRig) poll(what string, done func() bool) {
	r.tb.Helper()
	r.Await(what, func() bool {
		r.Loop(acmeNode)
		return done()
	})
}

func TestABadConfigMapChangesNothing(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t).start()
	r.put("acme", map[string][]byte{"acme.wasm": acme("1")})
	r.AwaitPlugin("acme", runs("1"))
	wantAcmeServes(t, r.Host, "1")
	for _, update := range badUpdates(t) {
		r.put("acme", update.files)
		r.awaitRejection("acme", update.cause)
		wantAcmeServes(t, r.Host, "1")
	}
	if events := r.events(); !strings.Contains(events, "ConfigMap/acme Normal PluginLoaded") {
		t.Errorf("the Events are\n%s", events)
	}
	r.remove("acme")
	r.AwaitPlugin("acme", gone)
}

func TestPartsArriveInAnyOrder(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t).start()
	r.put("acme", map[string][]byte{"acme.wasm": acme("1")})
	r.AwaitPlugin("acme", runs("1"))

	configMaps := source.ToConfigMaps("", "acme", "acme.wasm", tinywasm.Padded(acme("2"), 2*pack.ConfigMapSize), nil)
	r.store(configMaps[3])
	r.store(configMaps[2])
	r.store(configMaps[0])
	r.awaitRejection("acme", "part 2 of 3 is missing")
	spoiled := configMaps[1].DeepCopy()
	spoiled.BinaryData["part"][0]++
	r.store(spoiled)
	r.awaitRejection("acme", "its parts have the digest")
	wantAcmeServes(t, r.Host, "1")

	r.store(configMaps[1])
	r.AwaitPlugin("acme", runs("2"))
	wantAcmeServes(t, r.Host, "2")
}

func TestAConfigMapOverridesTheOperatorOnlyWhereAllowed(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t)
	r.options.Server.AllowOverride = []string{"allowed"}
	r.options.Files = map[string][]byte{
		"acme.wasm": acme("1"), "acme.yaml": []byte("order: 7"),
		"allowed.wasm": tinywasm.Claimer("b://", "1"), "allowed.yaml": []byte("order: 8"),
	}
	r.start()
	r.put("acme", map[string][]byte{"acme.wasm": acme("2")})
	r.put("allowed", map[string][]byte{"allowed.wasm": tinywasm.Claimer("b://", "2")})
	r.awaitRejection("acme", "--allow-override acme")
	if p := r.AwaitPlugin("allowed", runs("2")); p.Order != 8 {
		t.Errorf("the new module did not keep the operator's settings: %+v", p)
	}

	// After a restart, the operator's revision is still the one that runs.
	r.Host = r.Restart()
	wantAcmeServes(t, r.Host, "1")
	r.WantProblem("acme", "rejected", "acme.yaml serves meanwhile")

	r.Write("acme.yaml", []byte("sha256: "+pack.Digest(acme("2"))))
	r.AwaitPlugin("acme", runs("2"))
	r.put("acme", map[string][]byte{"acme.wasm": acme("3")})
	r.awaitRejection("acme", "but the manifest's sha256 is")
	wantAcmeServes(t, r.Host, "2")

	r.remove("allowed")
	r.AwaitPlugin("allowed", runs("1"))

	// With its module gone, a plugin is withdrawn even though the operator's manifest stays.
	must(t, os.Remove(filepath.Join(r.Dir, "acme.wasm")))
	r.remove("acme")
	r.AwaitPlugin("acme", func(p status.Plugin) bool { return p.ActiveDigest == "" && strings.Contains(p.Rejection, "no module") })
}

func TestASecretIsUsedOnlyAsItAllowsAndIsNeverShown(t *testing.T) {
	t.Parallel()
	const firstToken, secondToken, userData = "first-token-0123456789", "second-token-0123456789", "join-with-this-password"
	r, cloud := newClusterRig(t), newListingServer(t, `{"groups": []}`)
	secret := func(token, annotations string) {
		r.cluster.Apply(t, r.options.Server.Namespace, fmt.Sprintf(
			"{apiVersion: v1, kind: Secret, metadata: {name: acme, annotations: {%s}}, stringData: {token: %q, userData: %q}}", annotations, token, userData))
	}
	optedIn := fmt.Sprintf("motley/plugins: spy, motley/urls: %q, motley/readable-keys: userData", cloud.URL)
	spy := func(tell string) {
		r.put("spy", map[string][]byte{"plugin.yaml": fmt.Appendf(nil,
			"module: faulty\nlistEvery: 10s\nconfig: {url: %q, tell: %s, reason: %[2]s, prefix: 'acme://'}\nhttp: [{url: %[1]q, bearer: {$secret: acme/token}}]", cloud.URL, tell)})
	}
	r.options.Files = map[string][]byte{"faulty.wasm": modules.Build(t, "test/harness/fixtures/faulty")}
	r.options.Server.AllowURLs = []string{cloud.URL}
	secret(firstToken, "")
	r.start()

	spy("nothing")
	r.awaitRejection("spy", "has not opted in")
	secret(firstToken, optedIn)
	r.poll("the opt-in to count", func() bool { return r.Plugin("spy").State == loader.Active })
	spy("{$secret: acme/token}")
	r.awaitRejection("spy", "the plugin could read it")
	spy("{$env: HOME}")
	r.awaitRejection("spy", "only a manifest in the --plugins directory")
	spy("{$secret: acme/userData}")
	r.AwaitPlugin("spy", runs("1.0.0"))

	secret(secondToken+"\n", optedIn)
	r.poll("the new token", func() bool { return cloud.authorization.Load() == "Bearer "+secondToken })
	wantRoute(t, r.Host, "n7", "spy", diagnose.Fixed, "[masked]")
	secret(secondToken, "")
	r.poll("requests to stop", func() bool {
		_, stopped := r.Problem("listing failed", "has not opted in")
		return stopped
	})

	shown := r.Log() + r.Get("/status") + r.Get("/routes") + r.Get("/metrics") + r.events()
	for _, value := range []string{firstToken, secondToken, userData} {
		if strings.Contains(shown, value) || !strings.Contains(shown, "Bearer [masked]") {
			t.Errorf("%s is shown, or the plugin did not tell what it saw:\n%s", value, shown)
		}
	}
}

// cable is a way to the API server that a test can cut.
type cable struct {
	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

func (c *cable) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cut {
		return nil, errors.New("the cable is cut")
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, network, address)
	if err == nil {
		c.conns = append(c.conns, conn)
	}
	return conn, err
}

func (c *cable) setCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut = cut
	for _, conn := range c.conns {
		_ = conn.Close()
	}
}

func TestLosingTheAPIServerChangesNothingThatIsLoaded(t *testing.T) {
	t.Parallel()
	r, wire := newClusterRig(t), &cable{}
	r.options.Server.Cluster.Dial = wire.dial
	r.cluster.Apply(t, r.options.Server.Namespace,
		"{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {motley/plugins: acme, motley/readable-keys: k}}, stringData: {k: v}}")
	manifest := []byte("config: {k: {$secret: s/k}}")
	r.put("acme", map[string][]byte{"acme.wasm": acme("1"), "plugin.yaml": manifest})
	r.start()

	wire.setCut(true)
	r.put("acme", map[string][]byte{"acme.wasm": acme("2"), "plugin.yaml": manifest})
	r.poll("the loss to be reported", func() bool {
		_, reported := r.Problem("ConfigMaps cannot be read")
		return reported
	})
	wantAcmeServes(t, r.Host, "1")
	if p := r.Plugin("acme"); p.State != loader.Active || strings.Count(r.Log(), "ConfigMaps cannot be read") != 1 {
		t.Errorf("the plugin is %+v, with the log\n%s", p, r.Log())
	}

	wire.setCut(false)
	r.AwaitPlugin("acme", runs("2"))
	wantAcmeServes(t, r.Host, "2")
}

func TestTheActiveReplicaPublishesItsStatus(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t)
	r.options.Clock = hosttest.NewClock()
	published := func(replica string, active bool) func() bool {
		return func() bool {
			report, err := status.Fetch(t.Context(), r.configMaps)
			return err == nil && report.Replica == replica && report.Active == active && report.Ready
		}
	}
	r.options.Server.Replica = "leader"
	r.start().poll("the leader's report", published("leader", true))

	r.options.Server.Replica = "standby"
	standby := hosttest.Start(t, r.options)
	standby.Write("acme.wasm", acme("1"))
	standby.AwaitPlugin("acme", runs("1"))
	for range 5 {
		if r.Loop(); !published("leader", true)() {
			t.Fatal("the standby wrote over the leader's report")
		}
	}
	r.Stop()
	standby.Await("the standby's report", func() bool {
		standby.Clock.Step(hosttest.ScanInterval)
		return published("standby", false)()
	})
}
