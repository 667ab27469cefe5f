package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/trace"
	"github.com/motley/motley/sdk/abi"
)

// parallelPreviews keeps a plugin with many groups within its memory.
const parallelPreviews = 4

// ErrNodes is from a dry run whose cluster does not show its Nodes.
var ErrNodes = errors.New("the Nodes cannot be read")

// Preview is what a Motley with the same options would see and do.
type Preview struct {
	Problems []diagnose.Problem `json:"problems"`
	Plugins  []loader.Status    `json:"plugins"`
	Groups   []GroupPreview     `json:"groups"`
	// NodesKnown is false without a cluster.
	NodesKnown bool             `json:"nodesKnown"`
	Nodes      []diagnose.Route `json:"nodes"`
}

// GroupPreview is one group of a Preview.
type GroupPreview struct {
	diagnose.GroupStatus
	Outlook diagnose.Outlook `json:"outlook"`
	// ScaleUp is the first request of a scale-up that would change something.
	ScaleUp *trace.Request `json:"scaleUp,omitempty"`
}

// DryRun loads the plugins as Start would, lists their groups, routes the cluster's Nodes, and has each group's plugin begin a scale-up.
// Only reads leave the process. step hears what it is waiting for.
func DryRun(ctx context.Context, opts Options, step func(string)) (Preview, error) {
	if opts.Cluster != nil {
		opts.Cluster = rest.CopyConfig(opts.Cluster)
		opts.Cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnlyTransport{next} })
	}
	c, err := newCore(opts)
	if err != nil {
		return Preview{}, err
	}
	s := &Server{core: c}
	config, err := s.prepareGuard()
	if err != nil {
		return Preview{}, err
	}
	// Events and refusals would be written to the cluster.
	c.cluster = nil
	if config.Ledger != nil {
		config.Ledger = readOnlyStore{config.Ledger}
	}
	ctx, stop := context.WithCancel(ctx)
	c.start(ctx, config)
	defer c.wait()
	defer stop()
	run := &dryRun{Server: s, step: step, strays: map[string]trace.Request{}}
	c.manager.Host.Withhold = run.withhold
	return run.preview(ctx, config.Ledger)
}

type readOnlyTransport struct{ next http.RoundTripper }

var errReadOnly = errors.New("a dry run writes nothing")

func (t readOnlyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet {
		return nil, errReadOnly
	}
	return t.next.RoundTrip(req)
}

type readOnlyStore struct{ ledger.Store }

func (s readOnlyStore) Load(ctx context.Context) ([]byte, func([]byte) error, error) {
	data, _, err := s.Store.Load(ctx)
	return data, func([]byte) error { return errReadOnly }, err
}

type dryRun struct {
	*Server
	step func(string)

	mu sync.Mutex
	// strays holds each plugin's first write outside a scale-up.
	strays map[string]trace.Request
}

// scaleUpKey leads from a call's context to the group that it is for.
type scaleUpKey struct{}

func (r *dryRun) withhold(ctx context.Context, plugin string, request trace.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g, ok := ctx.Value(scaleUpKey{}).(*GroupPreview); ok {
		g.ScaleUp = cmp.Or(g.ScaleUp, &request)
	} else {
		r.strays[plugin] = cmp.Or(r.strays[plugin], request)
	}
}

func (r *dryRun) preview(ctx context.Context, store ledger.Store) (Preview, error) {
	p := Preview{NodesKnown: r.nodes != nil, Problems: []diagnose.Problem{}, Groups: []GroupPreview{}}
	var asked []abi.Node
	if r.nodes != nil {
		r.step("Reading the Nodes")
		nodes, all, err := r.nodes.All(ctx)
		if err != nil {
			return p, fmt.Errorf("%w: %w", ErrNodes, err)
		}
		asked = all
		r.provider.ReplaceNodes(nodes)
	}
	r.step("Compiling the plugins, and listing their groups")
	r.loadOnce(ctx)
	r.step("Asking the plugins about each Node")
	p.Nodes = r.provider.Explain(ctx, asked)

	var state ledger.State
	if store != nil {
		var err error
		if state, err = ledger.Read(ctx, store); err != nil {
			p.Problems = append(p.Problems, diagnose.Problem{
				Severity: diagnose.Warning, Cause: fmt.Sprintf("%s cannot be read, so this takes the ledger to be empty: %v", store, err),
			})
		}
	}
	r.provider.ReadPauses(ctx)
	previews := r.provider.Preview(state)
	report := r.provider.Report()
	for _, g := range report.Groups {
		p.Groups = append(p.Groups, GroupPreview{GroupStatus: g, Outlook: previews[g.ID].Outlook})
	}
	var loading []diagnose.Problem
	p.Plugins, loading = r.manager.Report()

	r.step("Trying a scale-up of each group, which is not sent")
	failures := r.tryScaleUps(ctx, p.Groups, previews)
	p.Problems = slices.Concat(p.Problems, loading, report.Problems, failures, r.strayWrites(p.Plugins))
	return p, ctx.Err()
}

func (r *dryRun) tryScaleUps(ctx context.Context, groups []GroupPreview, previews map[string]provider.Preview) (problems []diagnose.Problem) {
	failures := make([]error, len(groups))
	turns := make(chan struct{}, parallelPreviews)
	var calls sync.WaitGroup
	for i := range groups {
		if grow := previews[groups[i].ID].Grow; grow != nil {
			turns <- struct{}{}
			calls.Go(func() {
				failures[i] = grow(context.WithValue(ctx, scaleUpKey{}, &groups[i]))
				<-turns
			})
		}
	}
	calls.Wait()
	for i, g := range groups {
		// After a request that was withheld, a failure is only to be expected.
		if failures[i] != nil && g.ScaleUp == nil {
			failure := abi.ErrorFrom(failures[i])
			problems = append(problems, diagnose.Problem{
				Severity: diagnose.Error, Plugin: g.Plugin, Group: g.ID,
				Cause: fmt.Sprintf("a scale-up would fail (%s): %s", failure.Kind, failure.Message), Fix: failure.Fix,
			})
		}
	}
	return problems
}

func (r *dryRun) strayWrites(plugins []loader.Status) (problems []diagnose.Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, plugin := range plugins {
		if request, tried := r.strays[plugin.Name]; tried {
			problems = append(problems, diagnose.Problem{
				Severity: diagnose.Error, Plugin: plugin.Name,
				Cause: fmt.Sprintf("its listing tried %s %s, which was not sent because it could change something", request.Method, request.URL),
				Fix:   "If that request only reads, this plugin cannot be previewed: try it with `motley plugin check --online --allow-post`. Otherwise report it to the plugin's author.",
			})
		}
	}
	return problems
}
