// Package registry publishes modules to OCI registries and pulls them, in the CNCF's layout for WASM artifacts.
package registry

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/signature"
)

const (
	configType = "application/vnd.wasm.config.v0+json"
	layerType  = "application/wasm"

	// largestManifest also bounds a list of referrers.
	largestManifest = 256 << 10
)

// Proof ties a module to signatures, with no need of the registry: they name the image's manifest, and that names the module.
type Proof struct {
	Manifest   []byte            `json:"manifest"`
	Signatures []signature.Image `json:"signatures"`
}

// Digest is the image's.
func (p Proof) Digest() string { return digest.FromBytes(p.Manifest).String() }

// Signers returns the IDs of the keys that have signed an image of the module with this SHA-256.
func (p Proof) Signers(keys signature.Keys, module string) []string {
	if layer, err := moduleLayer(p.Manifest); err != nil || layer.Digest.Encoded() != module {
		return nil
	}
	return keys.VerifyImage(p.Digest(), p.Signatures...)
}

// moduleLayer finds the module in an image's manifest, and refuses one that is too large.
func moduleLayer(written []byte) (ocispec.Descriptor, error) {
	var manifest ocispec.Manifest
	if err := json.Unmarshal(written, &manifest); err != nil {
		return ocispec.Descriptor{}, fmt.Errorf("its OCI manifest cannot be read: %w", err)
	}
	if len(manifest.Layers) != 1 || manifest.Layers[0].MediaType != layerType {
		return ocispec.Descriptor{}, errors.New("it is no WASM artifact, which has one layer of the type " + layerType + "; make one with `motley plugin publish`")
	}
	return manifest.Layers[0], checkDescriptor("its module", manifest.Layers[0], pack.LargestModule)
}

// checkDescriptor comes before any of the content is asked for.
func checkDescriptor(what string, d ocispec.Descriptor, limit int64) error {
	switch {
	case d.Digest.Validate() != nil || d.Digest.Algorithm() != digest.SHA256:
		return fmt.Errorf("%s has the digest %.80q, which is no SHA-256", what, d.Digest)
	case d.Size < 0 || d.Size > limit:
		return fmt.Errorf("%s has %d bytes, and the limit is %d", what, d.Size, limit)
	}
	return nil
}
