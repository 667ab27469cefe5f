package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/motley/motley/host/internal/signature"
)

// How cosign lays its signatures out.
const (
	bundleType          = "application/vnd.dev.sigstore.bundle.v0.3+json"
	simpleSigningType   = "application/vnd.dev.cosign.simplesigning.v1+json"
	signatureAnnotation = "dev.cosignproject.cosign/signature"
)

// referrerTypes may hold a signature. Where a registry has no API for referrers, cosign 3 lists its bundle as empty.
var referrerTypes = []string{bundleType, "application/vnd.dev.cosign.artifact.sig.v1+json", ocispec.MediaTypeEmptyJSON, ""}

// ErrRefused is for an image that no trusted key has signed, by its registry's own account.
var ErrRefused = errors.New("it is refused")

// refusal is an ErrRefused in its own words.
type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }

// search collects an image's signatures. One that cannot be fetched does not spoil the others.
type search struct {
	repository *remote.Repository
	found      []signature.Image
	// tried bounds the requests that a registry can cause.
	tried   int
	failure error
}

// trustedSignatures fails unless it finds one, or no key is trusted.
func (p Puller) trustedSignatures(ctx context.Context, repository *remote.Repository, image ocispec.Descriptor) ([]signature.Image, error) {
	if len(p.Keys) == 0 {
		return nil, nil
	}
	referrers, tagged := &search{repository: repository}, &search{repository: repository}
	referrers.amongReferrers(ctx, image)
	tagged.underTag(ctx, image)
	trusted := p.oneForEachKey(image.Digest.String(), referrers.found, tagged.found)
	switch failure := cmp.Or(referrers.failure, tagged.failure); {
	case len(trusted) > 0:
		return trusted, nil
	case failure != nil:
		return nil, fmt.Errorf("--trusted-key needs a signature, and looking for one failed: %w", failure)
	case len(referrers.found)+len(tagged.found) > 0:
		return nil, refusal{signature.ErrUntrusted}
	}
	ref := repository.Reference
	return nil, refusal{fmt.Errorf("it is not signed, and --trusted-key needs that: run `cosign sign` on %s/%s@%s", ref.Registry, ref.Repository, image.Digest)}
}

// oneForEachKey keeps the first signature by each trusted key.
func (p Puller) oneForEachKey(digest string, lists ...[]signature.Image) (kept []signature.Image) {
	var covered []string
	for _, s := range slices.Concat(lists...) {
		signers := p.Keys.VerifyImage(digest, s)
		if slices.ContainsFunc(signers, func(id string) bool { return !slices.Contains(covered, id) }) {
			kept, covered = append(kept, s), append(covered, signers...)
		}
	}
	return kept
}

func (s *search) amongReferrers(ctx context.Context, image ocispec.Descriptor) {
	var holders []ocispec.Descriptor
	s.failure = s.repository.Referrers(ctx, image, "", func(page []ocispec.Descriptor) error {
		holders = append(holders, slices.DeleteFunc(page, func(d ocispec.Descriptor) bool { return !slices.Contains(referrerTypes, d.ArtifactType) })...)
		return nil
	})
	for _, holder := range holders[:min(len(holders), signature.Most)] {
		s.read(ctx, holder)
	}
}

func (s *search) underTag(ctx context.Context, image ocispec.Descriptor) {
	holder, err := s.repository.Resolve(ctx, "sha256-"+image.Digest.Encoded()+".sig")
	if err == nil {
		s.read(ctx, holder)
	} else if !errors.Is(err, errdef.ErrNotFound) {
		s.failure = err
	}
}

func (s *search) read(ctx context.Context, holder ocispec.Descriptor) {
	var manifest ocispec.Manifest
	written, err := fetch(ctx, s.repository.Manifests(), "a signature's manifest", holder, largestManifest)
	if err == nil {
		err = json.Unmarshal(written, &manifest)
	}
	s.failure = cmp.Or(s.failure, err)
	for _, layer := range manifest.Layers {
		if (layer.MediaType != bundleType && layer.MediaType != simpleSigningType) || s.tried == signature.Most {
			continue
		}
		s.tried++
		data, err := fetch(ctx, s.repository.Blobs(), "a signature", layer, signature.Largest)
		switch {
		case err != nil:
			s.failure = cmp.Or(s.failure, err)
		case layer.MediaType == bundleType:
			s.found = append(s.found, signature.Image{Bundle: data})
		default:
			raw, _ := base64.StdEncoding.DecodeString(layer.Annotations[signatureAnnotation]) // What is left of a bad one verifies nothing.
			s.found = append(s.found, signature.Image{Payload: data, Signature: raw})
		}
	}
}
