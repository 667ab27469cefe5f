package egress

import (
	"bytes"

	"github.com/motley/motley/host/internal/text"
)

// telltale is the shortest start of a secret that is masked in an error reply.
const telltale = 8

// mask hides secrets in a reply. An error reply may quote only the first half of a token, so there a start counts too.
// A good reply is data, in which a short password could match by chance and spoil it.
func mask(reply []byte, secrets []string, failed bool) []byte {
	for _, secret := range secrets {
		switch {
		case failed && secret != "":
			reply = maskStarts(reply, []byte(secret))
		case len(secret) >= telltale && bytes.Contains(reply, []byte(secret)):
			reply = bytes.ReplaceAll(reply, []byte(secret), []byte(text.Masked))
		}
	}
	return reply
}

func maskStarts(reply, secret []byte) []byte {
	const shortestWorthMasking = 4
	start := secret[:min(len(secret), telltale)]
	if len(start) < shortestWorthMasking {
		return reply
	}
	var masked []byte
	for {
		at := bytes.Index(reply, start)
		if at < 0 {
			return append(masked, reply...)
		}
		length := len(start)
		for length < len(secret) && at+length < len(reply) && reply[at+length] == secret[length] {
			length++
		}
		masked = append(append(masked, reply[:at]...), text.Masked...)
		reply = reply[at+length:]
	}
}

// maskedError hides secrets in a transport's error, which quotes a malformed reply.
type maskedError struct {
	error
	secrets []string
}

func (e maskedError) Error() string { return string(mask([]byte(e.error.Error()), e.secrets, true)) }
func (e maskedError) Unwrap() error { return e.error }
