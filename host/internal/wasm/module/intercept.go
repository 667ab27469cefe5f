package module

import (
	"context"

	"github.com/motley/motley/host/internal/wasm/sandbox"
	"github.com/motley/motley/sdk/abi"
)

// Interceptor answers a request that an export makes, by itself or through send.
// It can only narrow what a plugin reaches: send is nil for an export that has no network.
type Interceptor func(ctx context.Context, export string, req abi.HTTPRequest, body []byte, send func() (abi.HTTPResponse, error)) (abi.HTTPResponse, error)

type callKey struct{}

func (m *Module) intercepted(ctx context.Context, req abi.HTTPRequest, body []byte) (abi.HTTPResponse, error) {
	call, _ := ctx.Value(callKey{}).(sandbox.Call)
	var send func() (abi.HTTPResponse, error)
	if call.Online {
		send = func() (abi.HTTPResponse, error) { return m.client.Do(ctx, req, body) }
	}
	return m.host.Intercept(ctx, call.Export, req, body, send)
}
