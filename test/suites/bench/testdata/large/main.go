// Command large is a plugin of over 50 MB, as one becomes by importing client-go. It lies in testdata so that only the benchmark builds it.
package main

import (
	"context"
	"fmt"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/motley/motley/sdk"
)

type plugin struct{}

func init() { sdk.Register(&plugin{}) }

func main() {}

func (*plugin) Describe() sdk.Info {
	return sdk.Info{Name: "large", Version: "1", Prefixes: []string{"large://"}}
}

// Claim makes a client and sends nothing, which is enough for the linker to keep it.
func (*plugin) Claim(context.Context, sdk.Node) sdk.Claim {
	client, err := kubernetes.NewForConfig(&rest.Config{Host: "http://127.0.0.1"})
	return sdk.Claim{Claimed: err == nil, Reason: fmt.Sprintf("%T", client)}
}
