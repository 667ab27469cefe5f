package sdk_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/motley/motley/sdk"
)

type racks struct{}

func (racks) Describe() sdk.Info {
	return sdk.Info{Name: "racks", Version: "1.0.0", Prefixes: []string{"rack://"}}
}

// Claim names the instance itself, so that every spelling of a provider ID is the same machine.
func (racks) Claim(_ context.Context, node sdk.Node) sdk.Claim {
	place := strings.Trim(strings.ToLower(strings.TrimPrefix(node.ProviderID, "rack://")), "/")
	return sdk.Claim{Claimed: place != "", Instance: place}
}

// A whole plugin has two methods. In a module, Register is called from init.
func Example() {
	sdk.Register(racks{})

	claim := racks{}.Claim(context.Background(), sdk.Node{ProviderID: "rack:///A/12"})
	fmt.Println(claim.Claimed, claim.Instance)
	// Output: true a/12
}

func ExampleDecodeConfig() {
	var config struct{ Region string }
	fmt.Println(sdk.DecodeConfig(sdk.Settings{Config: []byte(`{"region": "north"}`)}, &config), config.Region)
	fmt.Println(sdk.DecodeConfig(sdk.Settings{Config: []byte(`{"zone": "north"}`)}, &config))
	// Output:
	// <nil> north
	// config: json: unknown field "zone"
}

// A machine that is already gone is not a failure. Delete can pass the cloud's 404 on as it is,
// and it counts as success once List no longer shows the machine.
func ExampleDeleter() {
	reply := sdk.Response{Status: 404, Body: []byte("no such machine")} // From sdk.Do.
	err := fmt.Errorf("deleting machine 7: %w", reply.Err())
	fmt.Println(sdk.KindOf(err))
	// Output: not-found
}

// Only the plugin knows which of a cloud's refusals means that it has no machine to give.
// Saying so sends Cluster Autoscaler to another group at once, where a 503 would be retried for two minutes.
func ExampleErrorf() {
	reply := sdk.Response{Status: 503, Body: []byte(`{"code": "no_capacity"}`)} // From sdk.Do.
	err := reply.Err()
	if strings.Contains(string(reply.Body), "no_capacity") {
		err = sdk.Errorf(sdk.SoldOut, "no %s machine is free", "small")
	}
	fmt.Println(sdk.KindOf(err), "-", err)
	// Output: sold-out - no small machine is free
}

// The host repeats a call after a transient error, tries three times after a failed one, and does not repeat the others.
func ExampleResponse_Err() {
	for _, status := range []int{400, 401, 404, 409, 429, 503} {
		fmt.Println(status, sdk.KindOf(sdk.Response{Status: status}.Err()))
	}
	// Output:
	// 400 misconfigured
	// 401 unauthorized
	// 404 not-found
	// 409 failed
	// 429 transient
	// 503 transient
}

func ExampleParseTaint() {
	taint, err := sdk.ParseTaint("example.com/gpu=a100:NoSchedule")
	fmt.Printf("%+v %v\n", taint, err)
	// Output: {Key:example.com/gpu Value:a100 Effect:NoSchedule} <nil>
}
