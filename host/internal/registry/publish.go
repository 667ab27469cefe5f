package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

	repository := newRepository(ref, p.PlainHTTP || egress.IsLoopback(ref.URL("http")), retry.NewTransport(nil), p.Credential, p.UserAgent)
	err := firstCall(ctx, repository, func(ctx context.Context) error { return repository.Push(ctx, described, bytes.NewReader(settings)) })
	if err == nil {
		err = repository.Push(ctx, layer, bytes.NewReader(wasm))
	}
	if err == nil {
		err = repository.PushReference(ctx, image, bytes.NewReader(manifest), ref.parsed.Reference)
	}
	if isRefusal(err) {
		return "", fmt.Errorf("%s refuses the upload; log in with `docker login` or `cosign login`: %w", ref.Registry(), err)
	}
	return image.Digest.String(), err
}
