package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/registry"
	"github.com/motley/motley/host/internal/signature"
)

// SignatureEndings end the name of a signature's file, and its key in the module's ConfigMap.
var SignatureEndings = []string{".sigstore.json", ".bundle", ".sig"}

// IsSignatureKey reports whether a ConfigMap's key holds a signature of its module.
func IsSignatureKey(key string) bool {
	return slices.ContainsFunc(SignatureEndings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(key), ending) })
}

func signatureKey(i int) string { return fmt.Sprintf("module-%02d.sig", i+1) }

// Signatures returns those in a ConfigMap, in the order of their keys.
func Signatures(cm *corev1.ConfigMap) (signatures [][]byte) {
	files := Contents(cm)
	for _, key := range slices.Sorted(maps.Keys(files)) {
		if IsSignatureKey(key) {
			signatures = append(signatures, files[key])
		}
	}
	return signatures
}

// evidence is the signatures that came with a module.
type evidence struct {
	Blobs [][]byte        `json:"blobs,omitempty"`
	Image *registry.Proof `json:"image,omitempty"`
}

func (e evidence) encode() []byte {
	encoded, _ := json.Marshal(e) // Bytes always encode.
	return encoded
}

// digest is empty for an unsigned module.
func (e evidence) digest() string {
	if len(e.Blobs) == 0 && (e.Image == nil || len(e.Image.Signatures) == 0) {
		return ""
	}
	return pack.Digest(e.encode())
}

func (f *File) signedWith(signatures [][]byte) *File {
	f.evidence.Blobs = signatures
	return f
}

// findings is what takes a pass over the unpacked module to learn, and so is learned once, when it is needed.
type findings struct {
	verified, hashed sync.Once
	signers, digests []string
	unsigned         error
}

// verify returns the IDs of the keys that have signed the module, or why there are none. The keys never change.
func (f *File) verify(keys signature.Keys) ([]string, error) {
	f.found.verified.Do(func() { f.found.signers, f.found.unsigned = f.evidence.verify(f, keys) })
	return f.found.signers, f.found.unsigned
}

func (e evidence) verify(module *File, keys signature.Keys) ([]string, error) {
	switch {
	case len(keys) == 0:
		return nil, nil
	case e.Image != nil:
		if signers := e.Image.Signers(keys, module.Digest); len(signers) > 0 {
			return signers, nil
		}
		return nil, signature.ErrUntrusted
	case len(e.Blobs) == 0:
		return nil, errors.New("it is not signed, and --trusted-key needs that: run `cosign sign-blob`, and push the module with its signature")
	}
	unpacked := func(to io.Writer) error { return pack.UnpackTo(to, module.Name, module.Bytes()) }
	return keys.VerifyBlob(e.Blobs, signature.Bytes(module.Bytes()), unpacked)
}

// checkSignature refuses a module that is not the operator's own file, unless a trusted key has signed it.
func (c *Candidate) checkSignature(keys signature.Keys) (err error) {
	if c.Module.layer.trusted && !c.Module.layer.pulled {
		return nil
	}
	if c.SignedBy, err = c.Module.verify(keys); err != nil {
		return fmt.Errorf("the module in %s: %w", c.Module.Origin, err)
	}
	return nil
}

// identity is a module as the Secrets that opt in see it.
type identity struct {
	file    *File
	signers []string
}

func (i identity) Signers() []string { return i.signers }

func (i identity) Digests() []string {
	f := i.file
	if f.build != nil {
		return []string{f.Digest} // That of its source, as status shows it.
	}
	f.found.hashed.Do(func() {
		f.found.digests = []string{f.Digest}
		// One that cannot be unpacked never runs.
		if unpacked, err := pack.ModuleDigest(f.Name, f.Bytes()); err == nil {
			f.found.digests = append(f.found.digests, unpacked)
		}
	})
	return f.found.digests
}

// reusingModulesOf keeps the modules that have not changed, with what is known of them.
func (all deliveries) reusingModulesOf(before deliveries) deliveries {
	for name, d := range all {
		if before[name] == nil || before[name].module == nil || d.module == nil {
			continue
		}
		old, now := before[name].module, d.module
		if old.Name == now.Name && old.Digest == now.Digest && old.Origin == now.Origin && old.evidence.digest() == now.evidence.digest() {
			d.module = old
		}
	}
	return all
}
