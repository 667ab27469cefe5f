// Package pack compresses modules for delivery, and opens them again.
package pack

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// Limits in bytes.
const (
	// ConfigMapSize is all the data that one ConfigMap holds.
	ConfigMapSize = 1 << 20
	// LargestModule applies to a file both packed and unpacked.
	LargestModule = 64 << 20
)

// The endings of a module's file name.
const (
	Raw    = ".wasm"
	Gzip   = ".wasm.gz"
	Zstd   = ".wasm.zst"
	Brotli = ".wasm.br"
)

// Digest is the SHA-256 of data, in hex.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Split takes a module's file name apart, in any letter case.
func Split(file string) (name, ending string, ok bool) {
	for _, ending := range []string{Raw, Gzip, Zstd, Brotli} {
		if name, ok := strings.CutSuffix(strings.ToLower(file), ending); ok {
			return name, ending, true
		}
	}
	return "", "", false
}

// Unpack returns the WebAssembly in a file, going by its name.
func Unpack(file string, data []byte) ([]byte, error) {
	_, ending, ok := Split(file)
	if !ok {
		return nil, fmt.Errorf("%s: a module's name ends in %s, %s, %s or %s", file, Raw, Gzip, Zstd, Brotli)
	}
	wasm, size, err := unpack(ending, data)
	switch {
	case size > LargestModule || errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, fmt.Errorf("%s unpacks to more than the limit of %d MiB", file, LargestModule>>20)
	case err != nil:
		return nil, fmt.Errorf("%s is truncated, corrupt, or not packed as its name says: %w", file, err)
	case !bytes.HasPrefix(wasm, []byte("\x00asm")):
		return nil, fmt.Errorf("%s holds no WebAssembly module: it is corrupt, or not packed as its name says", file)
	}
	return wasm, nil
}

// ModuleDigest is the Digest of what Unpack would return, without holding that in memory.
func ModuleDigest(file string, data []byte) (string, error) {
	sum := sha256.New()
	if err := UnpackTo(sum, file, data); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// UnpackTo writes what Unpack would return, and does not check it.
func UnpackTo(to io.Writer, file string, data []byte) error {
	_, ending, _ := Split(file)
	if _, err := decompress(to, ending, data); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// unpack measures first and keeps nothing, so that a file which unpacks without end costs little memory.
func unpack(ending string, data []byte) (wasm []byte, size int64, err error) {
	if ending == Raw {
		return data, int64(len(data)), nil
	}
	if size, err = decompress(io.Discard, ending, data); err != nil || size > LargestModule {
		return nil, size, err
	}
	whole := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = decompress(whole, ending, data)
	return whole.Bytes(), size, err
}

// decompress stops one byte past the limit.
func decompress(to io.Writer, ending string, data []byte) (size int64, err error) {
	var reader io.Reader = bytes.NewReader(data)
	switch ending {
	case Brotli:
		reader = brotli.NewReader(reader)
	case Gzip:
		if reader, err = gzip.NewReader(reader); err != nil {
			return 0, err
		}
	case Zstd:
		decoder, err := zstd.NewReader(reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(2*LargestModule), zstd.WithDecoderLowmem(true))
		if err != nil {
			return 0, err
		}
		defer decoder.Close()
		reader = decoder
	}
	return io.Copy(to, io.LimitReader(reader, LargestModule+1))
}

// Pack compresses with zstd, or with brotli where only that fits one ConfigMap. The same input gives the same output.
func Pack(wasm []byte) (packed []byte, ending string, err error) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, "", err
	}
	packed = encoder.EncodeAll(wasm, nil)
	// Brotli takes many seconds, and saves less than a quarter.
	if len(packed) <= ConfigMapSize || len(packed) > ConfigMapSize*4/3 {
		return packed, Zstd, nil
	}
	var smaller bytes.Buffer
	writer := brotli.NewWriterOptions(&smaller, brotli.WriterOptions{Quality: brotli.BestCompression, LGWin: 24})
	if _, err := writer.Write(wasm); err != nil {
		return nil, "", err
	}
	if err := writer.Close(); err != nil {
		return nil, "", err
	}
	if smaller.Len() > ConfigMapSize {
		return packed, Zstd, nil
	}
	return smaller.Bytes(), Brotli, nil
}
