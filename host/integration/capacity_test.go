package integration

import (
	"fmt"
	"testing"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/sim/awssim"
	"github.com/motley/motley/test/sim/hetznersim"
)

// largestCluster is the most nodes that Kubernetes supports.
const largestCluster = 5000

// wantRoomToSpare fails the test unless the plugin has listed largestCluster machines in a fifth of the default memory limit.
func wantRoomToSpare(t *testing.T, h *hosttest.Host, plugin string) {
	t.Helper()
	listed := 0
	for _, g := range h.Report().Groups {
		listed += g.Target - g.Placeholders
	}
	used := h.Plugin(plugin).LargestInstance >> 20
	t.Logf("%s took %d MiB", plugin, used)
	if listed != largestCluster || used > 128/5 {
		t.Errorf("it listed %d machines in %d MiB", listed, used)
	}
}

func TestHetznerListsTheLargestClusterWithRoomToSpare(t *testing.T) {
	r := newHetznerRig(t, hetznersim.Options{}, fmt.Sprint("0:", largestCluster, ":cx23:fsn1:a"))
	for range largestCluster {
		r.cloud.AddPoolServer("a")
	}
	wantRoomToSpare(t, r.start().Host, "hetzner")
}

func TestAWSListsTheLargestClusterWithRoomToSpare(t *testing.T) {
	newAWSRegion(t, "eu-west-1", awssim.Group{Name: "workers", Max: largestCluster, Desired: largestCluster}).useStaticKeys(t)
	wantRoomToSpare(t, hosttest.Start(t, awsOptions(fmt.Sprint("0:", largestCluster, ":workers"))), "aws-passthrough")
}
