// Package integration tests the whole host: real modules, real gRPC and a real API server, with simulated clouds.
package integration

import (
	"os"
	"testing"

	"github.com/motley/motley/test/harness/controlplane"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("AWS_EC2_METADATA_DISABLED", "true"); err != nil {
		panic(err)
	}
	defer controlplane.StopShared()
	m.Run()
}
