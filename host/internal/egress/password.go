package egress

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// PasswordLogin posts a password, and takes tokens from the reply.
type PasswordLogin struct {
	URL string
	// Username and Password, if set, are sent by basic authentication.
	Username, Password string
	// At most one of Form and JSON is the body.
	Form, JSON map[string]string
	Headers    []TokenHeader
	// Lifetime is zero if it is unknown.
	Lifetime time.Duration
}

// TokenHeader says which header carries a token to the API, and where the login's reply has it:
// in a header, in a field of the JSON body, given as a dotted path, or else as the whole body.
type TokenHeader struct {
	Name, Prefix          string
	FromHeader, FromField string
}

func (p PasswordLogin) logIn(ctx context.Context, client *http.Client) (accessToken, error) {
	body, contentType := p.body()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL, bytes.NewReader(body))
	if err != nil {
		return accessToken{}, err
	}
	req.Header.Set("Accept", "application/json")
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	if p.Password != "" {
		req.SetBasicAuth(p.Username, p.Password)
	}
	res, err := client.Do(req)
	if err != nil {
		return accessToken{}, err
	}
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode/100 != 2 {
		return accessToken{}, errNoToken
	}
	fresh := accessToken{header: http.Header{}, lifetime: p.Lifetime}
	for _, header := range p.Headers {
		value := header.find(res, reply)
		if value == "" {
			return accessToken{}, fmt.Errorf("%w for the header %s", errNoToken, header.Name)
		}
		fresh.header.Set(header.Name, header.Prefix+value)
		if header.FromHeader != "" {
			fresh.values = append(fresh.values, partsOf(value)...)
		} else {
			fresh.values = append(fresh.values, value)
		}
	}
	return fresh, nil
}

func (p PasswordLogin) body() (body []byte, contentType string) {
	switch {
	case len(p.JSON) > 0:
		body, _ = json.Marshal(p.JSON) // Text always encodes.
		return body, "application/json"
	case len(p.Form) > 0:
		form := url.Values{}
		for name, value := range p.Form {
			form.Set(name, value)
		}
		return []byte(form.Encode()), "application/x-www-form-urlencoded"
	}
	return nil, ""
}

func (h TokenHeader) find(res *http.Response, body json.RawMessage) string {
	if strings.EqualFold(h.FromHeader, "Set-Cookie") {
		var cookies []string
		for _, cookie := range res.Cookies() {
			cookies = append(cookies, (&http.Cookie{Name: cookie.Name, Value: cookie.Value, Quoted: cookie.Quoted}).String())
		}
		return strings.Join(cookies, "; ")
	}
	if h.FromHeader != "" {
		return res.Header.Get(h.FromHeader)
	}
	// A body that is not JSON is the token if it is one word.
	if bare := strings.TrimSpace(string(body)); h.FromField == "" && !json.Valid(body) && !strings.ContainsAny(bare, "\"{[< \n") {
		return bare
	}
	for _, name := range strings.FieldsFunc(h.FromField, func(r rune) bool { return r == '.' }) {
		var object map[string]json.RawMessage
		_ = json.Unmarshal(body, &object) // Anything else has no such field.
		body = object[name]
	}
	var value string
	_ = json.Unmarshal(body, &value) // Anything else is no token.
	return value
}

// passwordField tells a password from a user name, which an API's data may well hold.
var passwordField = regexp.MustCompile(`(?i)pass|pwd|secret|key|token`)

func (p PasswordLogin) passwords() []string {
	all := []string{p.Password}
	for _, fields := range []map[string]string{p.Form, p.JSON} {
		for name, value := range fields {
			if passwordField.MatchString(name) {
				all = append(all, value)
			}
		}
	}
	return all
}
