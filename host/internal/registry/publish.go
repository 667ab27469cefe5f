package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/motley/motley/host/internal/egress"
)

// Publisher puts modules into registries, with the rights of whoever runs the command.
type Publisher struct {
	// Credential may be nil.
	Credential auth.CredentialFunc
	UserAgent  string
	// PlainHTTP allows it beyond loopback.
	PlainHTTP bool
}

type config struct {
	Created      time.Time       `json:"created"`
	Architecture string          `json:"architecture"`
	OS           string          `json:"os"`
	LayerDigests []digest.Digest `json:"layerDigests"`
}

// Publish uploads an unpacked module, and returns the image's digest. That depends on the module and its file name alone,
// so a signature still holds when the module is published again.
func (p Publisher) Publish(ctx context.Context, ref Reference, file string, wasm []byte) (string, error) {
	if ref.IsDigest() {
		return "", errors.New("publish takes a tag, since the digest follows from the module")
	}
	layer := content.NewDescriptorFromBytes(layerType, wasm)
	layer.Annotations = map[string]string{ocispec.AnnotationTitle: file}
	// These types always encode.
	settings, _ := json.Marshal(config{Created: time.Unix(0, 0).UTC(), Architecture: "wasm", OS: "wasip1", LayerDigests: []digest.Digest{layer.Digest}})
	described := content.NewDescriptorFromBytes(configType, settings)
	manifest, _ := json.Marshal(ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest, Config: described, Layers: []ocispec.Descriptor{layer},
	})
	image := content.NewDescriptorFromBytes(ocispec.MediaTypeImageManifest, manifest)

	session := &upload{logins: p.Credential}
	repository := newRepository(ref, p.PlainHTTP || egress.IsLoopback(ref.URL("http")), retry.NewTransport(session), session.credential, p.UserAgent)
	err := firstCall(ctx, repository, func(ctx context.Context) error { return repository.Push(ctx, described, bytes.NewReader(settings)) })
	if err == nil {
		err = repository.Push(ctx, layer, bytes.NewReader(wasm))
	}
	if err == nil {
		err = repository.PushReference(ctx, image, bytes.NewReader(manifest), ref.parsed.Reference)
	}
	switch {
	case deniesAccess(err):
		return "", fmt.Errorf("%s refuses the upload; log in with `docker login` or `cosign login`: %s", ref.Registry(), session.sent.mask(err))
	case err != nil:
		return "", errors.New(session.sent.mask(err))
	}
	return image.Digest.String(), nil
}

// upload notes the credentials that go out, since its errors end up in the logs of pipelines.
type upload struct {
	logins auth.CredentialFunc
	sent   sent
}

func (u *upload) credential(ctx context.Context, host string) (auth.Credential, error) {
	if u.logins == nil {
		return auth.EmptyCredential, nil
	}
	c, err := u.logins(ctx, host)
	u.sent.noteCredential(c)
	return c, err
}

func (u *upload) RoundTrip(req *http.Request) (*http.Response, error) {
	u.sent.noteRequest(req)
	return http.DefaultTransport.RoundTrip(req)
}
