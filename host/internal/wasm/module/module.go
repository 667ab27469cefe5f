package module

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/host/internal/trace"
	"github.com/motley/motley/host/internal/wasm/sandbox"
	"github.com/motley/motley/sdk/abi"
)

const (
	// startTimeout applies to each of a new instance's initialiser, describe and configure.
	startTimeout = 10 * time.Second
	// One claim for CA's loop, one that the loop has stopped waiting for, and one that catches up.
	claimInstances = 3
	mostPrefixes   = 256
	prefixBytes    = 4096
	// The instances of a pool share this many times the memory limit of one.
	workersMemory = 3
	claimsMemory  = 2
	// Memory is kept for so many calls at a time: a claim, and a listing beside a change.
	claimsShare  = 1
	workersShare = 2
	// A claim has no cloud to read, so it has no reason to be large. More than this many times its first size is not kept for it.
	claimsGrowth = 2
	// Unused instances are kept this long. A loop's new nodes are claimed in one burst, while listings and changes follow each other for a while.
	claimsSpare  = 500 * time.Millisecond
	workersSpare = 20 * time.Second
)

var optionalExports = []string{abi.ExportConfigure, abi.ExportGroups, abi.ExportCreate, abi.ExportFinish, abi.ExportResize, abi.ExportDelete}

// ErrSettings marks a module that started, and does not take its manifest.
var ErrSettings = errors.New("its settings are refused")

// Module is one revision of a plugin: compiled code with its settings. It implements backend.Plugin.
type Module struct {
	// Description has Exports filled in with those that work, and MaxParallelChanges with the limit that applies.
	Description abi.Description

	host        *Host
	name        string
	code        *sandbox.Module
	limits      manifest.Limits
	settings    []byte
	overrides   backend.Overrides
	groupPrefix string
	env         sandbox.Env
	sanitizer   *sanitizer
	client      *egress.Client
	// Claims have instances of their own, so that a slow cloud never delays routing.
	claims, workers pool
	// cache counts the variables that the workers share.
	cache *memory.Account
}

// pool is instances for one kind of call, and the memory that is kept for them.
type pool struct {
	*sandbox.Pool
	share *sandbox.Share
}

// Open starts code, asks it to describe itself, and configures it. If there is no memory for it now, the error wraps backend.ErrTryAgain.
func (h *Host) Open(ctx context.Context, name string, code *sandbox.Module, spec manifest.Spec) (*Module, error) {
	return h.OpenUpdate(ctx, name, code, spec, nil)
}

// OpenUpdate is Open for a revision that is to replace serving, which may be nil.
func (h *Host) OpenUpdate(ctx context.Context, name string, code *sandbox.Module, spec manifest.Spec, serving *Module) (*Module, error) {
	for _, export := range []string{abi.ExportDescribe, abi.ExportClaim} {
		if !code.Exports(export) {
			return nil, fmt.Errorf("it does not export a function %s, without parameters; a Go plugin needs -buildmode=c-shared, which `motley plugin build` passes", export)
		}
	}
	m := &Module{host: h, name: name, code: code, limits: spec.Limits, sanitizer: newSanitizer(h.Log.With("plugin", name), spec, h.Now)}
	m.overrides, m.groupPrefix = spec.Overrides, spec.GroupPrefix
	var err error
	if m.settings, err = json.Marshal(spec.Settings); err != nil {
		return nil, err
	}
	if m.client, err = h.Gateway.Client(name, spec.Grants, egress.Limits{Timeout: spec.Limits.RequestTimeout, ResponseSize: spec.Limits.Response}); err != nil {
		return nil, err
	}
	if h.Traces != nil && h.Traces(name) {
		m.client.Trace(trace.New(m.sanitizer.logger, spec.Sensitive).Log)
	}
	if h.Withhold != nil {
		tracer := trace.New(m.sanitizer.logger, spec.Sensitive)
		m.client.Withhold(func(ctx context.Context, x egress.Exchange) { h.Withhold(ctx, name, tracer.Describe(x)) })
	}
	m.env = sandbox.Env{MemoryLimit: spec.Limits.Memory, Now: h.Now, Config: extismConfig(spec.Settings.Config), HTTP: m.client.Do, Log: m.sanitizer.log, LogLevel: m.sanitizer.level()}
	if h.Intercept != nil {
		m.env.HTTP = m.intercepted
	}
	m.env.HTTP = counted(m.env.HTTP)
	m.makePools()
	if serving != nil {
		m.claims.share.Inherit(serving.claims.Pool)
		m.workers.share.Inherit(serving.workers.Pool)
	}
	code.Retain()

	if err := m.introduce(ctx, spec); err != nil {
		m.Close()
		if failure := (*abi.Error)(nil); errors.As(err, &failure) && failure.Fix == fixShortage {
			return nil, fmt.Errorf("it does not start: %s; %w", failure.Message, backend.ErrTryAgain)
		}
		return nil, err
	}
	return m, nil
}

func (m *Module) makePools() {
	// However many of its calls spin, a plugin leaves half the cores to the others.
	turns := max(min(runtime.NumCPU(), runtime.GOMAXPROCS(0))/2, 1)
	budget, limit := m.host.Engine.Budget, int64(m.limits.Memory)
	m.cache = budget.NewAccount(budget.Limit())
	shared := m.env
	shared.Vars, shared.Turns = &sandbox.Vars{Account: m.cache}, sandbox.NewTurns(turns)
	newPool := func(size int, spareFor time.Duration, share *sandbox.Share, env sandbox.Env) pool {
		start := func(ctx context.Context, account *memory.Account) (*sandbox.Instance, error) {
			own := env
			own.Account = account
			return m.start(ctx, own)
		}
		return pool{sandbox.NewPool(size, spareFor, share, start), share}
	}
	m.claims = newPool(claimInstances, claimsSpare, sandbox.NewShare(budget.NewAccount(claimsMemory*limit), claimsShare, claimsGrowth), m.env)
	m.workers = newPool(backend.MaxChanges+1, workersSpare, sandbox.NewShare(budget.NewAccount(workersMemory*limit), workersShare, 0), shared)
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

func (m *Module) introduce(ctx context.Context, spec manifest.Spec) error {
	env := m.env
	env.Account = m.claims.share.NewAccount()
	in, err := m.code.Instantiate(ctx, env, startTimeout)
	if err != nil {
		return fmt.Errorf("it does not start: %w", m.explain("start", err))
	}
	defer m.claims.Put(in)
	d := &m.Description
	if err := m.call(ctx, in.Call, sandbox.Call{Export: abi.ExportDescribe, Timeout: startTimeout}, nil, d); err != nil {
		return fmt.Errorf("describe: %w", err)
	}
	switch {
	case d.ABI != abi.Version:
		return fmt.Errorf("it is written for ABI %d, and this Motley speaks ABI %d", d.ABI, abi.Version)
	case d.MaxParallelChanges < 0:
		return fmt.Errorf("it declares a maxParallelChanges of %d", d.MaxParallelChanges)
	case len(d.Prefixes) > mostPrefixes || len(strings.Join(d.Prefixes, "")) > prefixBytes:
		return fmt.Errorf("it declares more than %d prefixes, or %d bytes of them", mostPrefixes, prefixBytes)
	case d.GPULabel != "" && len(validation.IsQualifiedName(d.GPULabel)) > 0:
		return fmt.Errorf("its gpuLabel %.80q is not a valid Kubernetes name", d.GPULabel)
	}
	const longestName = 63
	d.Name, d.Version = text.Line(m.sanitizer.clean(d.Name), longestName), text.Line(m.sanitizer.clean(d.Version), longestName)
	d.MaxParallelChanges = changeLimit(d.MaxParallelChanges, m.limits.MaxParallelChanges)
	declared := d.Exports
	d.Exports = slices.DeleteFunc(slices.Clone(optionalExports), func(export string) bool {
		return !m.code.Exports(export) || (declared != nil && !slices.Contains(declared, export))
	})
	if err := m.checkManifest(spec); err != nil {
		return err
	}
	if err := m.configure(ctx, in); err != nil {
		return &SettingsError{*d, err}
	}
	return m.reserveShares(in)
}

// changeLimit lets a manifest only lower the plugin's limit, which may guard against a race. Zero is unset.
func changeLimit(ofPlugin, ofManifest int) int {
	return min(cmp.Or(ofPlugin, backend.MaxChanges), cmp.Or(ofManifest, backend.MaxChanges))
}

// reserveShares keeps memory for the plugin's calls, so that no other plugin can starve it.
func (m *Module) reserveShares(like *sandbox.Instance) error {
	err := m.claims.share.Reserve(like)
	if err == nil && slices.Contains(m.Description.Exports, abi.ExportGroups) {
		err = m.workers.share.Reserve(like)
	}
	if err != nil {
		return fmt.Errorf("there is no room for its instances: %w; %w", err, backend.ErrTryAgain)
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
		return nil, &sandbox.Crash{Cause: "a new instance failed to configure: " + err.Error(), Shortage: abi.ErrorFrom(err).Fix == fixShortage}
	}
	return in, nil
}

func (m *Module) configure(ctx context.Context, in *sandbox.Instance) error {
	if !slices.Contains(m.Description.Exports, abi.ExportConfigure) {
		return nil
	}
	return m.call(ctx, in.Call, sandbox.Call{Export: abi.ExportConfigure, Input: m.settings, Timeout: startTimeout}, nil, nil)
}

// Close implements backend.Plugin.
func (m *Module) Close() {
	m.claims.Close()
	m.workers.Close()
	m.cache.Close()
	m.client.Close()
	m.code.Release()
}

// LargestInstance is the most memory, in bytes, that one of its instances has had.
func (m *Module) LargestInstance() int { return max(m.claims.Largest(), m.workers.Largest()) }

// Revision presents the module to the provider.
func (m *Module) Revision(family string, spec manifest.Spec) backend.Revision {
	return backend.Revision{
		Plugin: m, Name: m.name, Family: family, Prefixes: m.Description.Prefixes, Exports: m.Description.Exports,
		ListRequestsPerHour: spec.ListRequestsPerHour,
		Order:               spec.Order, GroupPrefix: spec.GroupPrefix, ListEvery: spec.ListEvery, PriceFactor: spec.PriceFactor,
		MaxParallelChanges: m.Description.MaxParallelChanges,
		GPULabel:           m.Description.GPULabel, Configured: spec.Configured,
	}
}
