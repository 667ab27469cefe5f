package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/motley/motley/sdk"
)

var (
	reader = sdk.API{URL: "grant://read", Header: map[string]string{"Accept": "application/json"}, Err: explain}
	writer = sdk.API{URL: "grant://write", Header: reader.Header, Err: explain}
)

var errorRules = sdk.ErrorRules{
	{Status: 401, Fix: "Renew the credential in the kubeconfig of --cloud-config, if there is one."},
	{Status: 403, Fix: "Grant it to Motley's ServiceAccount, as the chart does with machineDeployments.enabled, or to the user of --cloud-config."},
	{Status: 410, Kind: sdk.Transient}, // A continue token has expired.
}

func explain(res sdk.Response) error {
	return errorRules.Err(res, "", gjson.GetBytes(res.Body, "message").Str)
}

// api is a served version of an API group.
type api struct{ group, version string }

func (a api) path(namespace string, resource ...string) string {
	if namespace != "" {
		resource = append([]string{"namespaces", namespace}, resource...)
	}
	return "/apis/" + a.group + "/" + a.version + "/" + strings.Join(resource, "/")
}

// resourceOf guesses as the in-tree provider does. Cluster API's contract demands this plural.
func resourceOf(kind string) string { return strings.ToLower(kind) + "s" }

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
			Fix:     "Name the management cluster's kubeconfig in --cloud-config, install Cluster API or machine-controller, or correct CAPI_GROUP.",
		}
	}
	return served, nil
}

var versionCache = sdk.Cache[[]string]{
	Fresh: func(versions []string, age time.Duration) bool { return len(versions) > 0 && age < 5*time.Minute },
}

// versionsOf returns the preferred version first, and none for a group that is not served.
func versionsOf(ctx context.Context, group string) ([]string, error) {
	return versionCache.Get(ctx, "versions/"+group, func() (versions []string, _ error) {
		reply, err := get(ctx, "/apis/"+group)
		if err != nil && sdk.KindOf(err) != sdk.NotFound {
			return nil, err
		}
		for _, version := range append(reply.Get("preferredVersion").Array(), reply.Get("versions").Array()...) {
			if name := version.Get("version").Str; !slices.Contains(versions, name) {
				versions = append(versions, name)
			}
		}
		return versions, nil
	})
}

func get(ctx context.Context, path string) (gjson.Result, error) {
	res, err := reader.Do(ctx, sdk.Request{URL: path})
	if err != nil {
		return gjson.Result{}, err
	}
	return gjson.ParseBytes(res.Body), nil
}

// each visits every object of a kind.
func (a api) each(ctx context.Context, namespace, kind string, visit func(object)) error {
	path := a.path(namespace, resourceOf(kind))
	return sdk.EachPage(func(cursor string) (string, error) {
		reply, err := get(ctx, path+"?limit=200&continue="+cursor) // The token is URL-safe base64.
		if err != nil {
			return "", err
		}
		page := reply.Map()
		if !page["items"].IsArray() {
			return "", sdk.Errorf(sdk.Transient, "GET %s: the reply is not a list", path)
		}
		for _, item := range page["items"].Array() {
			visit(newObject(item))
		}
		// A piece of a page would keep the whole page in memory.
		return strings.Clone(page["metadata"].Get("continue").Str), nil
	})
}
