package sdk

import (
	"errors"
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
	// NotFound counts as success from Delete, unless List goes on showing the machine.
	NotFound = abi.NotFound
	// InProgress is Delete's answer that the cloud has begun and needs another call. Elsewhere it is Transient.
	InProgress = abi.InProgress
	// Failed is the kind of any other error. The host tries three times.
	Failed = abi.Failed
)

// Errorf returns an error of the given kind. A cause given by %w stays visible to errors.Is and errors.As,
// but its kind does not count.
func Errorf(kind Kind, format string, args ...any) error {
	formatted := fmt.Errorf(format, args...)
	cause := errors.Unwrap(formatted)
	if _, several := formatted.(interface{ Unwrap() []error }); several {
		cause = formatted
	}
	return &Error{Kind: kind, Message: formatted.Error(), Cause: cause}
}

// KindOf returns the kind of err: Failed if it has none, and "" for nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	return abi.ErrorFrom(err).Kind
}

// ProblemOf describes what err prevents, for a listing's warnings: "EFFECT: ERROR", with the error's Fix.
func ProblemOf(effect string, err error) Problem {
	flat := abi.ErrorFrom(err)
	return Problem{Cause: effect + ": " + flat.Message, Fix: flat.Fix}
}
