package bench

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/harness/controlplane"
	"github.com/motley/motley/test/harness/modules"
	"github.com/motley/motley/test/harness/motleyproc"
	"github.com/motley/motley/test/harness/paired"
)

// eagerRelease is the last release that compiled every bundled plugin at start.
const eagerRelease = "e2e55c2"

// buildRelease builds a commit of this repository's history as its own Makefile does.
func buildRelease(b *testing.B, commit string) string {
	dir, archive := b.TempDir(), filepath.Join(b.TempDir(), "source.tar")
	controlplane.Output(b, exec.Command("git", "-C", modules.Root(), "archive", "--output", archive, commit))
	controlplane.Output(b, exec.Command("tar", "-xf", archive, "-C", dir))
	controlplane.Output(b, exec.Command("make", "-C", dir, "build"))
	return filepath.Join(dir, "bin", "motley")
}

// BenchmarkColdStart times a start with an empty cache, until Cluster Autoscaler has heard the group of each of 100 Hetzner nodes.
func BenchmarkColdStart(b *testing.B) {
	c, ours, theirs := newCluster(b, 0), modules.Binary(b), buildRelease(b, eagerRelease)
	for range 100 {
		c.AddPoolServer("pool")
	}
	nodes := c.Nodes()
	start := func(binary string) time.Duration {
		started := time.Now()
		motley, err := motleyproc.Start(binary, c.Env, "--cache-dir", b.TempDir(), "--nodes=0:200:cx23:fsn1:pool")
		must(b, err)
		defer motley.Kill()
		// On a slow machine Motley is ready before its plugin, and a loop's claims can outlast the loop.
		ca := autoscaler.Connect(b, motley.GRPC)
		await(b, "every node's group", func() bool {
			view, err := ca.Loop(b.Context(), nodes...)
			must(b, err)
			return !slices.ContainsFunc(nodes, func(n autoscaler.Node) bool { return view.Nodes[n.Name].ID != "pool" || view.Pinned(n.Name) })
		})
		return time.Since(started)
	}
	ratio := paired.Compare(b, 7, func() time.Duration { return start(ours) }, func() time.Duration { return start(theirs) })
	paired.Within(b, "ratio", ratio, 0.5)
}
