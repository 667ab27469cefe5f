package signature

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// Most is how many signatures of one module are looked at.
const Most = 16

// ErrUntrusted is for a module that has signatures, none of which holds.
var ErrUntrusted = errors.New("its signature is not by a trusted key, or is for other content")

// bundle has the fields of Sigstore's bundle, and of cosign's own earlier one, that a signature by a key needs.
type bundle struct {
	Base64Signature  []byte `json:"base64Signature"`
	MessageSignature struct {
		MessageDigest struct {
			Algorithm string `json:"algorithm"`
			Digest    []byte `json:"digest"`
		} `json:"messageDigest"`
		Signature []byte `json:"signature"`
	} `json:"messageSignature"`
	Envelope envelope `json:"dsseEnvelope"`
}

// Blob is what `cosign sign-blob` wrote.
type Blob struct {
	signature []byte
	// SHA256 is the digest of the file that it claims to be for, if it says. That is a hint, and no proof.
	SHA256 string
}

// ParseBlob takes a bundle of either kind, or a bare signature in base64 or binary.
func ParseBlob(data []byte) (Blob, error) {
	if len(data) > Largest {
		return Blob{}, fmt.Errorf("it is over the limit of %d KiB", Largest>>10)
	}
	text := plainText(data)
	if bare, err := base64.StdEncoding.DecodeString(string(text)); err == nil && len(bare) > 0 {
		return Blob{signature: bare}, nil
	}
	if !utf8.Valid(text) {
		return Blob{signature: data}, nil
	}
	var b bundle
	err := json.Unmarshal(text, &b)
	message := b.MessageSignature
	switch {
	case err == nil && len(message.Signature) > 0 && message.MessageDigest.Algorithm == "SHA2_256":
		return Blob{signature: message.Signature, SHA256: hex.EncodeToString(message.MessageDigest.Digest)}, nil
	case err == nil && len(message.Signature) > 0:
		return Blob{signature: message.Signature}, nil
	case err == nil && len(b.Base64Signature) > 0:
		return Blob{signature: b.Base64Signature}, nil
	case bytes.HasPrefix(text, []byte("-----BEGIN")):
		return Blob{}, errors.New("it is a key, and not what `cosign sign-blob` writes")
	default:
		return Blob{}, errors.New("it is not what `cosign sign-blob` writes")
	}
}

// VerifyBlob returns the IDs of the keys that have signed a file in any of its forms, or else an error.
func (keys Keys) VerifyBlob(files [][]byte, forms ...Content) (signers []string, err error) {
	var signatures [][]byte
	var unreadable error
	for _, file := range files[:min(len(files), Most)] {
		blob, err := ParseBlob(file)
		if err != nil {
			unreadable = fmt.Errorf("its signature cannot be read: %w", err)
			continue
		}
		signatures = append(signatures, blob.signature)
	}
	if len(signatures) == 0 && unreadable != nil {
		return nil, unreadable
	}
	for _, form := range forms {
		if len(signers) == len(signatures) {
			break // Each is accounted for, so nothing need be unpacked.
		}
		if message, err := keys.sum(form); err == nil { // A form that cannot be had has not been signed.
			signers = distinct(append(signers, keys.signers(message, signatures...)...))
		}
	}
	if len(signers) == 0 {
		return nil, ErrUntrusted
	}
	return signers, nil
}

func distinct(ids []string) []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }
