package egress

import (
	"bytes"
	"strings"

	"github.com/motley/motley/host/internal/text"
)

const (
	// telltale is the shortest start of a secret that is masked in an error reply.
	telltale             = 8
	shortestWorthMasking = 4
)

// secrets is what must not reach the plugin.
type secrets struct {
	// identity tells one credential from the next. It is masked only whole: a
	// manifest's author can choose how it starts, and could probe on from there.
	identity string
	parts    []string
}

// partsOf returns a header's value with the secrets in it. In "Token SECRET", "session=SECRET; lang=en"
// or Proxmox's "USER@REALM!ID=SECRET", the end of an item is worth as much as the whole.
func partsOf(value string) []string {
	parts := []string{value}
	for _, item := range strings.FieldsFunc(value, func(r rune) bool { return r == ';' || r == ',' }) {
		at := strings.LastIndexAny(strings.TrimRight(item, `="`), " =:")
		if end := strings.Trim(item[at+1:], `"`); end != value && len(end) >= telltale {
			parts = append(parts, end)
		}
	}
	return parts
}

// mask hides secrets in a reply. An error reply may quote only the first half of a token, so there a start counts too.
// A good reply is data, in which a short password could match by chance and spoil it.
func (s secrets) mask(reply []byte, failed bool) []byte {
	for _, secret := range append([]string{s.identity}, s.parts...) {
		if len(secret) >= telltale || (failed && len(secret) >= shortestWorthMasking) {
			reply = search{text: secret}.mask(reply)
		}
	}
	for _, secret := range s.parts {
		if failed && len(secret) > telltale {
			reply = search{text: secret[:telltale], toWordEnd: true}.mask(reply)
		}
	}
	return reply
}

// search is one text to mask.
type search struct {
	text string
	// toWordEnd also masks the rest of the word. Were it to stop where the secret stops
	// matching, a server that echoes its input would confirm a guess one letter at a time.
	toWordEnd bool
}

// mask takes the escaped spellings first, since a word as it is written ends at the first backslash.
func (s search) mask(reply []byte) []byte {
	if !bytes.Contains(reply, []byte(neverEscaped(s.text))) {
		return reply
	}
	for _, spelling := range unescapedSpellings(s.text) {
		if len(spelling) >= shortestWorthMasking {
			reply = search{spelling, s.toWordEnd}.maskAs(reply, unescaped(reply), (&unescaper{rest: reply}).skipTo)
		}
	}
	return s.maskAs(reply, reply, func(offset int) int { return offset })
}

// maskAs looks in a reading of the reply. origin leads back from its offsets, which it is given in rising order.
func (s search) maskAs(reply, reading []byte, origin func(offset int) int) []byte {
	var masked []byte
	for copied, end := 0, 0; ; {
		found := bytes.Index(reading[end:], []byte(s.text))
		if found < 0 && masked == nil {
			return reply
		}
		if found < 0 {
			return append(masked, reply[copied:]...)
		}
		masked = append(append(masked, reply[copied:origin(end+found)]...), text.Masked...)
		end += found + len(s.text)
		for s.toWordEnd && end < len(reading) && !strings.ContainsRune(" \t\r\n\"'\\<>,", rune(reading[end])) {
			end++
		}
		copied = origin(end)
	}
}

// maskedError hides secrets in a transport's error, which quotes a malformed reply.
type maskedError struct {
	error
	secrets secrets
}

func (e maskedError) Error() string { return string(e.secrets.mask([]byte(e.error.Error()), true)) }
func (e maskedError) Unwrap() error { return e.error }
