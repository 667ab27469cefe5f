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

// Log writes one line.
func (t *Tracer) Log(x egress.Exchange) {
	request := &summary{masker: t.masker}
	// A URL's user and fragment are never shown.
	address := request.mask(x.URL.Scheme + "://" + x.URL.Host + x.URL.EscapedPath())
	if x.URL.RawQuery != "" {
		address += "?" + request.form(x.URL.RawQuery)
	}
	attrs := []any{"method", text.Line(x.Method, longestURL), "url", text.Line(address, longestURL)}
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
