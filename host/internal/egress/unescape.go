package egress

import (
	"bytes"
	"encoding/hex"
	"html"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// No two servers escape alike: PHP writes \/ for a slash, .NET \u002B for a plus, and a link %2F.
// So a secret is looked for in the unescaped reply, and not in a list of spellings.

// unescaper reads text with the escapes of JSON, URLs and HTML undone. It drops backslashes, which double when JSON is nested.
type unescaper struct {
	rest          []byte
	read, written int
}

func unescaped(text []byte) []byte {
	plain := make([]byte, 0, len(text))
	for u := (unescaper{rest: text}); len(u.rest) > 0; {
		plain = u.appendNext(plain)
	}
	return plain
}

// skipTo returns how much of the text gives the first offset bytes of its unescaped form.
func (u *unescaper) skipTo(offset int) int {
	for scratch := make([]byte, 0, 2*utf8.UTFMax); u.written < offset; {
		u.appendNext(scratch)
	}
	return u.read
}

func (u *unescaper) appendNext(plain []byte) []byte {
	before := len(plain)
	plain, size := appendCharacter(plain, u.rest)
	if string(plain[before:]) == `\` {
		plain = plain[:before]
	}
	u.rest, u.read, u.written = u.rest[size:], u.read+size, u.written+len(plain)-before
	return plain
}

// appendCharacter appends what the start of text stands for, and says how long that start is.
func appendCharacter(plain, text []byte) (_ []byte, size int) {
	const unit, longestEntity = len(`\u0000`), len("&#x10ffff;")
	switch text[0] {
	case '\\':
		first, ok := hexAfter(text, `\u`, 2)
		if second, _ := hexAfter(text[min(unit, len(text)):], `\u`, 2); ok && utf16.DecodeRune(first, second) != utf8.RuneError {
			return utf8.AppendRune(plain, utf16.DecodeRune(first, second)), 2 * unit
		}
		if ok {
			return utf8.AppendRune(plain, first), unit
		}
	case '%':
		if code, ok := hexAfter(text, "%", 1); ok {
			return append(plain, byte(code)), len("%00")
		}
	case '&':
		entity := string(text[:bytes.IndexByte(text[:min(longestEntity, len(text))], ';')+1])
		if character := html.UnescapeString(entity); utf8.RuneCountInString(character) == 1 {
			return append(plain, character...), len(entity)
		}
	}
	return append(plain, text[0]), 1
}

// hexAfter reads a number of one or two bytes that follows the mark.
func hexAfter(text []byte, mark string, size int) (_ rune, ok bool) {
	digits, ok := bytes.CutPrefix(text, []byte(mark))
	if !ok || len(digits) < 2*size {
		return 0, false
	}
	var number [2]byte
	_, err := hex.Decode(number[2-size:], digits[:2*size])
	return rune(number[0])<<8 | rune(number[1]), err == nil
}

// unescapedSpellings returns what a secret can be in an unescaped reply. It may hold what looks like an escape itself, and a form has + for a space.
func unescapedSpellings(secret string) []string {
	bare := strings.ReplaceAll(secret, `\`, "")
	return slices.Compact([]string{string(unescaped([]byte(secret))), bare, strings.ReplaceAll(bare, " ", "+")})
}

// neverEscaped returns the longest run of letters and digits. A reply without it need not be unescaped.
func neverEscaped(secret string) (longest string) {
	for run := range strings.FieldsFuncSeq(secret, func(r rune) bool { return (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') }) {
		if len(run) > len(longest) {
			longest = run
		}
	}
	return longest
}
