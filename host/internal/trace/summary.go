package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/motley/motley/host/internal/text"
)

const (
	// largestRead bounds the work that a body causes. A larger one is shown by its length.
	largestRead  = 256 << 10
	longestValue = 100
	deepest      = 20
	// mostQuotable bounds the memory of a refusal's masker.
	mostQuotable = 64 << 10
)

var (
	// harmless matches the end of a key whose text is shown.
	harmless = regexp.MustCompile(`(?i)(id|ids|name|names|status|state|phase|type|kind|code|action|version|page|limit|selector|` +
		`image|size|flavor|plan|location|region|zone|node|pool|group|cluster|tag|tags)(\.member)?(\.\d+)?$`)
	// explains matches the keys that say why a request was refused.
	explains = regexp.MustCompile(`(?i)(message|msg|error|errors|reason|detail|details|description|title)$`)
	// secretive matches a key below which nothing is shown.
	secretive = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|credential|auth|session|ticket|cookie|sig|user.?data|custom.?data|cloud.?init|script|join|^pin$|otp`)
	plainKey  = regexp.MustCompile(`^[A-Za-z_$@][\w./\[\]-]{0,62}$`)
	// tokenLike matches kubeadm's tokens, and a run that is longer than any word or any part of an ID.
	tokenLike = regexp.MustCompile(`[a-z0-9]{6}\.[a-z0-9]{16}\b|[A-Za-z0-9+=]{31,}`)
	formField = regexp.MustCompile(`^[A-Za-z_][\w.%\[\]-]{0,62}=[^\s=][^\s]*$`)
)

// summary shows the shape of what one side sent.
type summary struct {
	masker *strings.Replacer
	// failed is set for a refusal, whose explanation is shown.
	failed bool
	// hidden collects what was left out, and unread is set if there was more.
	hidden []string
	unread bool
}

func length(bytes int) string { return fmt.Sprintf("<%d bytes>", bytes) }

func (s *summary) body(data []byte) string {
	data = bytes.TrimSpace(data)
	switch {
	case len(data) == 0:
		return ""
	case len(data) > largestRead:
		s.unread = true
		return length(len(data))
	case json.Valid(data):
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		var out strings.Builder
		s.json(&out, decoder, nil, 0)
		return out.String()
	case s.failed && utf8.Valid(data):
		return strings.Join(strings.Fields(s.mask(string(data))), " ")
	case formField.Match(data):
		return s.form(string(data))
	}
	return s.hide(string(data))
}

// json writes the next value of a valid document. keys leads to it.
func (s *summary) json(out *strings.Builder, decoder *json.Decoder, keys []string, depth int) {
	if depth > deepest {
		var rest json.RawMessage
		_ = decoder.Decode(&rest)
		out.WriteString(s.hide(string(rest)))
		return
	}
	token, _ := decoder.Token()
	switch value := token.(type) {
	case json.Delim:
		out.WriteString(value.String())
		for first := true; decoder.More(); first = false {
			if !first {
				out.WriteByte(',')
			}
			below := keys
			if value == '{' {
				key, _ := decoder.Token()
				below = append(slices.Clip(keys), key.(string))
				out.WriteString(s.key(key.(string)) + ":")
			}
			s.json(out, decoder, below, depth+1)
		}
		end, _ := decoder.Token()
		out.WriteString(end.(json.Delim).String())
	case string:
		out.WriteString(s.value(keys, value, strconv.Quote))
	case json.Number:
		if slices.ContainsFunc(keys, secretive.MatchString) {
			out.WriteString(s.hide(value.String()))
		} else {
			out.WriteString(s.masker.Replace(value.String()))
		}
	case bool:
		out.WriteString(strconv.FormatBool(value))
	default:
		out.WriteString("null")
	}
}

func (s *summary) form(encoded string) string {
	if len(encoded) > largestRead {
		s.unread = true
		return length(len(encoded))
	}
	var fields []string
	for field := range strings.SplitSeq(encoded, "&") {
		key, value, isPair := strings.Cut(field, "=")
		key, keyErr := url.QueryUnescape(key)
		value, valueErr := url.QueryUnescape(value)
		if _, err := strconv.ParseUint(value, 10, 32); err == nil && !secretive.MatchString(key) {
			fields = append(fields, s.key(key)+"="+s.masker.Replace(value))
		} else if isPair && value != "" && keyErr == nil && valueErr == nil {
			fields = append(fields, s.key(key)+"="+s.value([]string{key}, value, unquoted))
		} else {
			fields = append(fields, s.hide(field))
		}
	}
	return strings.Join(fields, "&")
}

func (s *summary) key(key string) string {
	if !plainKey.MatchString(key) {
		return s.hide(key)
	}
	return s.mask(key)
}

func (s *summary) value(keys []string, value string, quote func(string) string) string {
	switch {
	case value == "":
		return quote(value)
	case slices.ContainsFunc(keys, secretive.MatchString):
	case s.failed && (len(keys) == 0 || slices.ContainsFunc(keys, explains.MatchString)):
		return quote(s.mask(value))
	case len(keys) > 0 && harmless.MatchString(keys[len(keys)-1]) && len(value) <= longestValue && !strings.Contains(value, "\n") && s.mask(value) == value:
		return quote(value)
	}
	return s.hide(value)
}

func (s *summary) mask(words string) string {
	return tokenLike.ReplaceAllLiteralString(s.masker.Replace(words), text.Masked)
}

func (s *summary) hide(value string) string {
	s.hidden = append(s.hidden, value)
	return length(len(value))
}

// quotable returns the pieces in which a server may quote what was hidden: lines, and words that are not plain language.
// If they are too many to look for, ok is false.
func (s *summary) quotable(headers []string) (pieces []string, ok bool) {
	size := 0
	for _, value := range append(headers, s.hidden...) {
		size += len(value)
		pieces = append(pieces, value)
		for _, word := range strings.FieldsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"',;=<>`, r) }) {
			if strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLower(r) }) || len(word) > 12 {
				pieces = append(pieces, word)
			}
		}
	}
	return pieces, !s.unread && size <= mostQuotable
}

func unquoted(value string) string { return value }
