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

// The kinds of error. Package [abi] says how the host reacts to each.
const (
	SoldOut       = abi.SoldOut
	OverQuota     = abi.OverQuota
	Misconfigured = abi.Misconfigured
	Unauthorized  = abi.Unauthorized
	Transient     = abi.Transient
	NotFound      = abi.NotFound
	Failed        = abi.Failed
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
