package main

import (
	"context"
	"encoding/json"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/skim"
)

const (
	grantName = "api"
	pageSize  = 50
)

var api = sdk.API{URL: "grant://" + grantName, Header: map[string]string{"User-Agent": "motley-hetzner/" + version}, Err: refusal}

// errorRules go by code, because one status has several meanings.
var errorRules = sdk.ErrorRules{
	{Codes: []string{"resource_unavailable", "placement_error"}, Kind: sdk.SoldOut, Fix: "Wait, or add a pool with another server type or location."},
	{Codes: []string{"resource_limit_exceeded"}, Kind: sdk.OverQuota, Fix: "Ask for a higher limit in the Hetzner Console, or lower the pools' maximum sizes."},
	{Codes: []string{"no_subnet_available", "ip_not_available"}, Kind: sdk.OverQuota, Fix: "Free addresses in the network, or give the pool another subnet."},
	{Codes: []string{"unauthorized", "forbidden", "token_readonly"}, Kind: sdk.Unauthorized, Fix: "Use a Read & Write API token of this project (HCLOUD_TOKEN)."},
	{Codes: []string{"protected"}, Kind: sdk.Misconfigured, Fix: "Lift the server's delete protection, or annotate its node motley/ignore=true."},
	{Codes: []string{"invalid_input", "json_error", "invalid_server_type", "unsupported_error", "deprecated_api_endpoint"}, Kind: sdk.Misconfigured},
	{Codes: []string{"not_found"}, Kind: sdk.NotFound},
	// Only Hetzner's own word proves that a server is gone.
	{Status: 404, Codes: []string{""}, Kind: sdk.Misconfigured, Fix: "Check that the endpoint (HCLOUD_ENDPOINT) is the Hetzner Cloud API and ends in /v1."},
	{Codes: []string{"locked"}, Kind: sdk.Transient, Fix: "Motley tries again until the server's running action has ended. If the lock lasts, see the server in the Hetzner Console."},
	// Hetzner's text can quote half the token.
	{Codes: []string{"rate_limit_exceeded"}, Kind: sdk.Transient, Message: "the project's request limit is used up"},
	{Codes: []string{"conflict", "maintenance", "server_error", "bad_gateway", "unavailable", "timeout"}, Kind: sdk.Transient},
}

func hasCode(err error, code string) bool { return sdk.CodeOf(err) == code }

// send returns the body of a 2xx reply.
func send(ctx context.Context, method, path string, in any) (_ skim.Value, err error) {
	req := sdk.Request{Method: method, URL: path}
	if in != nil {
		req.Header = map[string]string{"Content-Type": "application/json"}
		if req.Body, err = json.Marshal(in); err != nil {
			return "", err
		}
	}
	res, err := api.Do(ctx, req)
	return skim.Value(res.Body), err
}

func refusal(res sdk.Response) error {
	failure := skim.Value(res.Body).Get("error")
	code, message := failure.Get("code").Text(), failure.Get("message").Text()
	if code == "" {
		// A proxy's page differs from one reply to the next, and the host logs each new text.
		message = "the reply has no error code of Hetzner's"
	}
	for _, field := range failure.Get("details", "fields").Items() {
		for _, fault := range field.Get("messages").Items() {
			message += ", " + field.Get("name").Text() + ": " + fault.Text()
		}
	}
	for _, limit := range failure.Get("details", "limits").Items() {
		message += ", limit: " + limit.Get("name").Text()
	}
	return errorRules.Err(res, code, message)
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

// pagination is zero where there is no further page, or the API does not say.
type pagination struct{ next, last, total int64 }

// fetchPage has read take every entry on one page of a collection. The path ends in ? or &.
func fetchPage(ctx context.Context, path, collection string, number int64, read func(*skim.Cursor)) (p pagination, err error) {
	body, err := send(ctx, "GET", path+"per_page="+decimal(pageSize)+"&page="+decimal(number), nil)
	if err != nil {
		return p, err
	}
	c, found := skim.NewCursor(string(body)), false
	c.Object(func(key string) {
		switch key {
		case collection:
			found = true
			c.Array(func() { read(c) })
		case "meta":
			meta := c.Value().Get("pagination")
			p = pagination{next: meta.Get("next_page").Int(), last: meta.Get("last_page").Int(), total: meta.Get("total_entries").Int()}
		}
	})
	if c.Broken() || !found || p.next != 0 && p.next <= number {
		return p, malformed(collection)
	}
	return p, nil
}

func eachPage(ctx context.Context, path, collection string, read func(*skim.Cursor)) error {
	return sdk.EachPage(func(cursor string) (string, error) {
		p, err := fetchPage(ctx, path, collection, max(asID(cursor), 1), read)
		if p.next == 0 {
			return "", err
		}
		return decimal(p.next), err
	})
}

func fetchAll(ctx context.Context, path, collection string) (all []skim.Value, err error) {
	err = eachPage(ctx, path, collection, func(c *skim.Cursor) { all = append(all, c.Value()) })
	return all, err
}
