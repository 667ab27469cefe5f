package module

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/host/internal/wasm/sandbox"
	"github.com/motley/motley/sdk/abi"
)

// smallOutput bounds every answer but a listing.
const smallOutput = 64 << 10

const fixShortage = "Give Motley more memory, or find the plugin that takes it by the metric motley_plugin_largest_instance_bytes."

type caller func(context.Context, sandbox.Call) ([]byte, error)

// call sends input and decodes the answer into output; either may be nil. Its error is an *abi.Error.
func (m *Module) call(ctx context.Context, run caller, call sandbox.Call, input, output any) (err error) {
	if input != nil {
		if call.Input, err = json.Marshal(input); err != nil {
			return abi.ErrorFrom(err)
		}
	}
	call.OutputLimit = cmp.Or(call.OutputLimit, smallOutput)
	if m.host.Intercept != nil {
		ctx, call.Online = context.WithValue(ctx, callKey{}, call), true
	}
	if output != nil {
		call.Decode = func(answer []byte, take func(int64) error) error { return decodeObject(answer, output, take) }
	}
	started := time.Now()
	_, err = run(ctx, call)
	if err == nil {
		m.host.Observe(m.name, call.Export, "ok", time.Since(started))
		return nil
	}
	if ctx.Err() != nil {
		return abi.ErrorFrom(ctx.Err()) // The host is stopping, which is not the plugin's fault.
	}
	failure := m.explain(call.Export, err)
	m.host.Observe(m.name, call.Export, string(failure.Kind), time.Since(started))
	return failure
}

// explain blames the plugin only for what is its fault. Motley's own lack of memory may pass.
func (m *Module) explain(export string, err error) *abi.Error {
	if crash := (*sandbox.Crash)(nil); errors.As(err, &crash) && crash.Shortage {
		return &abi.Error{Kind: abi.Transient, Message: crash.Cause, Fix: fixShortage}
	}
	return m.sanitizer.explain(export, err)
}

func (m *Module) change(ctx context.Context, export string, input, output any) error {
	return m.call(ctx, m.workers.Call, sandbox.Call{Export: export, Timeout: m.limits.CallTimeout, Online: true}, input, output)
}

// Claim implements backend.Plugin.
func (m *Module) Claim(ctx context.Context, node abi.Node) (abi.Claim, error) {
	// A plugin in another language should not have to expect null.
	if node.Labels == nil {
		node.Labels = map[string]string{}
	}
	if node.Annotations == nil {
		node.Annotations = map[string]string{}
	}
	var claim abi.Claim
	err := m.call(ctx, m.claims.Call, sandbox.Call{Export: abi.ExportClaim, Timeout: m.limits.ClaimTimeout}, node, &claim)
	const longestReason = 300
	claim.Reason = text.Line(m.sanitizer.clean(claim.Reason), longestReason)
	return claim, err
}

// Groups implements backend.Plugin.
func (m *Module) Groups(ctx context.Context) (backend.Listing, error) {
	var decoded listing
	call := sandbox.Call{Export: abi.ExportGroups, Timeout: m.limits.CallTimeout, OutputLimit: m.limits.Output, Online: true}
	ctx, requests := countRequests(ctx)
	if err := m.call(ctx, m.workers.Call, call, struct{}{}, &decoded); err != nil {
		return backend.Listing{Requests: int(requests.Load())}, err
	}
	decoded.Requests = int(requests.Load())
	m.overrides.Apply((*backend.Listing)(&decoded), m.groupPrefix, m.name)
	m.sanitizer.cleanListing(&decoded.Listing)
	decoded.Mask = m.sanitizer.clean
	return backend.Listing(decoded), nil
}

// Create implements backend.Plugin.
func (m *Module) Create(ctx context.Context, req abi.CreateRequest) (abi.Instance, error) {
	return m.instanceFrom(ctx, abi.ExportCreate, req)
}

// Finish implements backend.Plugin.
func (m *Module) Finish(ctx context.Context, ref abi.InstanceRef) (abi.Instance, error) {
	return m.instanceFrom(ctx, abi.ExportFinish, ref)
}

func (m *Module) instanceFrom(ctx context.Context, export string, input any) (abi.Instance, error) {
	var in abi.Instance
	err := m.change(ctx, export, input, &in)
	m.sanitizer.cleanInstance(&in)
	return in, err
}

// Resize implements backend.Plugin.
func (m *Module) Resize(ctx context.Context, req abi.ResizeRequest) (int, error) {
	resized := abi.Resized{Size: -1}
	if err := m.change(ctx, abi.ExportResize, req, &resized); err != nil {
		return 0, err
	}
	if resized.Size < 0 {
		return 0, m.sanitizer.explain(abi.ExportResize, errors.New("its answer has no size"))
	}
	return resized.Size, nil
}

// Delete implements backend.Plugin.
func (m *Module) Delete(ctx context.Context, ref abi.InstanceRef) error {
	return m.change(ctx, abi.ExportDelete, ref, nil)
}
