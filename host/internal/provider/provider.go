// Package provider is the cloud provider that Cluster Autoscaler (CA) talks to: its methods over the inventory, the router and the scaler.
//
// It has the one mutex that guards them all, which is never held across a call into a plugin or the API server.
// A method that ends in Locked expects it held, and does not release it.
// Listings and new revisions wait beside that state until Refresh, so one CA loop sees one inventory.
package provider

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/replacer"
	"github.com/motley/motley/host/internal/router"
	"github.com/motley/motley/host/internal/scaler"
	"github.com/motley/motley/host/internal/trial"
)

// ErrNotReady is returned by Refresh and by changes until the first listings are in.
var ErrNotReady = errors.New("motley is starting: its plugins have not listed their groups yet")

// Clock is the provider's time.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

// Cluster is the API server.
type Cluster interface {
	scaler.Cluster
	// Template returns what a new Node like the named one would be, or nil.
	Template(ctx context.Context, name string) (*corev1.Node, error)
}

// Config is what a provider works with.
type Config struct {
	Clock Clock
	Log   *slog.Logger
	// Replica names this process in the ledger.
	Replica string
	// Cluster is nil without an API server. With one, the provider must be told of the Nodes, as a nodeview.Observer.
	Cluster Cluster
	// GPULabel is empty for the clouds' own.
	GPULabel string
	// Ledger is nil where there is nowhere to keep one.
	Ledger   ledger.Store
	Commands diagnose.Commands
	// Pauses is nil where there is nowhere to keep them.
	Pauses ledger.Store
	// MaxHourlyCost is nil for no cap.
	MaxHourlyCost *float64
	// Drainer is nil without an API server.
	Drainer  replacer.Cluster
	Overflow replacer.Overflow
	// Refused, if set, hears of each refusal and freeze. It must not wait.
	Refused func(journal.Refusal)
	// Changed, if set, hears of each line of the history. It must not wait.
	Changed func(ledger.Change)
}

// Provider is the cloud provider that CA talks to.
type Provider struct {
	clock   Clock
	cluster Cluster
	log     *slog.Logger
	lines   *journal.Queue
	ctx     context.Context // ends background work
	stop    context.CancelFunc
	work    sync.WaitGroup
	// verdictsRead is set once the ledger's have been, or cannot ever be.
	verdictsRead     atomic.Bool
	verdictsFailedAt atomic.Pointer[time.Time]

	mu        sync.Mutex
	inventory *inventory.Inventory
	router    *router.Router
	scaler    *scaler.Scaler
	replacer  *replacer.Replacer
	ledger    *ledger.Keeper
	journal   *journal.Journal
	verdicts  *trial.Verdicts
	explainer *diagnose.Sources
	problems  diagnose.Logger
	pauses    pauseReader

	ready       bool
	refreshedAt time.Time
	charge      *charge // nil on a standby
	claimBudget time.Duration

	staged map[string]*trial.Trial // by plugin name; nil removes it
	// objections holds the fingerprint of each plugin's last revision to meet one.
	objections map[string]string
	// calls counts those under way into each revision, so that it is closed only after they end.
	calls   map[*backend.Revision]*sync.WaitGroup
	running int
	// progress, if not nil, is closed when background work next ends.
	progress chan struct{}
}

// New returns a provider without plugins. Close it when done.
func New(config Config) *Provider {
	p := &Provider{
		clock: config.Clock, cluster: config.Cluster, lines: &journal.Queue{Handler: config.Log.Handler()},
		inventory: inventory.New(), verdicts: trial.NewVerdicts(), claimBudget: claimBudget,
		staged: map[string]*trial.Trial{}, objections: map[string]string{}, calls: map[*backend.Revision]*sync.WaitGroup{},
	}
	p.inventory.GPULabelFlag, p.pauses.store = config.GPULabel, config.Pauses
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.log = slog.New(p.lines)
	p.problems.Log = p.log
	run := runner{p}
	p.router = router.New(p.inventory, run, config.Cluster != nil)
	p.journal = &journal.Journal{Log: p.log, Now: p.clock.Now, Observe: config.Refused, Announce: config.Changed}
	p.ledger = &ledger.Keeper{
		// A pod keeps its name when its container restarts.
		Store: config.Ledger, Holder: config.Replica + "/" + rand.Text()[:8], Runner: run,
		Snapshot: p.snapshotLocked, Restore: p.restoreLocked, Opened: p.ledgerOpenedLocked, Deposed: p.deposedLocked,
	}
	p.scaler = &scaler.Scaler{
		Inventory: p.inventory, Router: p.router, Ledger: p.ledger, Journal: p.journal, Runner: run,
		Cluster: config.Cluster, Pods: config.Drainer, Upcoming: p.upcomingLocked, MaxHourlyCost: config.MaxHourlyCost,
	}
	p.replacer = &replacer.Replacer{
		Inventory: p.inventory, Router: p.router, Scaler: p.scaler, Ledger: p.ledger, Journal: p.journal, Runner: run,
		Cluster: config.Drainer, Overflow: config.Overflow,
	}
	p.explainer = &diagnose.Sources{
		Inventory: p.inventory, Router: p.router, Scaler: p.scaler, Replacer: p.replacer, Journal: p.journal, Ledger: p.ledger, Commands: config.Commands,
	}
	run.At(p.clock.Now().Add(tickEvery), p.tickLocked)
	return p
}

// MarkReady ends start-up: Refresh and changes are accepted from now on.
func (p *Provider) MarkReady() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inventory.ReassignIDs(p.clock.Now())
	p.ready = true
	p.publishLocked()
}

// Ready reports whether start-up has ended.
func (p *Provider) Ready() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ready
}

// Busy reports whether a call into a plugin, the API server or the log is under way.
func (p *Provider) Busy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.running > 0 || p.lines.Written() != nil
}

// Close stops background work and closes every plugin. What a call in flight
// did to the cloud is found by the next listing, wherever that runs.
func (p *Provider) Close() {
	p.mu.Lock()
	p.stepDownLocked("Motley is stopping")
	p.stop()
	for rev := range p.calls {
		p.retireLocked(rev)
	}
	p.mu.Unlock()
	p.work.Wait()
	if written := p.lines.Written(); written != nil {
		select {
		case <-written:
		case <-time.After(time.Second):
		}
	}
}
