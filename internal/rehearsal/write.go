package rehearsal

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/motley/motley/sdk/abi"
)

// write is a request that may change something. It is the only trace of a machine that the plugin does not list.
//
// Nothing here knows a cloud's API. A write is about a machine if it has the last word of the machine's ID, such as the 105 of proxmox://pve/105.
type write struct {
	// method and path may be shown. The query and the bodies may hold secrets.
	method, path string
	// status is 0 if there was no reply.
	status int
	// request has the words of the URL and the body, and all has those of the reply after them.
	request, all []string
}

func newWrite(req abi.HTTPRequest, body []byte, res abi.HTTPResponse) write {
	w := write{method: strings.ToUpper(req.Method), status: res.Status}
	w.path, _, _ = strings.Cut(req.URL, "?")
	w.request = words(req.URL + " " + string(body[:min(len(body), keptBytes)]))
	w.all = slices.Concat(w.request, words(res.Header["location"]+" "+string(res.Body[:min(len(res.Body), keptBytes)])))
	return w
}

func (w write) String() string { return w.method + " " + w.path }

func (w write) accepted() bool { return w.status/100 == 2 }

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r != '-' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func lastWord(id string) string {
	all := words(id)
	if len(all) == 0 {
		return id
	}
	return all[len(all)-1]
}

// keysOf returns the words that stand before a value, such as the newid of newid=105.
func keysOf(value string, text []string) (keys []string) {
	for i := 1; i < len(text); i++ {
		if text[i] == value {
			keys = append(keys, text[i-1])
		}
	}
	return keys
}

// valuesOf is the reverse of keysOf.
func valuesOf(keys, text []string) (values []string) {
	for i := 1; i < len(text); i++ {
		if slices.Contains(keys, text[i-1]) && !slices.Contains(values, text[i]) {
			values = append(values, text[i])
		}
	}
	return values
}

// firstAbout returns the index of the first accepted write that is about a machine, or -1.
func firstAbout(id string, writes []write) int {
	return slices.IndexFunc(writes, func(w write) bool { return w.accepted() && slices.Contains(w.all, lastWord(id)) })
}

// collision finds a refused write that asked for the ID which another call's write got.
func collision(refused, accepted []write, id string) (write, bool) {
	at := firstAbout(id, accepted)
	if at < 0 {
		return write{}, false
	}
	keys := keysOf(lastWord(id), accepted[at].request)
	for _, w := range refused {
		denied := w.status >= http.StatusBadRequest && w.status != http.StatusTooManyRequests
		if denied && w.method == accepted[at].method && slices.Contains(valuesOf(keys, w.request), lastWord(id)) {
			return w, true
		}
	}
	return write{}, false
}

// abandoned finds an accepted write of an interrupted create that made another machine than the one which its retry returned.
// It also returns that machine's likely ID, which is never sure enough to delete by.
func abandoned(interrupted, retried []write, name, id string) (_ write, likelyID string, found bool) {
	at := firstAbout(id, retried)
	if at < 0 {
		return write{}, "", false
	}
	again, word := retried[at], lastWord(id)
	keys := keysOf(word, again.all)
	for _, first := range interrupted {
		values := valuesOf(keys, first.all)
		if !first.repeatedBy(again, name, word) || slices.Contains(values, word) {
			continue
		}
		// What the retry's own writes name, it has reused or removed.
		values = slices.DeleteFunc(values, func(value string) bool { return firstAbout(value, retried) >= 0 })
		if len(values) == 1 {
			before, _ := strings.CutSuffix(id, word)
			likelyID = before + values[0]
		}
		if len(values) > 0 {
			return first, likelyID, true
		}
	}
	return write{}, "", false
}

// repeatedBy reports whether two writes order the same thing, the second under an ID that ends in word.
func (w write) repeatedBy(again write, name, word string) bool {
	same := func(first, second string) bool { return first == second || second == word }
	named := slices.Contains(w.request, name) && slices.Contains(again.request, name)
	alike := (named && same(lastWord(w.path), lastWord(again.path))) || slices.EqualFunc(w.request, again.request, same)
	return w.method == again.method && alike
}

// distinct drops the repeats of a write.
func distinct(writes []write) []write {
	var kept []write
	for _, w := range writes {
		if !slices.ContainsFunc(kept, func(other write) bool { return other.method == w.method && slices.Equal(other.request, w.request) }) {
			kept = append(kept, w)
		}
	}
	return kept
}

// describeAbandoned names a machine that only a write tells of.
func describeAbandoned(w write, name, likelyID string) string {
	return cmp.Or(likelyID, "a machine") + ", which " + w.String() + " made for " + name
}
