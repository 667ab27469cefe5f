package azuresim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v6/fake"
)

const (
	subscriptionPattern = `/subscriptions/` + Subscription
	groupPattern        = subscriptionPattern + `/resourceGroups/[^/]+/providers/Microsoft\.Compute`
	setPattern          = groupPattern + `/virtualMachineScaleSets/[^/]+`
)

// routes gives each request the name of the SDK's method, by which the fake servers dispatch.
var routes = map[string]*regexp.Regexp{
	"VirtualMachineScaleSetsClient.NewListPager":         route("GET", groupPattern+"/virtualMachineScaleSets"),
	"VirtualMachineScaleSetsClient.Get":                  route("GET", setPattern),
	"VirtualMachineScaleSetsClient.GetInstanceView":      route("GET", setPattern+"/instanceView"),
	"VirtualMachineScaleSetsClient.BeginUpdate":          route("PATCH", setPattern),
	"VirtualMachineScaleSetsClient.BeginDeleteInstances": route("POST", setPattern+"/delete"),
	"VirtualMachineScaleSetVMsClient.NewListPager":       route("GET", setPattern+"/virtualMachines"),
	"VirtualMachineScaleSetVMsClient.Get":                route("GET", setPattern+"/virtualMachines/[^/]+"),
	"VirtualMachinesClient.NewListPager":                 route("GET", groupPattern+"/virtualMachines"),
	"VirtualMachinesClient.Get":                          route("GET", groupPattern+"/virtualMachines/[^/]+"),
	"ResourceSKUsClient.NewListPager":                    route("GET", subscriptionPattern+`/providers/Microsoft\.Compute/skus`),
}

const operationsPath = "/subscriptions/" + Subscription + "/providers/Microsoft.Compute/locations/" + Region + "/operations/"

func route(method, path string) *regexp.Regexp {
	return regexp.MustCompile("^" + method + " " + path + "$")
}

// Refuse answers as Resource Manager does. The fake servers have no body for an error.
func Refuse(w http.ResponseWriter, status int, failure Error) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("x-ms-error-code", failure.Code)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(struct {
		Error Error `json:"error"`
	}{failure})
}

// refusal carries an error through a fake server.
type refusal struct {
	status  int
	failure Error
}

func (r *refusal) Error() string { return r.failure.Code }

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status, Error{code, fmt.Sprintf(format, args...)}}
}

// call is one request, made under the cloud's lock.
type call struct {
	cloud  *Cloud
	req    *http.Request
	header http.Header
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var intercept func(http.ResponseWriter, *http.Request) bool
	c.locked(func() {
		c.requests = append(c.requests, req.Method+" "+req.URL.RequestURI())
		intercept = c.behavior.Intercept
	})
	if intercept != nil && intercept(w, req) {
		return
	}
	c.locked(func() {
		if !c.behavior.Manual {
			c.advanceLocked()
		}
		err := call{c, req, w.Header()}.serve(w)
		if refused := (*refusal)(nil); errors.As(err, &refused) {
			Refuse(w, refused.status, refused.failure)
		} else if err != nil {
			Refuse(w, http.StatusBadRequest, Error{"BadRequest", err.Error()})
		}
	})
}

func (c call) serve(w http.ResponseWriter) error {
	path := c.req.URL.Path
	switch _, group, inGroup := strings.Cut(strings.ToLower(path), "/resourcegroups/"); {
	case c.req.URL.Query().Get("api-version") == "":
		return refuse(http.StatusBadRequest, "MissingApiVersionParameter", "The api-version query parameter is required for all requests.")
	case !strings.HasPrefix(path, "/subscriptions/"+Subscription+"/"):
		return refuse(http.StatusNotFound, "SubscriptionNotFound", "The subscription could not be found.")
	case inGroup && !strings.HasPrefix(group, strings.ToLower(ResourceGroup)+"/"):
		return refuse(http.StatusNotFound, "ResourceGroupNotFound", "The resource group could not be found.")
	case c.req.Method != http.MethodGet && c.req.Header.Get("Content-Type") != "application/json":
		return refuse(http.StatusUnsupportedMediaType, "UnsupportedMediaType", "Only application/json is supported.")
	case strings.HasPrefix(path, operationsPath):
		return c.serveOperation(w, strings.TrimPrefix(path, operationsPath))
	}
	for method, pattern := range routes {
		if !pattern.MatchString(c.req.Method + " " + path) {
			continue
		}
		res, err := c.transport(method).Do(c.req.WithContext(context.WithValue(c.req.Context(), runtime.CtxAPINameKey{}, method)))
		if err != nil {
			return err
		}
		defer res.Body.Close()
		// Clients are to follow Azure-AsyncOperation, as they must with Azure.
		res.Header.Del("Fake-Poller-Status")
		maps.Copy(w.Header(), res.Header)
		w.WriteHeader(res.StatusCode)
		_, _ = io.Copy(w, res.Body)
		return nil
	}
	return refuse(http.StatusNotFound, "InvalidResourceType", "There is no %s %s.", c.req.Method, path)
}

// transport is new for each request, since one keeps the state of a pager or a poller by its path alone.
func (c call) transport(method string) policy.Transporter {
	switch client, _, _ := strings.Cut(method, "."); client {
	case "VirtualMachineScaleSetsClient":
		return fake.NewVirtualMachineScaleSetsServerTransport(&fake.VirtualMachineScaleSetsServer{
			NewListPager: c.listSets, Get: c.getSet, GetInstanceView: c.getSetView, BeginUpdate: c.updateSet, BeginDeleteInstances: c.deleteInstances,
		})
	case "VirtualMachineScaleSetVMsClient":
		return fake.NewVirtualMachineScaleSetVMsServerTransport(&fake.VirtualMachineScaleSetVMsServer{NewListPager: c.listSetVMs, Get: c.getSetVM})
	case "VirtualMachinesClient":
		return fake.NewVirtualMachinesServerTransport(&fake.VirtualMachinesServer{NewListPager: c.listVMs, Get: c.getVM})
	}
	return fake.NewResourceSKUsServerTransport(&fake.ResourceSKUsServer{NewListPager: c.listSKUs})
}

// link leads back to this server's host, but like Azure's links it need not start with the URL that a client was given.
func (c call) link(uri string) string { return "https://" + c.req.Host + uri }

func (c call) accepted(operation int) {
	c.header.Set("Azure-AsyncOperation", c.link(operationsPath+strconv.Itoa(operation)+"?api-version=2024-11-01"))
}

// serveOperation is written here because the SDK has no fake server for the status of an operation.
func (c call) serveOperation(w http.ResponseWriter, name string) error {
	number, err := strconv.Atoi(name)
	if err != nil || number < 0 || number >= len(c.cloud.operations) {
		return refuse(http.StatusNotFound, "NotFound", "The operation was not found.")
	}
	op := c.cloud.operations[number]
	reply := struct {
		Name   string `json:"name"`
		Status string `json:"status"`
		Error  Error  `json:"error,omitzero"`
	}{Name: name, Status: op.status}
	if op.status == "Failed" {
		reply.Error = op.failure
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(reply)
}

// page returns the items that the request asks for, and the link to those after them.
func page[T any](c call, all []T) (items []T, next *string) {
	query := c.req.URL.Query()
	start, _ := strconv.Atoi(query.Get("$skiptoken"))
	start = min(start, len(all))
	end := min(start+c.cloud.behavior.pageSize(), len(all))
	if end < len(all) {
		query.Set("$skiptoken", strconv.Itoa(end))
		// Azure leaves the spaces of a filter bare.
		next = new(c.link(c.req.URL.Path + "?" + strings.ReplaceAll(query.Encode(), "+", " ")))
	}
	return append([]T{}, all[start:end]...), next
}
