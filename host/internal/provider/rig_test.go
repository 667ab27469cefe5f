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

	"github.com/motley/motley/sdk/abi"
)

const scanInterval = 10 * time.Second

// rig is a provider on synctest's clock, with the nodes that its CA knows.
type rig struct {
	*Provider
	t     *testing.T
	nodes []abi.Node
	logs  bytes.Buffer
}

func inBubble(t *testing.T, name string, test func(r *rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r := &rig{t: t}
			r.boot()
			defer func() { r.Close() }()
			test(r)
		})
	})
}

func (r *rig) boot() {
	r.Provider = New(clock.RealClock{}, slog.New(slog.NewTextHandler(&r.logs, nil)))
}

// start installs clouds, and runs a first loop with these nodes.
func (r *rig) start(clouds []*cloud, nodes ...abi.Node) {
	r.t.Helper()
	for _, c := range clouds {
		r.install(c.revision())
	}
	r.MarkReady()
	r.nodes = nodes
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

func (r *rig) install(rev Revision) {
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

func (r *rig) hears(n abi.Node, want NodeGroup) {
	r.t.Helper()
	if got, _ := r.NodeGroupForNode(r.t.Context(), n); got != want {
		r.t.Fatalf("for node %s (%s) CA hears %+v, want %+v", n.Name, n.ProviderID, got, want)
	}
}

func (r *rig) hasGroups(want ...NodeGroup) {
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
		if strings.HasPrefix(id, placeholderScheme) {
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

func (r *rig) route(n abi.Node) Route { return r.Explain(r.t.Context(), []abi.Node{n})[0] }

func (r *rig) hasProblem(words ...string) bool {
	return slices.ContainsFunc(r.Report().Problems, func(p Problem) bool {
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
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logs.String()
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func fake(id string) abi.Node {
	return abi.Node{Name: id, ProviderID: id, Annotations: map[string]string{fakeNodeAnnotation: ""}}
}

func labelled(n abi.Node, key, value string) abi.Node {
	n.Labels = map[string]string{key: value}
	return n
}

var (
	none    = NodeGroup{}
	errTrap = &abi.Error{Kind: Crashed, Message: "panic: boom"}
)
