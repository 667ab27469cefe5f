// Package check holds a module to the plugin contract, in the sandbox that runs it in production.
package check

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/motley/motley/host/internal/cli/build"
	"github.com/motley/motley/host/internal/cli/push"
	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/memory"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/host/internal/wasm/compile"
	"github.com/motley/motley/host/internal/wasm/module"
	"github.com/motley/motley/host/internal/wasm/sandbox"
	"github.com/motley/motley/sdk/abi"
)

// Options says what a check may do.
type Options struct {
	// Sources is what serve would have beside the files. Without Online, its Host.Secret may only read from a file.
	Sources source.Options
	// Source is ConfigMap or Directory, or empty to go by the manifest.
	Source            string
	CacheDir, Version string
	// Nodes are asked about besides the check's own.
	Nodes []abi.Node

	// Online lets a listing read from the cloud. Without it nothing is sent, and no credential is used.
	Online bool
	// Trace prints each request.
	Trace bool
	// AllowPost counts a listing's POST as a read.
	AllowPost bool
	// Rehearse names a group in which to create and delete machines. It needs Online.
	Rehearse string
	// Machines is how many a rehearsal adds at once, or zero for its default.
	Machines int
	// Patience bounds each wait of a rehearsal, and Hold is how long its first machine is left to run.
	Patience, Hold time.Duration
}

type checker struct {
	*report
	Options
	name    string
	spec    manifest.Spec
	engine  *sandbox.Engine
	code    *sandbox.Module
	slowest map[string]time.Duration // by export
	// usesStandIns is set if the config has something else in place of a Secret.
	usesStandIns bool
	// bareConfig then is the config without the keys that come from Secrets.
	bareConfig json.RawMessage
}

// Run prints its findings, and returns an error if any is a failure.
func Run(ctx context.Context, out io.Writer, files *push.Plugin, opts Options) error {
	budget, err := memory.ForProcess(os.Getenv)
	if err != nil {
		return err
	}
	c := &checker{report: &report{out: out, masker: text.Masker(nil)}, Options: opts, name: files.Name, slowest: map[string]time.Duration{}}
	c.engine = sandbox.NewEngine(c.CacheDir, budget, slog.New(c.report))
	delivered := source.Files{Name: files.Name, ManifestPath: files.ManifestPath, Revision: source.Revision{Manifest: files.Manifest(), Signatures: files.Signatures()}}
	delivered.ModuleFile, delivered.Module = files.Module()
	revision, ok, err := c.readManifest(delivered)
	if err != nil {
		return err
	}
	if ok {
		if err := revision.Module.Build(ctx); err != nil {
			return err
		}
		wasm, err := c.engine.Inspect(revision.Module.Name, revision.Module.Bytes())
		if err != nil {
			return err
		}
		c.show("module", "%s, sha256 %s", revision.Family, wasm.Digest)
		for _, id := range revision.SignedBy {
			c.pass("signed", "by the trusted key %s", id)
		}
		c.show("size", "%s", build.Size(len(revision.Module.Bytes())))
		if revision.CheckDigest(wasm.Digest) != nil {
			c.fail("manifest", "Set sha256 to "+wasm.Digest+".", "%s allows only the module %s", c.originOf(revision, delivered), revision.SHA256)
		}
		c.checkModule(ctx, wasm)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.failures > 0 {
		return fmt.Errorf("%s fails %d of its checks", c.name, c.failures)
	}
	fmt.Fprintf(out, "%s passes. Warnings: %d. Skipped: %d.\n", c.name, c.warnings, c.skipped)
	return nil
}

func (c *checker) checkModule(ctx context.Context, wasm compile.File) {
	var err error
	if c.code, err = c.engine.Compile(ctx, wasm); err != nil {
		c.fail("load", "Build a Go plugin with `motley plugin build`. Any other may import only WASI preview 1 and extism:host/env.", "%v", err)
		return
	}
	defer c.code.Release()

	first := c.open(ctx, c.Online, 0)
	if first == nil {
		return
	}
	defer func() { first.Close() }() // A rehearsal starts the module again.
	// A second start with no network, in another year, shows what depends on either.
	second := c.open(ctx, false, 400*24*time.Hour+7*time.Hour)
	if second == nil {
		return
	}
	defer second.Close()

	c.checkDescription(first, second)
	c.showSettings(first.Description)
	c.checkMethods(first.Description.Grants)
	c.checkClaims(ctx, first, second)
	c.checkGroups(ctx, first, second)
	if c.failStrays(first.gate); len(first.strays) == 0 {
		c.pass("network", "describe, configure and claim tried no request")
	}
	c.checkLimits()
	c.rehearse(ctx, first)
}

// running is one start of the module, with its own instances, cache and request budgets.
type running struct {
	*module.Module
	*gate
	host *module.Host
}

func (m *running) has(export string) bool { return slices.Contains(m.Description.Exports, export) }

func (c *checker) open(ctx context.Context, online bool, later time.Duration) *running {
	g, spec, network := &gate{allowPost: c.AllowPost, strays: map[string]string{}}, c.spec, egress.SystemNetwork()
	if !online {
		spec.Grants, network = disconnected(spec.Grants)
	}
	host := &module.Host{
		Engine: c.engine, Log: slog.New(c.report), Intercept: g.intercept,
		Gateway: &egress.Gateway{Network: network, Now: time.Now, UserAgent: "motley/" + c.Version, Observe: func(_, _ string) {}},
		Now:     func() time.Time { return time.Now().Add(later) },
		Observe: func(_, export, outcome string, took time.Duration) {
			// Only these have a line in the report, and they never run side by side.
			if outcome == "ok" && (export == abi.ExportClaim || export == abi.ExportGroups) {
				c.slowest[export] = max(c.slowest[export], took)
			}
		},
	}
	if c.usesStandIns {
		host.StandIn = standIn
	}
	if c.Trace && later == 0 {
		host.Traces = func(string) bool { return true }
	}
	opened, err := host.Open(ctx, c.name, c.code, spec)
	if errors.Is(err, module.ErrSettings) && c.bareConfig != nil {
		// A plugin that parses a Secret's value cannot take a stand-in, and serve would not give it one.
		spec.Settings.Config = c.bareConfig
		if bare, bareErr := host.Open(ctx, c.name, c.code, spec); bareErr == nil {
			c.skip("settings", "the keys that come from Secrets, as the plugin takes no stand-ins for them; pass --secrets FILE or --online")
			opened, err, c.spec.Settings.Config = bare, nil, c.bareConfig
		}
	}
	if err == nil {
		return &running{opened, g, host}
	}
	if refused, ok := errors.AsType[*module.SettingsError](err); ok {
		c.showSettings(refused.Description)
		c.failSettings(refused)
	} else if errors.Is(err, module.ErrSchema) {
		c.fail("load", "Correct the config key of describe. In Go, that is Info.Config, and the tags of the struct that sdk.SchemaOf reads.", "%v", err)
	} else {
		c.fail("load", "Export describe and claim, and have describe answer with abi 1. In Go, call sdk.Register from init.", "%v", err)
	}
	c.failStrays(g)
	return nil
}

func (c *checker) checkDescription(m, restarted *running) {
	passed, d, again := c.passing("describe"), m.Description, restarted.Description
	grows := m.has(abi.ExportCreate) || m.has(abi.ExportResize)
	const signature = " In Go, a method with another signature than its interface's in package sdk does not count."
	switch {
	case (grows || m.has(abi.ExportDelete)) && !m.has(abi.ExportGroups):
		c.fail("describe", "Implement groups (sdk.Lister)."+signature, "it can create, resize or delete, but lists no groups")
	case grows && !m.has(abi.ExportDelete):
		c.fail("describe", "Implement delete (sdk.Deleter)."+signature, "it can add machines but not delete them, so its groups would be frozen")
	case !grows && (m.has(abi.ExportDelete) || m.has(abi.ExportFinish)):
		c.fail("describe", "Implement create or resize (sdk.Creator, sdk.Resizer)."+signature, "it can delete or finish machines but not add them, so its groups would be frozen")
	}
	if !slices.Equal(d.Prefixes, again.Prefixes) || !slices.Equal(d.Exports, again.Exports) {
		c.fail("describe", "Describe the plugin with constants.", "its prefixes or exports differ from one start to the next")
	}
	if d.Name == "" || d.Version == "" {
		c.warn("describe", "Give both, so that status shows what runs.", "it has no name or no version")
	}
	passed("%s %s, ABI %d, with %s", d.Name, d.Version, d.ABI, strings.Join(append([]string{abi.ExportClaim}, d.Exports...), ", "))
}

func (c *checker) failStrays(g *gate) {
	for _, export := range []string{abi.ExportDescribe, abi.ExportConfigure, abi.ExportClaim} {
		if request := g.strays[export]; request != "" {
			c.fail("network", "Answer from the input alone, and look things up in groups (List).", "%s tried %s, and has no network", export, request)
		}
	}
}

// checkLimits is about the calls that ended in time. The sandbox has failed those that passed a limit.
func (c *checker) checkLimits() {
	limits := c.spec.Limits
	var times []string
	for _, call := range []struct {
		export, key string
		limit       time.Duration
	}{{abi.ExportClaim, "claimTimeout", limits.ClaimTimeout}, {abi.ExportGroups, "callTimeout", limits.CallTimeout}} {
		took, ok := c.slowest[call.export]
		if !ok {
			continue
		}
		took = took.Round(10 * time.Microsecond)
		times = append(times, fmt.Sprintf("%s took up to %v of %v", call.export, took, call.limit))
		if took > call.limit/2 {
			c.warn("limits", "Do less in it, or raise limits."+call.key+".", "%s took %v, over half of its limit", call.export, took)
		}
	}
	c.show("limits", "%d MiB of memory; %s", limits.Memory>>20, cmp.Or(strings.Join(times, "; "), "no call succeeded"))
}
