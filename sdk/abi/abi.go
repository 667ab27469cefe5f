// Package abi holds the JSON messages that Motley and its plugins exchange.
// Go plugins use them through the aliases in package sdk.
//
// Both sides ignore fields that they do not know.
package abi

import "encoding/json"

// Version is the ABI version that a Description declares.
const Version = 1

// The functions that a module exports. Only describe and claim are required.
const (
	ExportDescribe  = "describe"
	ExportConfigure = "configure"
	ExportClaim     = "claim"
	ExportGroups    = "groups"
	ExportCreate    = "create"
	ExportFinish    = "finish"
	ExportResize    = "resize"
	ExportDelete    = "delete"
)

// TimeoutKey is the Extism config key that holds the milliseconds left to the current call.
const TimeoutKey = "motley.timeout"

// StatusTextHeader is added to a reply's headers by the host, if the status line has a text of the server's own.
const StatusTextHeader = "motley-status-text"

// Description is the output of describe.
type Description struct {
	ABI     int    `json:"abi"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Prefixes limits claim to provider IDs that start with one of them.
	// Without any, the plugin is asked about every node.
	Prefixes []string `json:"prefixes,omitempty"`
	// GPULabel is the label that GPU Nodes have on this cloud. It is the default of the host's --gpu-label.
	GPULabel string `json:"gpuLabel,omitempty"`
	// MaxParallelChanges limits how many creates, finishes, resizes and deletes run side by side. Zero leaves that to the host.
	MaxParallelChanges int `json:"maxParallelChanges,omitempty"`
	// Exports names the exports that work, for modules that also export stubs.
	// When it is absent, all do.
	Exports []string `json:"exports,omitempty"`
	// Config is a JSON Schema. The host refuses a manifest whose config breaks it.
	Config json.RawMessage `json:"config,omitempty"`
	// Grants lists the named HTTP grants that the plugin uses.
	Grants []Grant `json:"grants,omitempty"`
}

// Grant describes a grant that a plugin reaches as grant://NAME.
type Grant struct {
	Name string `json:"name"`
	// Description tells an operator which URL and credential it takes.
	Description string `json:"description,omitempty"`
	// Methods lists those that the plugin sends. A manifest may allow fewer, so that it can only read.
	Methods []string `json:"methods,omitempty"`
	// Optional lets the plugin start without the grant.
	Optional bool `json:"optional,omitempty"`
}

// Settings is the input of configure, which runs once in every new instance of a module.
type Settings struct {
	// Config is the manifest's config with its references filled in. It is always a JSON object.
	Config json.RawMessage `json:"config"`
	// ClusterName is the host's --cluster-name, or empty.
	ClusterName string `json:"clusterName,omitempty"`
	// Grants lists the named HTTP grants whose credential, if they take one, is set.
	Grants []string `json:"grants,omitempty"`
}

// Node is the input of claim.
type Node struct {
	ProviderID  string            `json:"providerID"`
	Name        string            `json:"name"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// Claim is the output of claim.
type Claim struct {
	Claimed bool `json:"claimed"`
	// Instance is the node's Instance.ID in the listing. It defaults to the provider ID.
	Instance string `json:"instance,omitempty"`
	// Reason tells people what kind of node this is.
	Reason string `json:"reason,omitempty"`
	// Pinned keeps the node from being scaled down even if a group lists it, as for a control plane.
	Pinned bool `json:"pinned,omitempty"`
}

// CreateRequest is the input of create. The output is the new Instance.
type CreateRequest struct {
	Group string `json:"group"`
	// Name is the machine's name, a DNS label, and the idempotency key.
	Name string `json:"name"`
	// Retry is set when an earlier attempt with this name may have reached the cloud.
	Retry bool `json:"retry,omitempty"`
}

// InstanceRef is the input of delete, which has no output, and of finish, whose output is the Instance.
type InstanceRef struct {
	Group string `json:"group"`
	ID    string `json:"id"`
	Name  string `json:"name,omitempty"`
}

// ResizeRequest is the input of resize: set the group's size to To if it is still From.
type ResizeRequest struct {
	Group string `json:"group"`
	From  int    `json:"from"`
	To    int    `json:"to"`
}

// Resized is the output of resize.
type Resized struct {
	// Size is the size that the group has now, whether or not the call changed it.
	Size int `json:"size"`
}

// HTTPRequest is the first argument of the Extism import http_request.
type HTTPRequest struct {
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers"`
}

// HTTPResponse is what the imports http_request, http_status_code and http_headers return between them.
type HTTPResponse struct {
	Status int
	// Header has lower-case keys.
	Header map[string]string
	Body   []byte
}
