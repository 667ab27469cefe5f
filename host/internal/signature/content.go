package signature

import (
	"crypto"
	"hash"
	"io"
)

// Content writes out something that may have been signed, which need not fit in memory.
type Content func(io.Writer) error

// Bytes is the Content of data.
func Bytes(data []byte) Content {
	return func(to io.Writer) error {
		_, err := to.Write(data)
		return err
	}
}

// sums holds a message's digests.
type sums map[crypto.Hash][]byte

// sum hashes content once, in every way that the keys need.
func (keys Keys) sum(content Content) (sums, error) {
	running := map[crypto.Hash]hash.Hash{}
	var writers []io.Writer
	for _, key := range keys {
		for _, kind := range key.hashes() {
			if running[kind] == nil {
				running[kind] = kind.New()
				writers = append(writers, running[kind])
			}
		}
	}
	if err := content(io.MultiWriter(writers...)); err != nil {
		return nil, err
	}
	result := sums{}
	for kind, h := range running {
		result[kind] = h.Sum(nil)
	}
	return result, nil
}
