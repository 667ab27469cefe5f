package signature

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/motley/motley/test/harness/cosign"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func publicPEM(key crypto.PublicKey) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key))})
}

func newPublicKey() []byte {
	return publicPEM(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).Public())
}

// asSaved returns a text file as editors and shells leave it.
func asSaved(text []byte) [][]byte {
	return [][]byte{
		text,
		slices.Concat([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")), []byte("\r\n")),
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)),
	}
}

func TestWhatSignBlobWritesIsVerified(t *testing.T) {
	module := []byte("\x00asm, and more")
	imported := func(private any) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})
	}
	for name, private := range map[string][]byte{
		"its own": nil,
		"P-384":   imported(must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))),
		"P-521":   imported(must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader))),
		"RSA":     imported(must(rsa.GenerateKey(rand.Reader, 2048))),
	} {
		t.Run(name, func(t *testing.T) {
			key, strangers := cosign.NewKey(t, private...), must(ParseKeys(newPublicKey()))
			own := must(ReadKeys([]string{key.Public}))
			keys, newest := slices.Concat(strangers, own), key.SignBlob(module)
			files := asSaved(newest)
			if private == nil {
				bare := key.SignBare(module)
				files = slices.Concat(files, asSaved(bare), asSaved(key.SignBlob(module, "--new-bundle-format=false")))
				files = append(files, must(base64.StdEncoding.DecodeString(string(bare))))
			}
			for _, file := range files {
				if signers, err := keys.VerifyBlob([][]byte{[]byte("{stray"), file}, Bytes([]byte("packed")), Bytes(module)); !slices.Equal(signers, []string{own[0].ID}) {
					t.Errorf("%q is by %q: %v", file, signers, err)
				}
				if _, err := keys.VerifyBlob([][]byte{file}, Bytes(module[1:])); !errors.Is(err, ErrUntrusted) {
					t.Errorf("%q for another module: %v", file, err)
				}
				if _, err := strangers.VerifyBlob([][]byte{file}, Bytes(module)); !errors.Is(err, ErrUntrusted) {
					t.Errorf("%q under another key: %v", file, err)
				}
			}
			var hinted struct {
				VerificationMaterial struct{ PublicKey struct{ Hint []byte } }
			}
			if err := json.Unmarshal(newest, &hinted); err != nil || hex.EncodeToString(hinted.VerificationMaterial.PublicKey.Hint) != own[0].ID {
				t.Errorf("cosign knows the key %s by another ID: %s", own[0].ID, newest)
			}
		})
	}
}

func TestKeyFiles(t *testing.T) {
	first, second := newPublicKey(), newPublicKey()
	read := func(files ...[]byte) (Keys, error) {
		var paths []string
		for _, data := range files {
			paths = append(paths, filepath.Join(t.TempDir(), "key.pub"))
			if err := os.WriteFile(paths[len(paths)-1], data, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return ReadKeys(paths)
	}
	if keys, err := read(append(asSaved(first), slices.Concat(first, second))...); len(keys) != 2 {
		t.Errorf("two keys in several spellings are %d: %v", len(keys), err)
	}
	if keys, err := read(slices.Concat([]byte("\ufeff"), first, []byte("\ufeff"), second)); len(keys) != 2 {
		t.Errorf("two joined files with byte order marks have %d keys: %v", len(keys), err)
	}
	edwards, _, _ := ed25519.GenerateKey(rand.Reader)
	for cause, data := range map[string][]byte{
		"no PEM public key":           nil,
		"must hold a public key":      pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED SIGSTORE PRIVATE KEY", Bytes: []byte("secret")}),
		"neither ECDSA nor RSA":       publicPEM(edwards),
		"PEM blocks is damaged":       slices.Concat(first, second[:len(second)/2]),
		"is over the limit of 64 KiB": make([]byte, Largest+1),
	} {
		if _, err := read(first, data); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "key.pub") {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func FuzzNothingElseIsASignature(f *testing.F) {
	for _, seed := range []string{"", "{}", "null", "MEUC", "\x30\x06\x02\x01\x00\x02\x01\x00", `{"messageSignature": {"signature": "AA=="}}`, `{"dsseEnvelope": {"signatures": [{}]}}`} {
		f.Add([]byte(seed))
	}
	keys := must(ParseKeys(newPublicKey()))
	f.Fuzz(func(t *testing.T, data []byte) {
		if signers, err := keys.VerifyBlob([][]byte{data}, Bytes(data)); err == nil {
			t.Errorf("it is taken for a blob's signature by %q", signers)
		}
		if signers := keys.VerifyImage("", Image{Bundle: data}, Image{Payload: data, Signature: data}); signers != nil {
			t.Errorf("it is taken for an image's signature by %q", signers)
		}
	})
}
