package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/sandbox"
	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/sdk/abi"
)

const (
	// startTimeout applies to each of a new instance's initialiser, describe and configure.
	startTimeout = 10 * time.Second
	// smallOutput bounds every answer but a listing.
	smallOutput = 64 << 10
	// One claim for CA's loop, one that the loop has stopped waiting for, and one that catches up.
	claimInstances = 3
	mostPrefixes   = 256
	prefixBytes    = 4096
	// All instances that list and scale share this many times the memory limit of one.
	workersMemory = 3
)

var optionalExports = []string{abi.ExportConfigure, abi.ExportGroups, abi.ExportCreate, abi.ExportFinish, abi.ExportResize, abi.ExportDelete}

// ErrSettings marks a module that started, and whose configure failed.
var ErrSettings = errors.New("its settings are refused")

// Module is one revision of a plugin: compiled code with its settings. It implements provider.Plugin.
type Module struct {
	// Description has Exports filled in with those that work.
	Description abi.Description

	host     *Host
	name     string
	code     *sandbox.Module
	limits   manifest.Limits
	settings []byte
	env      sandbox.Env
	voice    *voice
	client   *egress.Client
	// Claims have instances of their own, so that a slow cloud never delays routing.
	claims, workers *sandbox.Pool
}

// Open starts code, asks it to describe itself, and configures it.
func (h *Host) Open(ctx context.Context, name string, code *sandbox.Module, spec manifest.Spec) (*Module, error) {
	for _, export := range []string{abi.ExportDescribe, abi.ExportClaim} {
		if !code.Exports(export) {
			return nil, fmt.Errorf("it does not export a function %s, without parameters; a Go plugin needs -buildmode=c-shared, which `motley plugin build` passes", export)
		}
	}
	m := &Module{host: h, name: name, code: code, limits: spec.Limits, voice: newVoice(h.Log.With("plugin", name), spec, h.Now)}
	var err error
	if m.settings, err = json.Marshal(spec.Settings); err != nil {
		return nil, err
	}
	if m.client, err = h.Gateway.Client(name, spec.Grants, egress.Limits{Timeout: spec.Limits.RequestTimeout, ResponseSize: spec.Limits.Response}); err != nil {
		return nil, err
	}
	m.env = sandbox.Env{MemoryLimit: spec.Limits.Memory, Now: h.Now, Config: extismConfig(spec.Settings.Config), HTTP: m.client.Do, Log: m.voice.log, LogLevel: m.voice.level()}
	if h.Intercept != nil {
		m.env.HTTP = m.intercepted
	}
	shared := m.env
	shared.Vars, shared.MemoryQuota = &sandbox.Vars{}, &atomic.Int64{}
	shared.MemoryQuota.Store(workersMemory * int64(spec.Limits.Memory))
	m.claims = sandbox.NewPool(claimInstances, func(ctx context.Context) (*sandbox.Instance, error) { return m.start(ctx, m.env) })
	m.workers = sandbox.NewPool(provider.MaxChanges+1, func(ctx context.Context) (*sandbox.Instance, error) { return m.start(ctx, shared) })
	code.Retain()

	if err := m.introduce(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// extismConfig serves modules that read their settings with Extism's config_get: text as it is, other values as JSON.
func extismConfig(config json.RawMessage) map[string]string {
	var values map[string]json.RawMessage
	_ = json.Unmarshal(config, &values) // The manifest has made sure that it is an object.
	flat := make(map[string]string, len(values))
	for key, value := range values {
		var plain string
		if json.Unmarshal(value, &plain) != nil {
			plain = string(value)
		}
		flat[key] = plain
	}
	return flat
}

func (m *Module) introduce(ctx context.Context) error {
	in, err := m.code.Instantiate(ctx, m.env, startTimeout)
	if err != nil {
		return fmt.Errorf("it does not start: %w", m.voice.explain("start", err))
	}
	defer m.claims.Put(in)
	d := &m.Description
	if err := m.call(ctx, in.Call, sandbox.Call{Export: abi.ExportDescribe, Timeout: startTimeout}, nil, d); err != nil {
		return fmt.Errorf("describe: %w", err)
	}
	switch {
	case d.ABI != abi.Version:
		return fmt.Errorf("it is written for ABI %d, and this Motley speaks ABI %d", d.ABI, abi.Version)
	case len(d.Prefixes) > mostPrefixes || len(strings.Join(d.Prefixes, "")) > prefixBytes:
		return fmt.Errorf("it declares more than %d prefixes, or %d bytes of them", mostPrefixes, prefixBytes)
	}
	const longestName = 63
	d.Name, d.Version = text.Line(m.voice.clean(d.Name), longestName), text.Line(m.voice.clean(d.Version), longestName)
	declared := d.Exports
	d.Exports = slices.DeleteFunc(slices.Clone(optionalExports), func(export string) bool {
		return !m.code.Exports(export) || (declared != nil && !slices.Contains(declared, export))
	})
	if err := m.configure(ctx, in); err != nil {
		return fmt.Errorf("%w: %w", ErrSettings, err)
	}
	return nil
}

func (m *Module) start(ctx context.Context, env sandbox.Env) (*sandbox.Instance, error) {
	in, err := m.code.Instantiate(ctx, env, startTimeout)
	if err != nil {
		return nil, err
	}
	if err := m.configure(ctx, in); err != nil {
		in.Close()
		return nil, &sandbox.Crash{Cause: "a new instance failed to configure: " + err.Error()}
	}
	return in, nil
}

func (m *Module) configure(ctx context.Context, in *sandbox.Instance) error {
	if !slices.Contains(m.Description.Exports, abi.ExportConfigure) {
		return nil
	}
	return m.call(ctx, in.Call, sandbox.Call{Export: abi.ExportConfigure, Input: m.settings, Timeout: startTimeout}, nil, nil)
}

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
	defer m.host.working()()
	started := time.Now()
	answer, err := run(ctx, call)
	if err == nil && output != nil {
		err = decodeObject(answer, output)
	}
	if err == nil {
		m.host.Observe(m.name, call.Export, "ok", time.Since(started))
		return nil
	}
	if ctx.Err() != nil {
		return abi.ErrorFrom(ctx.Err()) // The host is stopping, which is not the plugin's fault.
	}
	failure := m.voice.explain(call.Export, err)
	m.host.Observe(m.name, call.Export, string(failure.Kind), time.Since(started))
	return failure
}

func (m *Module) work(ctx context.Context, export string, input, output any) error {
	call := sandbox.Call{Export: export, Timeout: m.limits.CallTimeout, Online: true}
	if export == abi.ExportGroups {
		call.OutputLimit = m.limits.Output
	}
	return m.call(ctx, m.workers.Call, call, input, output)
}

// Claim implements provider.Plugin.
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
	claim.Reason = text.Line(m.voice.clean(claim.Reason), longestReason)
	return claim, err
}

// Groups implements provider.Plugin.
func (m *Module) Groups(ctx context.Context) (provider.Listing, error) {
	var decoded listing
	if err := m.work(ctx, abi.ExportGroups, struct{}{}, &decoded); err != nil {
		return provider.Listing{}, err
	}
	m.voice.cleanListing(&decoded.Listing)
	return provider.Listing(decoded), nil
}

// Create implements provider.Plugin.
func (m *Module) Create(ctx context.Context, req abi.CreateRequest) (abi.Instance, error) {
	return m.instanceFrom(ctx, abi.ExportCreate, req)
}

// Finish implements provider.Plugin.
func (m *Module) Finish(ctx context.Context, ref abi.InstanceRef) (abi.Instance, error) {
	return m.instanceFrom(ctx, abi.ExportFinish, ref)
}

func (m *Module) instanceFrom(ctx context.Context, export string, input any) (abi.Instance, error) {
	var in abi.Instance
	err := m.work(ctx, export, input, &in)
	m.voice.cleanError(in.Error)
	return in, err
}

// Resize implements provider.Plugin.
func (m *Module) Resize(ctx context.Context, req abi.ResizeRequest) (int, error) {
	resized := abi.Resized{Size: -1}
	if err := m.work(ctx, abi.ExportResize, req, &resized); err != nil {
		return 0, err
	}
	if resized.Size < 0 {
		return 0, m.voice.explain(abi.ExportResize, errors.New("its answer has no size"))
	}
	return resized.Size, nil
}

// Delete implements provider.Plugin.
func (m *Module) Delete(ctx context.Context, ref abi.InstanceRef) error {
	return m.work(ctx, abi.ExportDelete, ref, nil)
}

// Close implements provider.Plugin.
func (m *Module) Close() {
	m.claims.Close()
	m.workers.Close()
	m.client.Close()
	m.code.Release()
}

// Revision presents the module to the provider.
func (m *Module) Revision(family string, spec manifest.Spec) provider.Revision {
	return provider.Revision{
		Plugin: m, Name: m.name, Family: family, Prefixes: m.Description.Prefixes, Exports: m.Description.Exports,
		Order: spec.Order, GroupPrefix: spec.GroupPrefix, ListEvery: spec.ListEvery, PriceFactor: spec.PriceFactor,
	}
}
