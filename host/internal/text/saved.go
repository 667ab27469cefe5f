package text

import (
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// WithoutBOM returns a file that starts with a byte order mark as plain UTF-8, and any other as it is.
func WithoutBOM(data []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		return decoded
	}
	return data
}
