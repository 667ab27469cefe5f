package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/cli/push"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/cosign"
	"github.com/motley/motley/test/harness/tinywasm"
	"github.com/motley/motley/test/sim/registrysim"
)

// signer writes the bare signatures of `cosign sign-blob`, so that these tests run without cosign.
// The package signature holds that form against the real one.
type signer struct {
	tb       testing.TB
	private  *ecdsa.PrivateKey
	file, id string
}

func newSigner(tb testing.TB) signer {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(tb, err)
	public, err := x509.MarshalPKIXPublicKey(private.Public())
	file := filepath.Join(tb.TempDir(), "cosign.pub")
	must(tb, err, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), 0o600))
	return signer{tb, private, file, pack.Digest(public)}
}

func (s signer) sign(data []byte) []byte {
	sum := sha256.Sum256(data)
	raw, err := ecdsa.SignASN1(rand.Reader, s.private, sum[:])
	must(s.tb, err)
	return base64.StdEncoding.AppendEncode(nil, raw)
}

func (r *clusterRig) delivery(timeout time.Duration) *push.Delivery {
	return &push.Delivery{
		ConfigMaps: r.configMaps, Namespace: r.options.Server.Namespace, Out: io.Discard, Timeout: timeout,
		Waiting: func(string) func() { return func() {} },
	}
}

// pushFile delivers a module or a manifest as `motley plugin push` does, with a signature beside it if one is given.
func (r *clusterRig) pushFile(name string, data []byte, timeout time.Duration, signature ...byte) error {
	r.tb.Helper()
	path := filepath.Join(r.tb.TempDir(), name)
	must(r.tb, os.WriteFile(path, data, 0o600))
	if signature != nil {
		must(r.tb, os.WriteFile(path+".sig", signature, 0o600))
	}
	plugin, err := push.Read(path, "", "")
	must(r.tb, err)
	must(r.tb, plugin.ReadSignatures(path, nil))
	return r.delivery(timeout).Push(r.tb.Context(), plugin)
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want an error with %q", err, cause)
	}
}

func TestOnlyASignedModuleRunsFromAConfigMap(t *testing.T) {
	t.Parallel()
	r, own, stranger := newClusterRig(t), newSigner(t), newSigner(t)
	r.options.Server.TrustedKeys = []string{newSigner(t).file, own.file}
	r.options.Files = map[string][]byte{"local.wasm": tinywasm.Claimer("local://", "1")}
	r.start().AwaitPlugin("local", runs("1"))

	r.put("acme", map[string][]byte{"acme.wasm": acme("1")})
	r.awaitRejection("acme", "it is not signed")
	r.put("acme", map[string][]byte{"acme.wasm": acme("1"), "acme.wasm.SIG": own.sign(acme("1"))})
	if p := r.AwaitPlugin("acme", runs("1")); !slices.Equal(p.SignedBy, []string{own.id}) {
		t.Errorf("it is signed by %q", p.SignedBy)
	}
	wantError(t, r.pushFile("acme.wasm", acme("2"), time.Minute), "it is not signed")
	wantError(t, r.pushFile("acme.wasm", acme("2"), time.Minute, stranger.sign(acme("2"))...), "not by a trusted key")
	wantError(t, r.pushFile("acme.wasm", acme("2"), time.Minute, own.sign(acme("1"))...), "is for other content")
	r.AwaitPlugin("acme", runs("1")) // The signature is back with its module.

	packed, large := zstdOf(t, acme("3")), tinywasm.Padded(acme("5"), 2*pack.ConfigMapSize)
	for i, form := range []struct {
		file         string
		data, signed []byte
	}{
		{"acme.wasm", acme("2"), acme("2")},
		{"acme.wasm.zst", packed, packed},
		{"acme.wasm.zst", zstdOf(t, acme("4")), acme("4")},
		{"acme.wasm", large, large},
	} {
		must(t, r.pushFile(form.file, form.data, time.Minute, own.sign(form.signed)...))
		wantAcmeServes(t, r.Host, fmt.Sprint(i+2))
	}
	must(t, r.pushFile("acme.yaml", []byte("order: 7"), time.Minute))
	r.awaitLedger(large, true)

	// Both kinds of copy hold the signature.
	r.put("acme", map[string][]byte{"acme.wasm": acme("6")})
	r.awaitRejection("acme", "it is not signed")
	r.Host = r.Restart()
	wantAcmeServes(t, r.Host, "5")
	r.replacePod()
	wantAcmeServes(t, r.Host, "5")
	must(t, r.delivery(time.Minute).Rollback(t.Context(), "acme", 0))
	r.AwaitPlugin("acme", runs("5"))
}

func TestACopyOrARollbackNeedsATrustedKeyToo(t *testing.T) {
	t.Parallel()
	r, retired, own := newClusterRig(t), newSigner(t), newSigner(t)
	r.options.Server.PluginsDir = t.TempDir() // The copies in the cache go by it.
	r.start()
	must(t, r.pushFile("acme.wasm", acme("1"), time.Minute), r.pushFile("acme.wasm", acme("2"), time.Minute, retired.sign(acme("2"))...))
	r.awaitLedger(acme("2"), true)
	r.put("acme", map[string][]byte{"acme.wasm": badAcme})
	r.options.Server.TrustedKeys = []string{retired.file}
	r.replacePod()
	r.WantProblem("acme", "the cache directory serves meanwhile")
	r.options.Server.TrustedKeys = []string{own.file}
	r.replacePod()
	r.wantNoRevision("no trusted key has signed it")
	wantError(t, r.delivery(time.Minute).Rollback(t.Context(), "acme", 1), "it is not signed")
	wantError(t, r.delivery(time.Minute).Rollback(t.Context(), "acme", 2), "not by a trusted key")
	r.wantNoRevision()
}

func TestOnlyASignedImageRunsAlsoWithoutItsRegistry(t *testing.T) {
	t.Parallel()
	key, sim := cosign.NewKey(t), registrysim.New(t, registrysim.Options{Referrers: true})
	image := sim.Host + "/acme:stable"
	pinned := publish(t, image, acme("1"))
	opts := hosttest.Options{Files: map[string][]byte{"acme.yaml": []byte("image: " + image)}, Clock: hosttest.NewClock()}
	opts.Server.PluginsDir = t.TempDir()
	h := hosttest.Start(t, opts)
	h.AwaitPlugin("acme", runs("1"))
	restart := func(key string) status.Plugin {
		h.Stop()
		opts.Server.TrustedKeys = []string{key}
		h = hosttest.Start(t, opts)
		return h.AwaitPlugin("acme", rejectedFor(""))
	}

	if p := restart(key.Public); p.ActiveDigest != "" || !strings.Contains(p.Rejection, "not signed") {
		t.Fatalf("with only an unsigned copy, the plugin is %+v", p)
	}
	key.Sign(pinned)
	lookUntil(h, runs("1"))
	publish(t, image, acme("2"))
	lookUntil(h, rejectedFor("not signed"))
	wantAcmeServes(t, h, "1")

	sim.Close()
	if p := restart(key.Public); len(p.SignedBy) != 1 {
		t.Errorf("with a signed copy, the plugin is %+v", p)
	}
	wantAcmeServes(t, h, "1")
	if p := restart(newSigner(t).file); p.ActiveDigest != "" {
		t.Errorf("under another key, the plugin is %+v", p)
	}
}

func TestASecretOptsInByDigestOrKey(t *testing.T) {
	t.Parallel()
	r, own, colleague := newClusterRig(t), newSigner(t), newSigner(t)
	r.options.Server.TrustedKeys = []string{own.file, colleague.file}
	r.start()
	optIn := func(entries string) {
		r.putSecret("s", map[string]string{"motley/plugins": entries, "motley/readable-keys": "zone"}, map[string]string{"zone": "north"})
	}
	deliver := func(version string, by signer) {
		r.put("acme", map[string][]byte{"acme.wasm.zst": zstdOf(t, acme(version)), "acme.sig": by.sign(acme(version)), "plugin.yaml": []byte("config: {zone: {$secret: s/zone}}")})
	}
	optIn("other@sha256:" + pack.Digest(acme("1")) + ", other@key:" + own.id)
	deliver("1", own)
	r.awaitRejection("acme", "has not opted in")
	optIn("acme@sha256:" + strings.ToUpper(pack.Digest(acme("1"))))
	lookUntil(r.Host, runs("1"))
	deliver("2", own)
	r.awaitRejection("acme", "add acme@sha256:"+pack.Digest(acme("2"))+" or acme@key:"+own.id)
	wantAcmeServes(t, r.Host, "1")

	optIn("key:" + own.id)
	lookUntil(r.Host, runs("2"))
	deliver("3", colleague)
	r.awaitRejection("acme", "acme@key:"+colleague.id)
	deliver("3", own)
	r.AwaitPlugin("acme", runs("3"))
}

func TestConfigMapPluginsCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	r := newClusterRig(t)
	r.options.Server.PluginsDir = t.TempDir()
	r.options.Files = map[string][]byte{"acme.wasm": acme("1")}
	r.start()
	must(t, r.pushFile("acme.wasm", acme("2"), time.Minute))
	r.put("other", map[string][]byte{"other.wasm": tinywasm.Claimer("other://", "1")})
	r.awaitLedger(acme("2"), true)

	r.putSecret("s", map[string]string{"motley/plugins": "acme", "motley/readable-keys": "zone"}, map[string]string{"zone": "north"})
	r.options.Files["acme.yaml"] = []byte("config: {zone: {$secret: s/zone}}")
	r.options.Server.NoConfigMapPlugins = true
	r.replacePod()
	wantAcmeServes(t, r.Host, "1")
	r.awaitLedger(acme("1"), true)
	r.poll("status in its ConfigMap", func() bool {
		report, err := status.Fetch(t.Context(), r.configMaps)
		return err == nil && report.ConfigMapPluginsOff && len(report.Plugins) == 1
	})
	wantError(t, r.pushFile("acme.wasm", acme("3"), time.Minute), "--no-configmap-plugins")
	must(t, requests.Pause(t.Context(), requests.PausesInConfigMap(r.configMaps), guard.Pause{Up: true, Reason: "a test of pauses", Since: r.Clock.Now()}))
	r.poll("the pause", func() bool {
		_, paused := r.Problem("a test of pauses")
		return paused
	})
}
