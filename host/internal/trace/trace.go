// Package trace puts a plugin's request and its reply into words that are safe to log.
//
// Bodies carry user data, join tokens and root passwords that no manifest names, so there is no list of what to hide.
// A text is shown only under a key that is known to be harmless, and any other by its length.
package trace

import (
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/sdk/abi"
)

// The messages of the log's lines.
const (
	Message      = "plugin request"
	LoginMessage = "login request"
)

const (
	longestURL  = 500
	longestBody = 600
)

// Tracer logs the requests of one revision.
type Tracer struct {
	log     *slog.Logger
	secrets []string
	masker  *strings.Replacer
}

// New takes the values of the config that must not be shown.
func New(log *slog.Logger, sensitive []string) *Tracer {
	var secrets []string
	for _, secret := range sensitive {
		secret = strings.TrimSpace(secret)
		quoted, _ := json.Marshal(secret) // Text always encodes.
		secrets = append(secrets, secret, url.QueryEscape(secret), url.PathEscape(secret), string(quoted[1:len(quoted)-1]))
	}
	return &Tracer{log: log, secrets: secrets, masker: text.Masker(secrets)}
}

// Request is a request in words that are safe to show.
type Request struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	Body   string `json:"body,omitempty"`
}

// Describe masks a request as Log does, and keeps more of its body.
func (t *Tracer) Describe(x egress.Exchange) Request {
	const longest = 4000
	request := &summary{masker: t.masker}
	return Request{Method: text.Line(x.Method, longestURL), URL: request.address(x.URL), Body: text.Line(request.body(x.Body), longest)}
}

// address never shows a URL's user or fragment.
func (s *summary) address(u *url.URL) string {
	address := s.mask(u.Scheme + "://" + u.Host + u.EscapedPath())
	if u.RawQuery != "" {
		address += "?" + s.form(u.RawQuery)
	}
	return text.Line(address, longestURL)
}

// Log writes one line.
func (t *Tracer) Log(x egress.Exchange) {
	request := &summary{masker: t.masker}
	attrs := []any{"method", text.Line(x.Method, longestURL), "url", request.address(x.URL)}
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, key, text.Line(value, longestBody))
		}
	}
	add("headers", t.masker.Replace(strings.Join(slices.Sorted(maps.Keys(x.Headers)), ",")))
	add("body", request.body(x.Body))

	reply, status := &summary{masker: t.masker}, strconv.Itoa(x.Reply.Status)
	if x.Err != nil || x.Reply.Status >= http.StatusBadRequest {
		// A refusal may quote the request, so it is shown only if that can be masked.
		if pieces, ok := request.quotable(slices.Collect(maps.Values(x.Headers))); ok {
			reply = &summary{masker: text.Masker(append(pieces, t.secrets...)), failed: true}
			status = strings.TrimSpace(status + " " + reply.mask(x.Reply.Header[abi.StatusTextHeader]))
		}
	}
	if x.Err != nil {
		add("error", reply.mask(x.Err.Error()))
	} else {
		add("status", status)
		add("reply", reply.body(x.Reply.Body))
	}
	message := Message
	if x.Login {
		message = LoginMessage
	}
	t.log.Info(message, append(attrs, "took", x.Took.Round(time.Millisecond))...)
}
