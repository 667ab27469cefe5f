package egress

import (
	"bytes"

	"github.com/motley/motley/host/internal/text"
)

// telltale is the shortest start of a secret that is masked in an error reply.
const telltale = 8

// secrets is what must not reach the plugin.
type secrets struct {
	// identity tells one credential from the next. It is masked only whole: a
	// manifest's author can choose how it starts, and could probe on from there.
	identity string
	parts    []string
}

// mask hides secrets in a reply. An error reply may quote only the first half of a token, so there a start counts too.
// A good reply is data, in which a short password could match by chance and spoil it.
func (s secrets) mask(reply []byte, failed bool) []byte {
	const shortestWorthMasking = 4
	for _, secret := range append([]string{s.identity}, s.parts...) {
		if (len(secret) >= telltale || (failed && len(secret) >= shortestWorthMasking)) && bytes.Contains(reply, []byte(secret)) {
			reply = bytes.ReplaceAll(reply, []byte(secret), []byte(text.Masked))
		}
	}
	for _, secret := range s.parts {
		if failed && len(secret) > telltale {
			reply = maskWords(reply, []byte(secret[:telltale]))
		}
	}
	return reply
}

// maskWords masks each word from start to its end. Were it to stop where the secret stops
// matching, a server that echoes its input would confirm a guess one letter at a time.
func maskWords(reply, start []byte) []byte {
	var masked []byte
	for {
		before, after, found := bytes.Cut(reply, start)
		masked = append(masked, before...)
		if !found {
			return masked
		}
		masked, reply = append(masked, text.Masked...), nil
		if end := bytes.IndexAny(after, " \t\r\n\"'\\<>,"); end >= 0 {
			reply = after[end:]
		}
	}
}

// maskedError hides secrets in a transport's error, which quotes a malformed reply.
type maskedError struct {
	error
	secrets secrets
}

func (e maskedError) Error() string { return string(e.secrets.mask([]byte(e.error.Error()), true)) }
func (e maskedError) Unwrap() error { return e.error }
