package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/registry"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/tinywasm"
	"github.com/motley/motley/test/sim/registrysim"
)

// publish returns the image's reference by digest.
func publish(tb testing.TB, image string, wasm []byte) string {
	tb.Helper()
	ref, err := registry.ParseReference(image)
	must(tb, err)
	digest, err := registry.Publisher{}.Publish(tb.Context(), ref, "acme.wasm", wasm)
	must(tb, err)
	return ref.Repository() + "@" + digest
}

// lookUntil moves the clock, which makes the host look at its registries again, until acme is as wanted.
func lookUntil(h *hosttest.Host, done func(status.Plugin) bool) {
	h.Await("a look at the registry", func() bool {
		h.Loop(acmeNode)
		return done(h.Plugin("acme"))
	})
}

func newRegistryRig(t *testing.T) (*clusterRig, *registrysim.Registry) {
	r, sim := newClusterRig(t), registrysim.New(t, registrysim.Options{})
	r.options.Server.AllowURLs = []string{"http://" + sim.Host}
	return r, sim
}

func (r *clusterRig) putSecret(name string, annotations, data map[string]string) {
	r.tb.Helper()
	secrets := r.cluster.Client.CoreV1().Secrets(r.options.Server.Namespace)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations}, StringData: data}
	if _, err := secrets.Update(r.tb.Context(), secret, metav1.UpdateOptions{}); err != nil {
		_, err = secrets.Create(r.tb.Context(), secret, metav1.CreateOptions{})
		must(r.tb, err)
	}
}

func TestATagIsFollowedThroughTrialsOutagesAndRestarts(t *testing.T) {
	t.Parallel()
	sim := registrysim.New(t, registrysim.Options{})
	image := sim.Host + "/acme:stable"
	pinned := publish(t, image, acme("1"))
	h := hosttest.Start(t, hosttest.Options{Files: map[string][]byte{"acme.yaml": []byte("order: 7\nimage: " + image)}})
	if p := h.AwaitPlugin("acme", runs("1")); !strings.HasSuffix(pinned, "@"+p.ImageDigest) || !strings.HasPrefix(p.Source, "image "+image) {
		t.Errorf("the plugin is %+v", p)
	}
	wantAcmeServes(t, h, "1")

	publish(t, image, acme("2"))
	lookUntil(h, runs("2"))
	publish(t, image, acme("3", "claim", `{"claimed":true,"instance":"7"}`))
	lookUntil(h, rejectedFor(`"acme://7" became "7"`))
	wantAcmeServes(t, h, "2")
	publish(t, image, acme("2"))
	lookUntil(h, runs("2"))

	sim.Set(registrysim.Behaviour{Down: true})
	lookUntil(h, func(p status.Plugin) bool { return runs("2")(p) && p.PullFailure != "" })
	h.WantProblem("acme", "warning", "pulled before serves on", "503")
	h.Write("acme.yaml", []byte("order: 8\nimage: "+image))
	h.AwaitPlugin("acme", func(p status.Plugin) bool { return runs("2")(p) && p.Order == 8 })

	// Only the image differs from the last good manifest, of which there is no copy.
	h.Write("acme.yaml", []byte("order: 8\nimage: "+sim.Host+"/acme:next"))
	h.AwaitPlugin("acme", rejectedFor("503"))
	h = h.Restart()
	h.AwaitPlugin("acme", rejectedFor("503"))
	wantAcmeServes(t, h, "2")
	h.WantProblem("acme", "the cache directory", "serves meanwhile")

	sim.Set(registrysim.Behaviour{Hang: true})
	h = h.Restart()
	wantAcmeServes(t, h, "2")
	sim.Set(registrysim.Behaviour{})
	publish(t, sim.Host+"/acme:next", acme("4"))
	lookUntil(h, runs("4"))

	must(t, os.Remove(filepath.Join(h.Dir, "acme.yaml")))
	h.AwaitPlugin("acme", gone)
	sim.Requests()
	for range 12 {
		h.Loop()
	}
	if got := sim.Requests(); got != nil {
		t.Errorf("a plugin that is gone still causes %q", got)
	}
}

func TestARegistryThatHangsHoldsUpNoOtherPlugin(t *testing.T) {
	t.Parallel()
	slow, quick := registrysim.New(t, registrysim.Options{}), registrysim.New(t, registrysim.Options{})
	stuck := publish(t, slow.Host+"/stuck:1", tinywasm.Claimer("stuck://", "1"))
	slow.Set(registrysim.Behaviour{Hang: true})
	// The clock stands still, so the patience of a start never runs out.
	h := hosttest.Start(t, hosttest.Options{Files: map[string][]byte{
		"stuck.yaml":  []byte("image: " + stuck),
		"acme.yaml":   []byte("image: " + publish(t, quick.Host+"/acme:1", acme("1"))),
		"second.yaml": []byte("module: acme\norder: 200"),
		"off.yaml":    []byte("when: {$env: UNSET}\nimage: " + quick.Host + "/off:1"),
	}})
	h.AwaitPlugin("second", runs("1"))
	h.AwaitPlugin("off", func(p status.Plugin) bool { return p.State == loader.Off })
	// A rolling update does wait. Under load the pull may have timed out by now.
	if answer := h.Get("/readyz?plugins=all"); h.Plugin("stuck").State == loader.Loading && answer == "ok\n" {
		t.Error("the pod would replace one that has the plugin")
	}
	h.Write("acme.yaml", []byte("image: "+publish(t, quick.Host+"/acme:2", acme("2"))))
	h.AwaitPlugin("acme", runs("2"))
	h.AwaitPlugin("second", runs("2"))
	if p := h.Plugin("stuck"); p.ActiveDigest != "" {
		t.Errorf("the stuck plugin is %+v", p)
	}
	if got := strings.Join(quick.Requests(), "\n"); strings.Contains(got, "/off/") {
		t.Errorf("a plugin that is off is pulled:\n%s", got)
	}
	slow.Set(registrysim.Behaviour{})
	h.Await("the stuck plugin", func() bool {
		h.Loop()
		return runs("1")(h.Plugin("stuck"))
	})
}

func TestImagesTakeOnlyPartOfTheMemoryLimit(t *testing.T) {
	t.Parallel()
	r, sim := newRegistryRig(t)
	r.options.Env = map[string]string{"MOTLEY_MEMORY_LIMIT": "480Mi"}
	r.start()
	layer := `{"layers": [{"mediaType": "application/wasm", "digest": "sha256:%s", "size": %d}]}`
	sim.Put(t, "/v2/acme/manifests/1", "application/vnd.oci.image.manifest.v1+json", fmt.Appendf(nil, layer, pack.Digest(nil), 41<<20))
	r.put("acme", map[string][]byte{"plugin.yaml": []byte("image: " + sim.Host + "/acme:1")})
	r.awaitRejection("acme", "there is no room for its module, of 41 MiB")
	if got := strings.Join(sim.Requests(), "\n"); strings.Contains(got, "/blobs/") {
		t.Errorf("the module is asked for:\n%s", got)
	}
}

func TestAConfigMapsImage(t *testing.T) {
	t.Parallel()
	r, sim := newRegistryRig(t)
	r.options.Files = map[string][]byte{"operators.yaml": []byte("module: acme\norder: 200")}
	r.start()
	manifest := func(tag string) []byte {
		return []byte("image: " + sim.Host + "/acme:" + tag + "\nimagePull: {username: robot, password: {$secret: pull/password}}")
	}
	publish(t, sim.Host+"/acme:1", acme("1"))
	publish(t, sim.Host+"/acme:2", badAcme)
	sim.Set(registrysim.Behaviour{Login: "token"})
	r.put("acme", map[string][]byte{"plugin.yaml": []byte("image: 127.0.0.1:1/acme:1")})
	r.awaitRejection("acme", "only the operator can grant")
	r.put("acme", map[string][]byte{"plugin.yaml": []byte("image: " + sim.Host + "/acme:1")})
	r.awaitRejection("acme", "refuses access")
	r.putSecret("pull", map[string]string{"motley/plugins": "acme", "motley/urls": "http://" + sim.Host}, map[string]string{"password": registrysim.Password})
	r.put("acme", map[string][]byte{"plugin.yaml": manifest("1"), "acme.wasm": acme("0")})
	r.awaitRejection("acme", "there are two modules")

	must(t, r.pushFile("acme.yaml", manifest("1"), time.Minute))
	wantAcmeServes(t, r.Host, "1")
	r.AwaitPlugin("operators", rejectedFor("--allow-override operators"))
	r.awaitLedger(acme("1"), true)

	// A new pod has no copy, and pulls the image of the manifest that push has kept.
	r.put("acme", map[string][]byte{"plugin.yaml": manifest("2")})
	r.awaitRejection("acme", "ABI 2")
	r.replacePod()
	r.AwaitPlugin("acme", rejectedFor("ABI 2"))
	wantAcmeServes(t, r.Host, "1")

	sim.Close()
	r.Host = r.Restart()
	r.AwaitPlugin("acme", rejectedFor("connection refused"))
	wantAcmeServes(t, r.Host, "1")
	if all := r.Log() + r.events() + r.Get("/status"); strings.Contains(all, registrysim.Password) || strings.Contains(all, registrysim.Token) {
		t.Errorf("a credential shows:\n%s", all)
	}
	r.replacePod()
	r.AwaitPlugin("acme", rejectedFor("connection refused"))
	r.wantNoRevision("its image cannot be pulled")
}
