package abi

import "errors"

// Kind tells the host how to react to an Error.
type Kind string

// The kinds of error. The first four fail a scale-up at once, so that Cluster Autoscaler tries another group.
const (
	// SoldOut means that the cloud has no such machine to give now.
	SoldOut Kind = "sold-out"
	// OverQuota means that the account may not have more.
	OverQuota Kind = "over-quota"
	// Misconfigured means that the request cannot work until a setting changes.
	Misconfigured Kind = "misconfigured"
	// Unauthorized means that the credential is missing, wrong or not allowed to do this.
	Unauthorized Kind = "unauthorized"
	// Transient means that the same call may work later. The host repeats it with back-off:
	// a scale-up for two minutes, a listing or a delete until it works.
	Transient Kind = "transient"
	// NotFound means that the thing does not exist. From delete, it counts as success
	// unless the listings go on showing the machine.
	NotFound Kind = "not-found"
	// InProgress is delete's answer that the cloud has begun, and that the host must call again.
	// Anywhere else, it counts as Transient.
	InProgress Kind = "in-progress"
	// Failed is any other error. The host tries three times.
	Failed Kind = "failed"
)

// Error is a failure that crosses the ABI. An export reports one by passing
// its JSON to the Extism import error_set and returning non-zero.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	// Fix is the next step for the operator. The host has a default for each kind.
	Fix string `json:"fix,omitempty"`
	// RetryAfterSeconds is the least time to wait after a Transient or InProgress error.
	RetryAfterSeconds int `json:"retryAfterSeconds,omitempty"`
	// Cause is what errors.Is and errors.As look at next. It does not cross the ABI.
	Cause error `json:"-"`
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Cause }

// ErrorFrom gives err's whole text the kind of the first Error that it wraps, or Failed. The result has no Cause.
func ErrorFrom(err error) *Error {
	flat := Error{Kind: Failed}
	if typed := (*Error)(nil); errors.As(err, &typed) {
		flat = *typed
	}
	flat.Message, flat.Cause = err.Error(), nil
	return &flat
}
