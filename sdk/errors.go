package sdk

import (
	"fmt"

	"github.com/motley/motley/sdk/abi"
)

type (
	// Error is an error with a Kind. It keeps its kind when wrapped with %w.
	Error = abi.Error
	// Kind tells the host how to react to an error.
	Kind = abi.Kind
)

// The kinds of error. A listing that fails is tried again whatever the kind.
const (
	// These fail a scale-up at once, so that Cluster Autoscaler tries another group.
	SoldOut       = abi.SoldOut
	OverQuota     = abi.OverQuota
	Misconfigured = abi.Misconfigured
	Unauthorized  = abi.Unauthorized

	// Transient has the host repeat the call with back-off: a scale-up for two minutes, a delete until it works.
	Transient = abi.Transient
	// NotFound counts as success from Delete, and is not repeated.
	NotFound = abi.NotFound
	// InProgress is Delete's answer that the cloud has begun and needs another call. Elsewhere it is Transient.
	InProgress = abi.InProgress
	// Failed is the kind of any other error. The host tries three times.
	Failed = abi.Failed
)

// Errorf returns an error of the given kind.
func Errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Errorf(format, args...).Error()}
}

// KindOf returns the kind of err: Failed if it has none, and "" for nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	return abi.ErrorFrom(err).Kind
}
