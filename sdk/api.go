package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// API is one HTTP API of a cloud. Its methods turn any status but 2xx into an error, which names the method and the path.
type API struct {
	// URL is what paths are added to, such as grant://api. A path that is a whole URL, such as a link to the next page, is used as it is.
	URL string
	// Header is sent with every request.
	Header map[string]string
	// Err explains a reply whose status is not 2xx, usually through [ErrorRules.Err]. The default is [Response.Err].
	Err func(Response) error
}

// Do sends req, whose URL is a path. The Response comes with a refusal too.
func (a API) Do(ctx context.Context, req Request) (Response, error) {
	if req.Method == "" {
		req.Method = "GET"
	}
	path, header := req.URL, map[string]string{}
	if !strings.HasPrefix(path, "https://") && !strings.HasPrefix(path, "http://") && !strings.HasPrefix(path, "grant://") {
		req.URL = a.URL + path
	}
	for _, from := range []map[string]string{a.Header, req.Header} {
		for name, value := range from {
			header[strings.ToLower(name)] = value
		}
	}
	req.Header = header
	res, err := Do(ctx, req)
	if err == nil && res.Status/100 != 2 && a.Err != nil {
		err = a.Err(res)
	}
	if err == nil {
		err = res.Err()
	}
	return res, named(req.Method, path, err)
}

// JSON sends in as a JSON body and decodes the reply into out; either may be nil.
func (a API) JSON(ctx context.Context, method, path string, in, out any) error {
	if in == nil {
		return a.exchange(ctx, Request{Method: method, URL: path}, "", out)
	}
	body, err := json.Marshal(in)
	if err != nil {
		return named(method, path, err)
	}
	return a.exchange(ctx, Request{Method: method, URL: path, Body: body}, "application/json", out)
}

// Form sends a form as the body, and decodes the JSON reply into out, which may be nil.
func (a API) Form(ctx context.Context, method, path string, form Form, out any) error {
	return a.exchange(ctx, Request{Method: method, URL: path, Body: []byte(form.Encode())}, FormContentType, out)
}

func (a API) exchange(ctx context.Context, req Request, contentType string, out any) error {
	header := map[string]string{"accept": "application/json"}
	if contentType != "" {
		header["content-type"] = contentType
	}
	// The API's own headers win, since some clouds have a media type of their own.
	req.Header, a.Header = a.Header, header
	res, err := a.Do(ctx, req)
	if err != nil || out == nil {
		return err
	}
	err = json.Unmarshal(res.Body, out)
	// A proxy's page or a reply that was cut short says nothing of the next one.
	if errors.As(err, new(*json.SyntaxError)) {
		err = Errorf(Transient, "the reply is not JSON: %w", err)
	}
	return named(req.Method, req.URL, err)
}

// named leaves the query out: a page's token would make each repeat of an error a new line in the log.
func named(method, path string, err error) error {
	if err == nil {
		return nil
	}
	route, _, _ := strings.Cut(path, "?")
	return fmt.Errorf("%s %s: %w", method, route, err)
}
