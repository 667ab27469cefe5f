//go:build unix

package egress

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/motley/motley/sdk/abi"
)

func TestAStuckAWSLookupHoldsUpNoOtherRequest(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "config")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": pipe, "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(dir, "none"), "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_ENDPOINT_URL": "", "AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret",
	} {
		t.Setenv(name, value)
	}
	signer := &AWS{Service: "ec2", Region: "eu-west-1"}
	var stuck sync.WaitGroup
	defer stuck.Wait()
	stuck.Go(func() { _, _ = signer.load(t.Context()) })
	// This returns once the first lookup has opened the pipe, which it then reads until the test ends.
	writer, err := os.OpenFile(pipe, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if err := os.Remove(pipe); err != nil {
		t.Fatal(err)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = signer.load(ended)
	if !errors.Is(err, context.Canceled) || abi.ErrorFrom(err).Kind != abi.Transient {
		t.Errorf("a request whose time is up got %#v", err)
	}
	loaded, err := signer.load(t.Context())
	if err != nil || loaded.Region != "eu-west-1" {
		t.Errorf("a later request got %v", err)
	}
}
