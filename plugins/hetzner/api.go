package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/motley/motley/sdk"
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
func send(ctx context.Context, method, path string, in any) (string, error) {
	req := sdk.Request{Method: method, URL: "grant://" + grantName + path, Header: map[string]string{"User-Agent": "motley-hetzner/" + version}}
	if in != nil {
		body, err := json.Marshal(in)
		if err != nil {
			return "", err
		}
		req.Body, req.Header["Content-Type"] = body, "application/json"
	}
	res, err := sdk.Do(ctx, req)
	if err == nil && res.Status/100 != 2 {
		err = refusal(res)
	}
	if err != nil {
		route, _, _ := strings.Cut(path, "?")
		return "", fmt.Errorf("%s %s: %w", method, route, err)
	}
	return string(res.Body), nil
}

func refusal(res sdk.Response) error {
	typed := &sdk.Error{}
	errors.As(res.Err(), &typed)
	failure := gjson.Get(string(res.Body), "error")
	code := failure.Get("code").Str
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
	typed.Message = failure.Get("message").Str
	if code == "rate_limit_exceeded" {
		typed.Message = "the project's request limit is used up" // Hetzner's text can quote half the token.
	}
	for _, field := range failure.Get("details.fields").Array() {
		for _, message := range field.Get("messages").Array() {
			typed.Message += ", " + field.Get("name").Str + ": " + message.Str
		}
	}
	for _, limit := range failure.Get("details.limits").Array() {
		typed.Message += ", limit: " + limit.Get("name").Str
	}
	typed.Message += fmt.Sprintf(" (%s, HTTP %d)", code, res.Status)
	return &apiError{code: code, typed: typed}
}

// fetch returns the value under key in the reply to a GET.
func fetch(ctx context.Context, path, key string) (gjson.Result, error) {
	body, err := send(ctx, "GET", path, nil)
	if err != nil {
		return gjson.Result{}, err
	}
	value := gjson.Get(body, key)
	if value.Type != gjson.JSON {
		return value, malformed(key)
	}
	return value, nil
}

func malformed(what string) error {
	return sdk.Errorf(sdk.Transient, "the API's reply has no readable %s", what)
}

// eachPage passes the body of every page to read, which returns the page's meta object.
// The path ends in ? or &.
func eachPage(ctx context.Context, path string, read func(body string) (meta gjson.Result, err error)) error {
	for page := int64(1); ; {
		body, err := send(ctx, "GET", path+"per_page="+decimal(pageSize)+"&page="+decimal(page), nil)
		if err != nil {
			return err
		}
		meta, err := read(body)
		next := meta.Get("pagination.next_page").Int()
		if err != nil || next == 0 {
			return err
		}
		if next <= page {
			return malformed("next page")
		}
		page = next
	}
}

// fetchAll returns the entries of a paged collection.
func fetchAll(ctx context.Context, path, key string) (all []gjson.Result, err error) {
	err = eachPage(ctx, path, func(body string) (gjson.Result, error) {
		entries := gjson.Get(body, key)
		if !entries.IsArray() || !strings.HasSuffix(entries.Raw, "]") {
			return gjson.Result{}, malformed(key)
		}
		all = append(all, entries.Array()...)
		return gjson.Get(body, "meta"), nil
	})
	return all, err
}
