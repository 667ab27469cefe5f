package integration

import (
	"testing"
	"time"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/sim/awssim"
)

// BenchmarkAWSListing takes the real module through a listing of a thousand instances.
func BenchmarkAWSListing(b *testing.B) {
	region := newAWSRegion(b, "eu-west-1", awssim.Group{Name: "workers", Max: 1000, Desired: 1000})
	region.useStaticKeys(b)
	h := hosttest.Start(b, awsOptions("0:1000:workers"))
	before := len(region.Requests("DescribeAutoScalingGroups"))
	for b.Loop() {
		h.Clock.Step(time.Minute)
		h.Loop()
	}
	b.ReportMetric(float64(len(region.Requests("DescribeAutoScalingGroups"))-before)/float64(b.N), "listings/op")
}
