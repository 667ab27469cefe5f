//go:build !race

// The race detector has nothing to find here, and makes packing ten times slower.

package pack

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

var module = []byte("\x00asm\x01\x00\x00\x00" + strings.Repeat("some code ", 1000))

func packAs(tb testing.TB, ending string, content io.Reader) []byte {
	tb.Helper()
	var packed bytes.Buffer
	var writer io.WriteCloser
	switch ending {
	case Gzip:
		writer, _ = gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	case Zstd:
		writer, _ = zstd.NewWriter(&packed)
	default:
		writer = brotli.NewWriterLevel(&packed, brotli.BestSpeed)
	}
	if _, err := io.Copy(writer, content); err != nil || writer.Close() != nil {
		tb.Fatal(err)
	}
	return packed.Bytes()
}

func TestUnpack(t *testing.T) {
	tooLarge := append(bytes.Clone(module), make([]byte, LargestModule)...)
	for _, ending := range []string{Gzip, Zstd, Brotli} {
		packed := packAs(t, ending, bytes.NewReader(module))
		if got, err := Unpack("Acme"+strings.ToUpper(ending), packed); err != nil || !bytes.Equal(got, module) {
			t.Errorf("%s: %v", ending, err)
		}
		for cause, data := range map[string][]byte{
			"truncated":                     packed[:len(packed)-3],
			"not packed as its name says":   module,
			"holds no WebAssembly":          packAs(t, ending, strings.NewReader("text")),
			"more than the limit of 64 MiB": packAs(t, ending, bytes.NewReader(tooLarge)),
		} {
			if _, err := Unpack("acme"+ending, data); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got %v, want an error about %q", ending, err, cause)
			}
		}
	}
}

func TestBrotliIsUsedOnlyWhereZstdDoesNotFit(t *testing.T) {
	// Each byte follows from the one before and three random bits. Brotli models that, and zstd does not.
	random, patterned := rand.New(rand.NewPCG(1, 2)), bytes.Clone(module)
	for len(patterned) < ConfigMapSize*2 {
		patterned = append(patterned, (patterned[len(patterned)-1]*5+byte(random.IntN(8)))%64)
	}
	for want, wasm := range map[string][]byte{Zstd: module, Brotli: patterned} {
		packed, ending, err := Pack(wasm)
		if err != nil || ending != want || len(packed) > ConfigMapSize {
			t.Fatalf("got %d bytes of %s, %v; want %s", len(packed), ending, err, want)
		}
		if back, err := Unpack("a"+ending, packed); err != nil || !bytes.Equal(back, wasm) {
			t.Errorf("%s does not open again: %v", ending, err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	for _, ending := range []string{Gzip, Zstd, Brotli} {
		f.Add(ending, packAs(f, ending, bytes.NewReader(module)))
	}
	f.Fuzz(func(t *testing.T, ending string, data []byte) {
		if wasm, err := Unpack("a"+ending, data); err == nil && (len(wasm) > LargestModule || !bytes.HasPrefix(wasm, []byte("\x00asm"))) {
			t.Errorf("it gave %d bytes that start with %.4q", len(wasm), wasm)
		}
	})
}
