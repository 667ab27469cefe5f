package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/signature"
	"github.com/motley/motley/test/harness/cosign"
	"github.com/motley/motley/test/sim/registrysim"
)

var (
	one, two = []byte("\x00asm one"), []byte("\x00asm two")
	account  = auth.Credential{Username: registrysim.Username, Password: registrysim.Password}
)

// rig is the repository team/acme of a registry on loopback.
type rig struct {
	*testing.T
	*registrysim.Registry
	puller     Puller
	credential auth.Credential
}

func newRig(t *testing.T, opts registrysim.Options) *rig {
	return &rig{T: t, Registry: registrysim.New(t, opts), puller: Puller{Network: egress.SystemNetwork()}}
}

func (r *rig) reference(ending string) Reference {
	r.Helper()
	ref, err := ParseReference(r.Host + "/team/acme" + ending)
	if err != nil {
		r.Fatal(err)
	}
	return ref
}

func (r *rig) publish(tag string, wasm []byte) (ending string) {
	r.Helper()
	published, err := Publisher{Credential: auth.StaticCredential(r.Host, r.credential)}.Publish(r.Context(), r.reference(tag), "acme.wasm", wasm)
	if err != nil {
		r.Fatal(err)
	}
	return "@" + published
}

func (r *rig) pull(ending string, known *Image) (*Image, error) {
	r.Requests()
	source := Source{Reference: r.reference(ending), PlainHTTP: true, Credential: r.credential, Allow: func(*url.URL, bool) (bool, error) { return true, nil }}
	return r.puller.Pull(r.Context(), source, known, func(int64) error { return nil })
}

func (r *rig) wantModule(ending string, known *Image, want []byte) *Image {
	r.Helper()
	image, err := r.pull(ending, known)
	if err != nil || !bytes.Equal(image.Module, want) {
		r.Fatalf("%s gives %+v, %v", ending, image, err)
	}
	return image
}

func (r *rig) wantFailure(ending, cause string) string {
	r.Helper()
	image, err := r.pull(ending, nil)
	if image != nil || err == nil || !strings.Contains(err.Error(), cause) {
		r.Fatalf("%s gives %+v and %v, want %q", ending, image, err, cause)
	}
	return err.Error()
}

func (r *rig) downloaded(wasm []byte) bool {
	return slices.ContainsFunc(r.Requests(), func(line string) bool { return strings.Contains(line, pack.Digest(wasm)) })
}

func (r *rig) trust(keys ...cosign.Key) {
	r.Helper()
	var paths []string
	for _, key := range keys {
		paths = append(paths, key.Public)
	}
	var err error
	if r.puller.Keys, err = signature.ReadKeys(paths); err != nil {
		r.Fatal(err)
	}
}

func TestReferences(t *testing.T) {
	sum := "@" + digest.FromBytes(one).String()
	for written, want := range map[string]string{
		"Registry.Example/a/b:V1\n":     "registry.example/a/b:V1",
		"oci://localhost/acme":          "localhost/acme:latest",
		"[::1]:5000/acme:1" + sum:       "[::1]:5000/acme" + sum,
		"acme:1":                        "names no registry",
		"team/acme:1":                   "names no registry",
		"https://r.example/acme":        "starts with a scheme",
		"r.example/Acme":                "in lower case",
		"r.example/../acme":             "invalid repository",
		"r.example/acme@sha256:12":      "invalid digest",
		"me:hunter2@r.example/acme":     "user name or password",
		"me:hunter2/x@r.example/acme:1": "user name or password",
	} {
		ref, err := ParseReference(written)
		if (err == nil && ref.String() != want) || (err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2"))) {
			t.Errorf("%q gives %s, %v; want %s", written, ref, err, want)
		}
	}
}

func TestAModuleIsPublishedAsAWASMArtifact(t *testing.T) {
	r := newRig(t, registrysim.Options{})
	pinned := r.publish(":1", one)
	if again := r.publish(":stable", one); again != pinned {
		t.Errorf("the same module is published as %s and as %s", pinned, again)
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(r.wantModule(pinned, nil, one).Manifest, &manifest); err != nil {
		t.Fatal(err)
	}
	config := fmt.Sprintf(`{"created":"1970-01-01T00:00:00Z","architecture":"wasm","os":"wasip1","layerDigests":[%q]}`, digest.FromBytes(one))
	if c := manifest.Config; c.MediaType != "application/vnd.wasm.config.v0+json" || c.Digest != digest.FromString(config) || manifest.Layers[0].MediaType != "application/wasm" {
		t.Errorf("the manifest is %+v", manifest)
	}
}

func TestOnlyAMovedTagCostsADownload(t *testing.T) {
	r := newRig(t, registrysim.Options{})
	pinned := r.publish(":1", one)
	first := r.wantModule(":1", nil, one)
	r.wantModule(":1", first, one)
	if got := r.Requests(); len(got) != 1 || !strings.HasPrefix(got[0], "HEAD ") {
		t.Errorf("a look at an unchanged tag takes %q", got)
	}
	r.wantModule(pinned, first, one)
	if got := r.Requests(); got != nil {
		t.Errorf("a known digest takes %q", got)
	}
	r.publish(":1", two)
	r.wantModule(":1", first, two)
	r.Set(registrysim.Behaviour{Down: true})
	if image, err := r.pull(":1", first); image != first || err == nil {
		t.Errorf("an outage gives %+v, %v", image, err)
	}
}

func TestLogins(t *testing.T) {
	for _, login := range []string{"basic", "token"} {
		r := newRig(t, registrysim.Options{})
		r.Set(registrysim.Behaviour{Login: login})
		if _, err := (Publisher{}).Publish(t.Context(), r.reference(":1"), "acme.wasm", one); err == nil || !strings.Contains(err.Error(), "docker login") {
			t.Errorf("%s: an upload without a login gives %v", login, err)
		}
		r.wantFailure(":1", "refuses access")
		r.credential = auth.Credential{Username: registrysim.Username, Password: "wrong"}
		r.wantFailure(":1", "refuses access")
		r.credential = account
		r.publish(":1", one)
		r.wantModule(":1", nil, one)

		r.Set(registrysim.Behaviour{Login: login, Echo: true})
		if cause := r.wantFailure(":1", "[masked] of [masked]"); strings.Contains(cause, "\x1b") {
			t.Errorf("%s: the cause is %q", login, cause)
		}
		_, err := Publisher{Credential: auth.StaticCredential(r.Host, account)}.Publish(t.Context(), r.reference(":2"), "acme.wasm", two)
		if err == nil || !strings.Contains(err.Error(), "[masked] of [masked]") {
			t.Errorf("%s: an upload that fails gives %v", login, err)
		}
	}
}

func TestARegistryThatLies(t *testing.T) {
	r := newRig(t, registrysim.Options{})
	pinned := r.publish(":1", one)
	r.wantFailure(":2", "does not have it")
	for _, lie := range []struct {
		about, cause string
		tamper       func([]byte) []byte
	}{
		{"/blobs/", "its module does not have the digest", func([]byte) []byte { return two }},
		{"/blobs/", "unexpected EOF", func(body []byte) []byte { return body[:3] }},
		{"/blobs/", "trailing data", func(body []byte) []byte { return append(body, make([]byte, 1<<20)...) }},
		{"/manifests/", "its OCI manifest does not have the digest", func(body []byte) []byte {
			return bytes.ReplaceAll(body, []byte(pack.Digest(one)), []byte(pack.Digest(two)))
		}},
	} {
		r.Set(registrysim.Behaviour{TamperWith: lie.about, Tamper: lie.tamper})
		r.wantFailure(pinned, lie.cause)
	}
}

func TestWhatIsTooLargeOrNoModuleIsNotDownloaded(t *testing.T) {
	r := newRig(t, registrysim.Options{})
	r.publish(":1", one)
	layer := func(kind, sum string, size int) string {
		return fmt.Sprintf(`{"schemaVersion": 2, "layers": [{"mediaType": %q, "digest": %q, "size": %d}]}`, kind, sum, size)
	}
	sum := digest.FromBytes(one).String()
	for cause, manifest := range map[string]string{
		"its module has 67108865 bytes":     layer(layerType, sum, pack.LargestModule+1),
		"its module has -1 bytes":           layer(layerType, sum, -1),
		"which is no SHA-256":               layer(layerType, "../"+sum, len(one)),
		"no WASM artifact":                  layer(ocispec.MediaTypeImageLayerGzip, sum, len(one)),
		"its OCI manifest has 262145 bytes": fmt.Sprintf("%-*s", largestManifest+1, layer(layerType, sum, len(one))),
	} {
		r.Put(t, "/v2/team/acme/manifests/bad", ocispec.MediaTypeImageManifest, []byte(manifest))
		r.wantFailure(":bad", cause)
		if r.downloaded(one) {
			t.Errorf("%s: the module is asked for all the same", cause)
		}
	}
	source := Source{Reference: r.reference(":1"), PlainHTTP: true, Allow: func(*url.URL, bool) (bool, error) { return true, nil }}
	if _, err := r.puller.Pull(t.Context(), source, nil, func(int64) error { return errors.New("no room") }); err == nil || r.downloaded(one) {
		t.Errorf("a module without room gives %v", err)
	}
}

func TestWhatCosignSignWritesIsVerified(t *testing.T) {
	own, other := cosign.NewKey(t), cosign.NewKey(t)
	for name, form := range map[string]struct {
		opts  registrysim.Options
		flags []string
	}{
		"a bundle among referrers": {opts: registrysim.Options{Referrers: true}},
		"a bundle under a tag":     {},
		"the layout of cosign 2":   {flags: []string{"--new-bundle-format=false"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, form.opts)
			r.trust(own)
			image := r.reference(r.publish(":1", one)).String()
			r.wantFailure(":1", "it is not signed, and --trusted-key needs that: run `cosign sign` on "+image)
			other.Sign(image, form.flags...)
			r.wantFailure(":1", "not by a trusted key")
			if r.downloaded(one) {
				t.Error("a module is downloaded that cannot run")
			}
			own.Sign(image, form.flags...)
			pulled := r.wantModule(":1", nil, one)
			if len(pulled.Signers(r.puller.Keys, pack.Digest(one))) != 1 || pulled.Signers(r.puller.Keys, pack.Digest(two)) != nil {
				t.Error("the proof does not hold for its own module alone")
			}
			r.trust(own, other)
			if signers := r.wantModule(":1", pulled, one).Signers(r.puller.Keys, pack.Digest(one)); len(signers) != 2 {
				t.Errorf("a later look finds the signers %q", signers)
			}

			r.publish(":1", two)
			r.wantFailure(":1", "not signed")
			r.puller.Keys = nil
			borrowed := Proof{Manifest: r.wantModule(":1", nil, two).Manifest, Signatures: pulled.Signatures}
			r.trust(own)
			if signers := borrowed.Signers(r.puller.Keys, pack.Digest(two)); signers != nil {
				t.Errorf("another image's signature counts as by %q", signers)
			}
		})
	}
	t.Run("an attestation", func(t *testing.T) {
		r := newRig(t, registrysim.Options{Referrers: true})
		r.trust(own)
		own.Attest(r.reference(r.publish(":1", one)).String())
		r.wantFailure(":1", "not by a trusted key")
	})
}
