package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/motley/motley/plugins/hetzner/internal/skim"
	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
)

const (
	grantName = "api"
	pageSize  = 50
)

// apiError is a failure that Hetzner named with a code.
type apiError struct {
	code  string
	typed *sdk.Error
}

func (e *apiError) Error() string { return e.typed.Message }
func (e *apiError) Unwrap() error { return e.typed }

func hasCode(err error, code string) bool {
	var named *apiError
	return errors.As(err, &named) && named.code == code
}

// classify goes by code, because one status has several meanings.
func classify(code string, otherwise sdk.Kind) (kind sdk.Kind, fix string) {
	switch code {
	case "resource_unavailable", "placement_error":
		return sdk.SoldOut, "Wait, or add a pool with another server type or location."
	case "resource_limit_exceeded":
		return sdk.OverQuota, "Ask for a higher limit in the Hetzner Console, or lower the pools' maximum sizes."
	case "no_subnet_available", "ip_not_available":
		return sdk.OverQuota, "Free addresses in the network, or give the pool another subnet."
	case "unauthorized", "forbidden", "token_readonly":
		return sdk.Unauthorized, "Use a Read & Write API token of this project (HCLOUD_TOKEN)."
	case "protected":
		return sdk.Misconfigured, "Lift the server's delete protection, or annotate its node motley/ignore=true."
	case "invalid_input", "json_error", "invalid_server_type", "unsupported_error", "deprecated_api_endpoint":
		return sdk.Misconfigured, ""
	case "not_found":
		return sdk.NotFound, ""
	case "rate_limit_exceeded", "conflict", "locked", "maintenance", "server_error", "bad_gateway", "unavailable", "timeout":
		return sdk.Transient, ""
	}
	return otherwise, ""
}

// send returns the body of a 2xx reply.
func send(ctx context.Context, method, path string, in any) (skim.Value, error) {
	req := sdk.Request{Method: method, URL: "grant://" + grantName + path, Header: map[string]string{"User-Agent": "motley-hetzner/" + version}}
	if in != nil {
		body, err := json.Marshal(in)
		if err != nil {
			return "", err
		}
		req.Body, req.Header["Content-Type"] = body, "application/json"
	}
	res, err := sdk.Do(ctx, req)
	if err == nil && res.Err() != nil {
		err = refusal(res)
	}
	if err != nil {
		route, _, _ := strings.Cut(path, "?")
		return "", fmt.Errorf("%s %s: %w", method, route, err)
	}
	return skim.Value(res.Body), nil
}

func refusal(res sdk.Response) error {
	typed := abi.ErrorFrom(res.Err())
	failure := skim.Value(res.Body).Get("error")
	code := failure.Get("code").Text()
	if code == "" {
		// Only Hetzner's own word proves that a server is gone.
		if typed.Kind == sdk.NotFound {
			typed.Kind, typed.Fix = sdk.Misconfigured, "Check that the endpoint (HCLOUD_ENDPOINT) is the Hetzner Cloud API and ends in /v1."
		}
		// A proxy's page differs from one reply to the next, and the host logs each new text.
		typed.Message = "HTTP " + strconv.Itoa(res.Status)
		return typed
	}

	typed.Kind, typed.Fix = classify(code, typed.Kind)
	typed.Message = failure.Get("message").Text()
	if code == "rate_limit_exceeded" {
		typed.Message = "the project's request limit is used up" // Hetzner's text can quote half the token.
	}
	for _, field := range failure.Get("details", "fields").Items() {
		for _, message := range field.Get("messages").Items() {
			typed.Message += ", " + field.Get("name").Text() + ": " + message.Text()
		}
	}
	for _, limit := range failure.Get("details", "limits").Items() {
		typed.Message += ", limit: " + limit.Get("name").Text()
	}
	typed.Message += fmt.Sprintf(" (%s, HTTP %d)", code, res.Status)
	return &apiError{code: code, typed: typed}
}

// fetch returns the value under key in the reply to a GET.
func fetch(ctx context.Context, path, key string) (skim.Value, error) {
	body, err := send(ctx, "GET", path, nil)
	if err != nil {
		return "", err
	}
	value := body.Get(key)
	if !value.IsObject() && !value.IsArray() {
		return value, malformed(key)
	}
	return value, nil
}

func malformed(what string) error {
	return sdk.Errorf(sdk.Transient, "the API's reply has no readable %s", what)
}

// eachPage has read take every entry of a paged collection, and calls pageDone, if set, after each page.
// The path ends in ? or &.
func eachPage(ctx context.Context, path, collection string, read func(*skim.Cursor), pageDone func()) error {
	for page := int64(1); ; {
		body, err := send(ctx, "GET", path+"per_page="+decimal(pageSize)+"&page="+decimal(page), nil)
		if err != nil {
			return err
		}
		c, found, next := skim.NewCursor(string(body)), false, int64(0)
		c.Object(func(key string) {
			switch key {
			case collection:
				found = true
				c.Array(func() { read(c) })
			case "meta":
				next = c.Value().Get("pagination", "next_page").Int()
			}
		})
		if c.Broken() || !found || next != 0 && next <= page {
			return malformed(collection)
		}
		if pageDone != nil {
			pageDone()
		}
		page = next
		if page == 0 {
			return nil
		}
	}
}

func fetchAll(ctx context.Context, path, collection string) (all []skim.Value, err error) {
	err = eachPage(ctx, path, collection, func(c *skim.Cursor) { all = append(all, c.Value()) }, nil)
	return all, err
}

// escape makes text a query value. Package net/url would cost the module 25 KB.
func escape(text string) (escaped string) {
	for _, b := range []byte(text) {
		if strings.IndexByte(alphanumeric+"-_.", b) >= 0 {
			escaped += string(b)
		} else {
			escaped += fmt.Sprintf("%%%02X", b)
		}
	}
	return escaped
}
