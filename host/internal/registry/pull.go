package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/signature"
)

const pullTimeout = 2 * time.Minute

// Puller gets modules from registries.
type Puller struct {
	Network   egress.Network
	UserAgent string
	// Keys, if there are any, must include one that has signed the image.
	Keys signature.Keys
}

// Image is a module that has been pulled.
type Image struct {
	Proof
	Module []byte
}

// Pull returns the image that source names now. It downloads no module that known has, which may be nil.
// Before it downloads one, admit may refuse its size.
//
// If it fails before it has learned of any other image than known, it returns that beside the error.
func (p Puller) Pull(ctx context.Context, source Source, known *Image, admit func(bytes int64) error) (*Image, error) {
	if known != nil && source.Reference.IsDigest() && p.signedByAll(known) {
		return known, nil
	}
	g, err := newGuard(p.Network, source)
	if err != nil {
		return known, err
	}
	defer g.close()
	ctx, cancel := context.WithTimeoutCause(ctx, pullTimeout, fmt.Errorf("the pull took longer than %v", pullTimeout))
	defer cancel()
	credential := auth.StaticCredential(source.Reference.Registry(), source.Credential)
	repository := newRepository(source.Reference, source.PlainHTTP, g, credential, p.UserAgent)
	image, err := p.pull(ctx, repository, known, admit)
	if err != nil {
		return image, g.explain(err)
	}
	return image, nil
}

// signedByAll reports whether no further signature could matter.
func (p Puller) signedByAll(image *Image) bool {
	return len(p.Keys.VerifyImage(image.Digest(), image.Signatures...)) == len(p.Keys)
}

func (p Puller) pull(ctx context.Context, repository *remote.Repository, known *Image, admit func(int64) error) (*Image, error) {
	// This is a HEAD, which registries that ration pulls do not count.
	var named ocispec.Descriptor
	err := firstCall(ctx, repository, func(ctx context.Context) (err error) {
		named, err = repository.Resolve(ctx, repository.Reference.Reference)
		return err
	})
	if err != nil {
		return known, err
	}
	if known != nil && known.Digest() == named.Digest.String() {
		return p.withNewSignatures(ctx, repository, named, known)
	}
	image := &Image{}
	if image.Manifest, err = fetch(ctx, repository.Manifests(), "its OCI manifest", named, largestManifest); err != nil {
		return nil, err
	}
	layer, err := moduleLayer(image.Manifest)
	if err != nil {
		return nil, err
	}
	if image.Signatures, err = p.trustedSignatures(ctx, repository, named); err != nil {
		return nil, err
	}
	if err := admit(layer.Size); err != nil {
		return nil, err
	}
	if image.Module, err = fetch(ctx, repository.Blobs(), "its module", layer, layer.Size); err != nil {
		return nil, err
	}
	return image, nil
}

func (p Puller) withNewSignatures(ctx context.Context, repository *remote.Repository, named ocispec.Descriptor, known *Image) (*Image, error) {
	if p.signedByAll(known) {
		return known, nil
	}
	found, err := p.trustedSignatures(ctx, repository, named)
	if err != nil {
		return known, err
	}
	image := *known
	image.Signatures = p.oneForEachKey(known.Digest(), known.Signatures, found)
	return &image, nil
}

// fetch reads no more than the descriptor announces, and holds it against the digest.
func fetch(ctx context.Context, from content.Fetcher, what string, d ocispec.Descriptor, limit int64) ([]byte, error) {
	if err := checkDescriptor(what, d, limit); err != nil {
		return nil, err
	}
	body, err := from.Fetch(ctx, d)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	defer body.Close()
	data, verified := make([]byte, d.Size), content.NewVerifyReader(body, d)
	if _, err = io.ReadFull(verified, data); err == nil {
		err = verified.Verify()
	}
	if errors.Is(err, content.ErrMismatchedDigest) {
		return nil, fmt.Errorf("%s does not have the digest %s, under which the registry serves it", what, d.Digest)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return data, nil
}
