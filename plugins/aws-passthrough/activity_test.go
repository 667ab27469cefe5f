package main

import (
	"testing"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/test/sim/awssim"
)

const describeActivities = "DescribeScalingActivities"

func TestAFailedLaunchCarriesTheReason(t *testing.T) {
	for message, kind := range map[string]sdk.Kind{
		soldOut: sdk.SoldOut,
		"You have requested more vCPU capacity than your current vCPU limit of 32 allows": sdk.OverQuota,
		"Max spot instance count exceeded. Launching EC2 instance failed.":                sdk.OverQuota,
		"The key pair 'a&b' does not exist":                                               sdk.Misconfigured,
	} {
		a := newAccount(t, awssim.Group{Name: "g", Max: 9, LaunchError: message})
		a.mustResize(0, 2)
		failure := a.group("g").Failure
		equal(t, []any{failure.Kind, failure.Message}, []any{kind, message})
	}
}

func TestOnlyAFailureSinceTheResizeCounts(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 9, Desired: 1, LaunchError: soldOut})
	mentions(t, a.group("g").Failure, soldOut)
	a.SetManual(true)
	a.mustResize(1, 3)
	equal(t, a.group("g").Failure, nil)
	a.Step()
	mentions(t, a.group("g").Failure, soldOut)
	a.Launch("g", 1)
	equal(t, a.group("g").Failure, nil)
}

func TestAFailureIsFoundBehindLaunchesInProgress(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 200, Desired: 130})
	for _, instance := range a.Instances() {
		a.UpdateInstance(instance.ID, func(i *awssim.Instance) { i.State = "Pending:Wait" })
	}
	a.failLaunches(soldOut)
	a.mustResize(130, 140)
	mentions(t, a.group("g").Failure, soldOut)
}

func TestAWarmPoolsLaunchesSayNothingOfTheGroups(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 9, LaunchError: soldOut})
	a.SetManual(true)
	a.mustResize(0, 1)
	a.Warm("g", "no capacity for the warm pool")
	equal(t, a.group("g").Failure, nil)
	a.Step()
	a.Warm("g", "")
	mentions(t, a.group("g").Failure, soldOut)
}

func TestThrottlingNeitherHidesAFailureNorBlamesAnOldOne(t *testing.T) {
	for throttled := range 3 {
		a := newAccount(t, awssim.Group{Name: "g", Max: 9, Desired: 1, LaunchError: "old"})
		a.SetManual(true)
		a.Throttle(describeActivities, throttled)
		a.mustResize(1, 2)
		equal(t, a.group("g").Failure, nil)
		equal(t, a.group("g").Failure, nil)
		a.failLaunches(soldOut)
		a.Step()
		a.Throttle(describeActivities, 1)
		mentions(t, a.group("g").Warnings, "Rate exceeded")
		mentions(t, a.group("g").Failure, soldOut)
	}
}

func TestARepeatedResizeKeepsTheFailureOfTheFirst(t *testing.T) {
	a := newAccount(t, awssim.Group{Name: "g", Max: 9, LaunchError: soldOut})
	a.mustResize(0, 2)
	a.mustResize(0, 2)
	mentions(t, a.group("g").Failure, soldOut)
}
