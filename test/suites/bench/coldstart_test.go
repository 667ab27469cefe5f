package bench

import (
	"os/exec"
	"path/filepath"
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
		view, err := autoscaler.Connect(b, motley.GRPC).Loop(b.Context(), nodes...)
		took := time.Since(started)
		must(b, err)
		for _, n := range nodes {
			if view.Nodes[n.Name].ID != "pool" || view.Pinned(n.Name) {
				b.Fatalf("%s hears %+v of %s", binary, view.Nodes[n.Name], n.Name)
			}
		}
		return took
	}
	ratio := paired.Compare(b, 7, func() time.Duration { return start(ours) }, func() time.Duration { return start(theirs) })
	paired.Within(b, "ratio", ratio, 0.5)
}
