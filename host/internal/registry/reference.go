package registry

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	oras "oras.land/oras-go/v2/registry"
)

// Reference names an image by tag or digest.
type Reference struct{ parsed oras.Reference }

// ParseReference reads REGISTRY/REPOSITORY with :TAG, @DIGEST or both. With neither, the tag is latest.
func ParseReference(written string) (Reference, error) {
	const form = "write REGISTRY/REPOSITORY:TAG or REGISTRY/REPOSITORY@sha256:DIGEST"
	written = strings.TrimPrefix(strings.TrimSpace(written), "oci://")
	host, path, _ := strings.Cut(written, "/")
	host = strings.ToLower(host)
	_, afterAt, _ := strings.Cut(path, "@")
	switch {
	case strings.Contains(written, "://"):
		return Reference{}, errors.New("it starts with a scheme; " + form)
	case strings.Contains(host, "@") || strings.Contains(afterAt, "/"):
		return Reference{}, errors.New("it seems to hold a user name or password; " + form)
	case path == "" || (host != "localhost" && !strings.ContainsAny(host, ".:")):
		return Reference{}, fmt.Errorf("%.200q names no registry; %s", written, form)
	}
	parsed, err := oras.ParseReference(host + "/" + path)
	if err != nil {
		return Reference{}, fmt.Errorf("%.300s; %s, with the repository in lower case", err.Error(), form)
	}
	parsed.Reference = cmp.Or(parsed.Reference, "latest")
	return Reference{parsed}, nil
}

func (r Reference) String() string { return r.parsed.String() }

// Repository is the reference without its tag or digest.
func (r Reference) Repository() string { return r.parsed.Registry + "/" + r.parsed.Repository }

// Registry is the host and port as written.
func (r Reference) Registry() string { return r.parsed.Registry }

// IsDigest reports whether what it names can never change.
func (r Reference) IsDigest() bool { return r.parsed.ValidateReferenceAsDigest() == nil }

// At names the image with this digest in the same repository.
func (r Reference) At(digest string) (Reference, error) {
	r.parsed.Reference = digest
	return r, r.parsed.ValidateReferenceAsDigest()
}

// URL is where the repository's manifests and blobs are.
func (r Reference) URL(scheme string) *url.URL {
	return &url.URL{Scheme: scheme, Host: r.parsed.Host(), Path: "/v2/" + r.parsed.Repository}
}
