// Package module runs a sandboxed module as a backend.Plugin.
package module

import (
	"context"
	"log/slog"
	"time"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/trace"
	"github.com/motley/motley/host/internal/wasm/sandbox"
)

// Host is what all plugins share.
type Host struct {
	Engine  *sandbox.Engine
	Gateway *egress.Gateway
	Now     func() time.Time
	Log     *slog.Logger
	// Observe hears of every call. The outcome is "ok" or an error's kind.
	Observe func(plugin, export, outcome string, took time.Duration)
	// Traces, if set, picks the plugins whose requests are logged.
	Traces func(plugin string) bool
	// StandIn, if set, is what a config has in place of a value that is not known. Only its type is validated.
	StandIn string
	// Intercept, if set, hears of every request that a plugin tries, even where it has no network.
	Intercept Interceptor
	// Withhold, if set, gets each request that might change something, and the cloud does not.
	Withhold func(ctx context.Context, plugin string, request trace.Request)
}
