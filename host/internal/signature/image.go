package signature

import (
	"encoding/json"
	"fmt"
	"slices"
)

// These say that a statement is a signature. An attestation by the same key, such as a scanner's report, is none.
const (
	statementType = "application/vnd.in-toto+json"
	signPredicate = "https://sigstore.dev/cosign/sign/v1"
	payloadType   = "cosign container image signature"
)

// Image is one signature that `cosign sign` has put into a registry.
type Image struct {
	// Bundle is what cosign 3 writes.
	Bundle []byte `json:"bundle,omitempty"`
	// Payload and Signature are what cosign 2 writes.
	Payload   []byte `json:"payload,omitempty"`
	Signature []byte `json:"signature,omitempty"`
}

// envelope is a DSSE envelope.
type envelope struct {
	Payload     []byte `json:"payload"`
	PayloadType string `json:"payloadType"`
	Signatures  []struct {
		Sig []byte `json:"sig"`
	} `json:"signatures"`
}

type statement struct {
	PredicateType string    `json:"predicateType"`
	Subject       []subject `json:"subject"`
}

type subject struct {
	Digest struct {
		SHA256 string `json:"sha256"`
	} `json:"digest"`
}

type simpleSigning struct {
	Critical struct {
		Type  string `json:"type"`
		Image struct {
			Digest string `json:"docker-manifest-digest"`
		} `json:"image"`
	} `json:"critical"`
}

// VerifyImage returns the IDs of the keys that have signed the image with this digest, as sha256:HEX.
func (keys Keys) VerifyImage(digest string, signatures ...Image) (signers []string) {
	for _, s := range signatures {
		if message, raw, ok := s.about(digest); ok {
			summed, _ := keys.sum(Bytes(message)) // Hashing bytes cannot fail.
			signers = append(signers, keys.signers(summed, raw...)...)
		}
	}
	return distinct(signers)
}

// about returns what was signed, if that vouches for the image.
func (s Image) about(digest string) (message []byte, signatures [][]byte, ok bool) {
	if s.Bundle == nil {
		var claim simpleSigning
		err := json.Unmarshal(s.Payload, &claim)
		return s.Payload, [][]byte{s.Signature}, err == nil && claim.Critical.Type == payloadType && claim.Critical.Image.Digest == digest
	}
	var b bundle
	var claim statement
	if json.Unmarshal(s.Bundle, &b) != nil || b.Envelope.PayloadType != statementType || json.Unmarshal(b.Envelope.Payload, &claim) != nil {
		return nil, nil, false
	}
	e := b.Envelope
	for _, signature := range e.Signatures[:min(len(e.Signatures), Most)] {
		signatures = append(signatures, signature.Sig)
	}
	named := slices.ContainsFunc(claim.Subject, func(s subject) bool { return "sha256:"+s.Digest.SHA256 == digest })
	message = fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(e.PayloadType), e.PayloadType, len(e.Payload), e.Payload)
	return message, signatures, named && claim.PredicateType == signPredicate
}
