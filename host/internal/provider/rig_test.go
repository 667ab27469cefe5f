package provider

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/inventory"
	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/sdk/abi"
)

const scanInterval = 10 * time.Second

// What the docs promise.
const (
	maxGroupChanges   = 12
	maxAlike          = 20
	transientPatience = 2 * time.Minute
	longestQuarantine = 10 * time.Minute
	staleAfter        = 5 * time.Minute
	takeoverSlack     = 15 * time.Second
)

func bounds(id string, minSize, maxSize int) inventory.Bounds {
	return inventory.Bounds{ID: id, MinSize: minSize, MaxSize: maxSize}
}

// rig is a provider on synctest's clock, with the nodes that its CA knows.
type rig struct {
	*Provider
	*Connection
	config Config
	// api is nil for a provider without an API server.
	api        *cluster
	ledger     *store
	pauseStore store
	// refusals is guarded by the ledger's mutex.
	refusals []journal.Refusal
	t        *testing.T
	nodes    []abi.Node
	logs     bytes.Buffer
}

// inBubble runs a test without an API server, as with --state-dir.
func inBubble(t *testing.T, name string, test func(r *rig)) { runRig(t, name, nil, test) }

// inCluster runs a test with one.
func inCluster(t *testing.T, name string, test func(r *rig)) { runRig(t, name, newCluster(), test) }

func runRig(t *testing.T, name string, api *cluster, test func(r *rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{t: t, api: api, ledger: &store{}}
			// Replicas share one handler, whose lock guards the buffer.
			r.config.Log = slog.New(slog.NewTextHandler(&r.logs, nil))
			r.boot()
			defer func() { r.Close() }()
			test(r)
		})
	})
}

func (r *rig) boot() {
	r.config.Clock, r.config.Replica = clock.RealClock{}, "replica"
	r.config.Commands.Flags = []string{"--namespace", "ns"}
	r.config.Ledger, r.config.Pauses = r.ledger, &r.pauseStore
	r.config.Refused = func(refusal journal.Refusal) {
		r.ledger.with(func() { r.refusals = append(r.refusals, refusal) })
	}
	if r.api != nil {
		r.config.Cluster = r.api
	}
	r.Provider = New(r.config)
	r.Connection = r.Connect()
	r.syncView()
}

func (r *rig) syncView() {
	if r.api != nil {
		r.api.sync(r.Provider)
	}
}

// redial closes CA's connection and opens another, as when CA restarts.
func (r *rig) redial() {
	r.Connection.Close()
	r.Connection = r.Connect()
	synctest.Wait()
}

// join adds Nodes to the cluster.
func (r *rig) join(nodes ...abi.Node) {
	r.nodes = append(r.nodes, nodes...)
	for _, n := range nodes {
		if r.api != nil {
			r.api.add(n)
		}
	}
	r.syncView()
}

// leave deletes a Node.
func (r *rig) leave(n abi.Node) {
	r.nodes = slices.DeleteFunc(slices.Clone(r.nodes), func(other abi.Node) bool { return other.Name == n.Name })
	if r.api != nil {
		r.api.remove(n.Name)
	}
	r.syncView()
}

// order has Motley create one machine in the group w, and returns it once it is listed as running.
func (r *rig) order(c *cloud) (m *machine) {
	r.t.Helper()
	r.must(r.IncreaseSize("w", 1))
	c.with(func() {
		m = c.machines[len(c.machines)-1]
		m.State = abi.Running
	})
	r.loopFor(2 * scanInterval)
	return m
}

func (r *rig) Close() { r.Provider.Close() }

func (r *rig) Refresh() error { return r.Connection.Refresh(r.t.Context()) }

// start installs clouds, and runs a first loop with these nodes.
func (r *rig) start(clouds []*cloud, nodes ...abi.Node) {
	r.t.Helper()
	for _, c := range clouds {
		r.install(c.revision())
	}
	r.MarkReady()
	r.nodes = nil
	r.join(nodes...)
	r.loop()
}

func (r *rig) restart(clouds ...*cloud) {
	r.t.Helper()
	r.Close()
	r.boot()
	for _, c := range clouds {
		r.install(c.revision())
	}
	r.MarkReady()
}

// loseLedger restarts with an empty one.
func (r *rig) loseLedger(clouds ...*cloud) {
	r.t.Helper()
	r.Close()
	r.ledger.data = nil
	r.restart(clouds...)
}

func (r *rig) announcements() (all []journal.Refusal) {
	r.ledger.with(func() { all = slices.Clone(r.refusals) })
	return all
}

// announced checks that a refusal has gone out as an Event and a metric.
func (r *rig) announced(action journal.Action, rule guard.Rule) {
	r.t.Helper()
	if !slices.ContainsFunc(r.announcements(), func(a journal.Refusal) bool { return a.Action == action && a.Rule == rule }) {
		r.t.Fatalf("no %s under the rule %s is among %+v", action, rule, r.announcements())
	}
}

func (r *rig) install(rev backend.Revision) {
	r.t.Helper()
	r.must(r.Install(r.t.Context(), rev))
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
}

func (r *rig) refuses(err error, why string) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) {
		r.t.Fatalf("got the error %v, want one that says %q", err, why)
	}
}

func (r *rig) loop() {
	r.t.Helper()
	time.Sleep(scanInterval)
	r.syncView()
	r.must(r.Refresh())
	for _, n := range r.nodes {
		r.NodeGroupForNode(r.t.Context(), n)
	}
	synctest.Wait()
}

func (r *rig) loopFor(d time.Duration) {
	r.t.Helper()
	for range d / scanInterval {
		r.loop()
	}
}

// relist runs loops until a listing that began after now is visible.
func (r *rig) relist() { r.loopFor(time.Minute + scanInterval) }

func (r *rig) hears(n abi.Node, want inventory.Bounds) {
	r.t.Helper()
	if got, _ := r.NodeGroupForNode(r.t.Context(), n); got != want {
		r.t.Fatalf("for node %s (%s) CA hears %+v, want %+v", n.Name, n.ProviderID, got, want)
	}
}

func (r *rig) hasGroups(want ...inventory.Bounds) {
	r.t.Helper()
	if got := r.NodeGroups(); !slices.Equal(got, want) {
		r.t.Fatalf("the groups are %+v, want %+v", got, want)
	}
}

func (r *rig) instances(group string) []Instance {
	r.t.Helper()
	instances, err := r.Instances(group)
	r.must(err)
	return instances
}

// lists checks a group's instances, written as their ID, or "placeholder", and then their state or the kind of their error.
func (r *rig) lists(group string, want ...string) {
	r.t.Helper()
	synctest.Wait()
	var got []string
	live := 0
	for _, in := range r.instances(group) {
		id, state := in.ID, string(in.State)
		if strings.HasPrefix(id, backend.PlaceholderScheme) {
			id = "placeholder"
		}
		if in.Error != nil {
			state = string(in.Error.Kind)
		}
		if in.State != abi.Deleting {
			live++
		}
		got = append(got, id+" "+state)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s lists %q, want %q", group, got, want)
	}
	if target, err := r.TargetSize(group); err != nil || target != live {
		r.t.Fatalf("%s has the target %d (%v), but lists %q", group, target, err, got)
	}
}

func (r *rig) delete(group string, nodes ...abi.Node) error {
	defer synctest.Wait()
	return r.DeleteNodes(r.t.Context(), group, nodes)
}

func (r *rig) route(n abi.Node) diagnose.Route { return r.Explain(r.t.Context(), []abi.Node{n})[0] }

func (r *rig) hasProblem(words ...string) bool {
	return slices.ContainsFunc(r.Report().Problems, func(p diagnose.Problem) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(fmt.Sprint(p), word) })
	})
}

func (r *rig) reports(words ...string) {
	r.t.Helper()
	if !r.hasProblem(words...) {
		r.t.Fatalf("no problem says %q; there are %+v", words, r.Report().Problems)
	}
}

func (r *rig) logged() string {
	synctest.Wait()
	return r.logs.String()
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func fake(id string) abi.Node {
	return abi.Node{Name: id, ProviderID: id, Annotations: map[string]string{"k8s.io/cluster-autoscaler/fake-node-reason": ""}}
}

func labelled(n abi.Node, key, value string) abi.Node {
	n.Labels = map[string]string{key: value}
	return n
}

var (
	none    = inventory.Bounds{}
	errTrap = &abi.Error{Kind: backend.Crashed, Message: "panic: boom"}
)
