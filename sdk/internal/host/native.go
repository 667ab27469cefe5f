//go:build !wasip1

package host

import (
	"fmt"
	"os"

	"github.com/motley/motley/sdk/abi"
)

// platform has no network outside a module, so that a test cannot reach a real cloud by accident.
type platform struct{}

func (platform) Do(abi.HTTPRequest, []byte) (abi.HTTPResponse, error) {
	return abi.HTTPResponse{}, &abi.Error{Kind: abi.Misconfigured, Message: "no HTTP outside Motley: pass a context from package sdktest"}
}

func (platform) Log(_ Level, line string) { fmt.Fprintln(os.Stderr, line) }
func (platform) Var(string) []byte        { return nil }
func (platform) SetVar(string, []byte)    {}
