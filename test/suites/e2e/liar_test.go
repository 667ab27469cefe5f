//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/sim/liarsim"
)

const (
	liarGroup = "liar/workers"
	// provisionLoops outlasts the provision time that addLiar sets, after which Cluster Autoscaler asks to delete a machine without a Node.
	provisionLoops = 14
	// retryLoops outlasts Motley's back-off after a few failures.
	retryLoops = 15
)

// liar is a cloud that lies on demand, and whose plugin comes in a ConfigMap. The machines of its group join
// the cluster, and so do those without a label.
type liar struct {
	*liarsim.Cloud
	w   *world
	url string
	// joinFrom is the lowest ID of a machine that joins.
	joinFrom atomic.Int64
}

func (w *world) addLiar(first liarsim.Revision) *liar {
	w.t.Helper()
	l := &liar{Cloud: &liarsim.Cloud{}, w: w}
	server := httptest.NewServer(l)
	w.t.Cleanup(server.Close)
	l.url = server.URL
	w.values.AllowURLs = append(w.values.AllowURLs, l.url)
	w.values.Autoscaler.Flags["max-node-provision-time"] = "8s"
	w.kubelets.watch(l.machines)

	// gzip is much the quickest packing.
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(modules.Build(w.t, "test/harness/fixtures/liar"))
	w.must(err)
	w.must(writer.Close())
	module := filepath.Join(w.t.TempDir(), "liar.wasm.gz")
	w.must(os.WriteFile(module, packed.Bytes(), 0o600))
	w.run("plugin", "push", module, "--manifest", l.manifest(first), "--timeout=0")
	return l
}

func (l *liar) machines() (running []machine) {
	for _, m := range l.Machines() {
		if m.State == liarsim.Running && (m.Group == "workers" || m.Group == "") && int64(m.ID) >= l.joinFrom.Load() {
			running = append(running, machine{name: m.NodeName(), providerID: m.ProviderID(), cpu: "2", memory: "4Gi"})
		}
	}
	return running
}

func (l *liar) manifest(revision liarsim.Revision) (file string) {
	l.w.t.Helper()
	file = filepath.Join(l.w.t.TempDir(), "liar.yaml")
	l.w.must(os.WriteFile(file, revision.Manifest(l.url), 0o600))
	return file
}

// push delivers a revision, and does not wait for the verdict.
func (l *liar) push(revision liarsim.Revision) {
	l.w.t.Helper()
	l.w.run("plugin", "push", l.manifest(revision), "--timeout=0")
}

func (l *liar) status() motleyproc.Plugin {
	l.w.t.Helper()
	return l.w.plugin("liar")
}

// group returns its group's entry in status, which is empty if it has none.
func (l *liar) group() motleyproc.Group {
	l.w.t.Helper()
	for _, group := range l.w.motley.Status().Groups {
		if group.ID == liarGroup {
			return group
		}
	}
	return motleyproc.Group{}
}

func (l *liar) awaitServing(version string) {
	l.w.t.Helper()
	l.w.await("revision "+version+" serves", func() bool {
		status := l.status()
		return status.State == "active" && status.Version == version
	})
}

// awaitRejection fails the test if the revision serves instead.
func (l *liar) awaitRejection(version string) {
	l.w.t.Helper()
	l.w.await("revision "+version+" is rejected", func() bool {
		status := l.status()
		if status.Version == version {
			l.w.t.Fatalf("revision %s serves: %+v", version, status)
		}
		return status.Rejection != ""
	})
}

// fill has pods buy that many machines, and returns the pods' nodes.
func (l *liar) fill(count int) (nodes []string) {
	l.w.t.Helper()
	l.w.addPods("busy", count)
	for i := range count {
		node := l.w.awaitRunning(fmt.Sprint("busy-", i))
		l.w.awaitRoute(node, "managed")
		nodes = append(nodes, node)
	}
	return nodes
}

func (l *liar) has(id int) bool {
	return slices.ContainsFunc(l.Machines(), func(m liarsim.Machine) bool { return m.ID == id })
}

// expect fails the test unless so many machines were ever made, and so many of them still run.
func (l *liar) expect(made, running int) {
	l.w.t.Helper()
	left := slices.DeleteFunc(l.Machines(), func(m liarsim.Machine) bool { return m.State != liarsim.Running })
	if l.Made() != made || len(left) != running {
		l.w.t.Fatalf("%d machines were made and %d run, want %d and %d", l.Made(), len(left), made, running)
	}
}
