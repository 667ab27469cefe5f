package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
)

// api is a served version of an API group.
type api struct{ group, version string }

func (a api) path(namespace string, resource ...string) string {
	if namespace != "" {
		resource = append([]string{"namespaces", namespace}, resource...)
	}
	return "/apis/" + a.group + "/" + a.version + "/" + strings.Join(resource, "/")
}

// apis returns those of the plugin's API groups that the cluster serves.
func (p *plugin) apis(ctx context.Context) (served []api, _ error) {
	if p.version != "" {
		return []api{{p.apiGroups[0], p.version}}, nil
	}
	for _, group := range p.apiGroups {
		versions, err := versionsOf(ctx, group)
		if err != nil {
			return nil, err
		}
		if len(versions) > 0 {
			served = append(served, api{group, versions[0]})
		}
	}
	if served == nil {
		return nil, &sdk.Error{
			Kind:    sdk.Misconfigured,
			Message: "the cluster does not serve " + strings.Join(p.apiGroups, " or "),
			Fix:     "Install Cluster API or machine-controller in this cluster, or correct CAPI_GROUP.",
		}
	}
	return served, nil
}

// versionsOf returns the preferred version first, and none for a group that is not served.
func versionsOf(ctx context.Context, group string) (versions []string, _ error) {
	key := "versions/" + group
	if sdk.Recall(ctx, key, &versions) {
		return versions, nil
	}
	reply, err := get(ctx, "/apis/"+group, "")
	if err != nil && sdk.KindOf(err) != sdk.NotFound {
		return nil, err
	}
	for _, version := range append(reply.Get("preferredVersion").Array(), reply.Get("versions").Array()...) {
		if name := version.Get("version").Str; !slices.Contains(versions, name) {
			versions = append(versions, name)
		}
	}
	if versions != nil {
		sdk.Remember(ctx, key, versions, 5*time.Minute)
	}
	return versions, nil
}

func get(ctx context.Context, path, query string) (gjson.Result, error) {
	return send(ctx, path, sdk.Request{Method: "GET", URL: "grant://read" + path + query, Header: map[string]string{"Accept": "application/json"}})
}

// each visits every object. Its error is never NotFound: that would pass for a deleted Machine.
func (a api) each(ctx context.Context, namespace, resource string, visit func(object)) error {
	path := a.path(namespace, resource)
	for next := ""; ; {
		reply, err := get(ctx, path, "?limit=200&continue="+next) // The token is URL-safe base64.
		if sdk.KindOf(err) == sdk.NotFound {
			return &sdk.Error{Kind: sdk.Misconfigured, Message: err.Error(), Fix: "Check CAPI_GROUP and CAPI_VERSION."}
		}
		if err != nil {
			return err
		}
		page := reply.Map()
		if !page["items"].IsArray() {
			return sdk.Errorf(sdk.Transient, "GET %s: the reply is not a list", path)
		}
		for _, item := range page["items"].Array() {
			visit(newObject(item))
		}
		next = page["metadata"].Get("continue").Str
		if next == "" {
			return nil
		}
	}
}

// mergePatch applies only to the version of the object that was read.
type mergePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec *scaleSpec `json:"spec,omitempty"`
}

type scaleSpec struct {
	Replicas int `json:"replicas"`
}

// errConflict means that the object changed after it was read, and that the patch did nothing.
var errConflict = &sdk.Error{Kind: sdk.Transient, Message: "the MachineDeployment or its Machine keeps changing"}

func patch(ctx context.Context, path, resourceVersion string, change mergePatch) error {
	change.Metadata.ResourceVersion = resourceVersion
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	_, err = send(ctx, path, sdk.Request{
		Method: "PATCH", URL: "grant://write" + path + "?fieldManager=motley", Body: body,
		Header: map[string]string{"Accept": "application/json", "Content-Type": "application/merge-patch+json"},
	})
	if sdk.KindOf(err) == sdk.NotFound {
		return sdk.Errorf(sdk.Failed, "%v", err) // Whether the Machine to delete is gone is for the next read to say.
	}
	return err
}

func send(ctx context.Context, path string, req sdk.Request) (gjson.Result, error) {
	res, err := sdk.Do(ctx, req)
	if err != nil {
		return gjson.Result{}, fmt.Errorf("%s %s: %w", req.Method, path, err)
	}
	reply := gjson.ParseBytes(res.Body)
	if res.Err() == nil {
		return reply, nil
	}
	failure := abi.ErrorFrom(res.Err())
	if message := reply.Get("message").Str; message != "" {
		failure.Message = message
	}
	failure.Message = req.Method + " " + path + ": " + failure.Message
	switch res.Status {
	case 403:
		failure.Fix = "Grant it to Motley's ServiceAccount. The chart does with machineDeployments.enabled."
	case 409:
		failure = errConflict
	case 410: // A continue token has expired.
		failure.Kind = sdk.Transient
	}
	return gjson.Result{}, failure
}
