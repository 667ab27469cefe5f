// Package signature verifies what cosign writes when it signs with a key. It asks no transparency log.
package signature

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	_ "crypto/sha512" // For the larger curves.
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/text"
)

// Largest is the size limit of a signature or a key file. A bundle with a log's entry has about 5 KiB.
const Largest = 64 << 10

// Key is a public key that the operator trusts.
type Key struct {
	// ID is the SHA-256 of its DER form, in hex.
	ID     string
	public crypto.PublicKey
}

// Keys are all that are trusted. None means that no signature is needed.
type Keys []Key

// ReadKeys reads PEM files, each with one key or more.
func ReadKeys(paths []string) (Keys, error) {
	var keys Keys
	for _, path := range paths {
		data, err := ReadFile(path)
		if err != nil {
			return nil, err
		}
		found, err := ParseKeys(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		keys = append(keys, found...)
	}
	slices.SortFunc(keys, func(a, b Key) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(keys, func(a, b Key) bool { return a.ID == b.ID }), nil
}

// ReadFile reads a key or a signature.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, Largest+1))
	if len(data) > Largest {
		return nil, fmt.Errorf("%s is over the limit of %d KiB", path, Largest>>10)
	}
	return data, err
}

// ParseKeys reads the text of a key file.
func ParseKeys(data []byte) (Keys, error) {
	var keys Keys
	data = bytes.ReplaceAll(plainText(data), []byte("\ufeff"), nil) // Each of several joined files may have had one.
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		key, err := parseKey(block)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	switch {
	case len(keys) == 0:
		return nil, errors.New("it holds no PEM public key, such as cosign.pub does")
	case len(keys) != bytes.Count(data, []byte("-----BEGIN")):
		return nil, errors.New("one of its PEM blocks is damaged")
	}
	return keys, nil
}

func parseKey(block *pem.Block) (Key, error) {
	if block.Type != "PUBLIC KEY" {
		return Key{}, fmt.Errorf("it holds a block %.60q, and must hold a public key, such as cosign.pub does", block.Type)
	}
	public, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return Key{}, err
	}
	switch public.(type) {
	case *ecdsa.PublicKey, *rsa.PublicKey:
	default:
		return Key{}, errors.New("its key is neither ECDSA nor RSA; make one with `cosign generate-key-pair`")
	}
	id := sha256.Sum256(block.Bytes)
	return Key{ID: hex.EncodeToString(id[:]), public: public}, nil
}

// plainText undoes what editors and shells do to a text file.
func plainText(data []byte) []byte {
	return bytes.TrimSpace(text.WithoutBOM(data))
}

// hashes lists what cosign may have hashed a message with. Some of its commands use SHA-256 for every curve.
func (k Key) hashes() []crypto.Hash {
	switch public, _ := k.public.(*ecdsa.PublicKey); {
	case public != nil && public.Curve == elliptic.P384():
		return []crypto.Hash{crypto.SHA256, crypto.SHA384}
	case public != nil && public.Curve == elliptic.P521():
		return []crypto.Hash{crypto.SHA256, crypto.SHA512}
	default:
		return []crypto.Hash{crypto.SHA256}
	}
}

func (k Key) signed(message sums, signature []byte) bool {
	return slices.ContainsFunc(k.hashes(), func(hash crypto.Hash) bool {
		if public, ok := k.public.(*ecdsa.PublicKey); ok {
			return ecdsa.VerifyASN1(public, message[hash], signature)
		}
		return rsa.VerifyPKCS1v15(k.public.(*rsa.PublicKey), hash, message[hash], signature) == nil
	})
}

// signers returns the IDs of the keys that made any of the signatures.
func (keys Keys) signers(message sums, signatures ...[]byte) (ids []string) {
	for _, key := range keys {
		if slices.ContainsFunc(signatures, func(signature []byte) bool { return key.signed(message, signature) }) {
			ids = append(ids, key.ID)
		}
	}
	return ids
}
