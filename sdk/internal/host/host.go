// Package host is the SDK's way out of a plugin: the Extism imports in a module, a stand-in under go test.
package host

import (
	"context"

	"github.com/motley/motley/sdk/abi"
)

// Level is a log level, numbered as Extism does.
type Level int

// The log levels.
const (
	Debug Level = 1
	Warn  Level = 3
)

// Host is what a plugin can ask for.
type Host interface {
	Do(req abi.HTTPRequest, body []byte) (abi.HTTPResponse, error)
	Log(level Level, line string)
	Var(key string) []byte
	SetVar(key string, value []byte)
}

type contextKey struct{}

// With returns a context whose SDK calls go to h.
func With(ctx context.Context, h Host) context.Context {
	return context.WithValue(ctx, contextKey{}, h)
}

// From returns the host of ctx, or the platform's.
func From(ctx context.Context) Host {
	if h, ok := ctx.Value(contextKey{}).(Host); ok {
		return h
	}
	return platform{}
}
