package integration

import (
	"context"
	"errors"
	"net"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/host/internal/server"
	"github.com/motley/motley/test/harness/autoscaler"
	"github.com/motley/motley/test/sim/awssim"
)

type awsRegion struct {
	*awssim.Cloud
	url string
}

func newAWSRegion(t testing.TB, name string, groups ...awssim.Group) awsRegion {
	cloud := awssim.New(name, time.Now)
	for _, group := range groups {
		cloud.AddGroup(group)
	}
	endpoint := httptest.NewServer(cloud)
	t.Cleanup(endpoint.Close)
	return awsRegion{cloud, endpoint.URL}
}

// nodes returns the Nodes that the region's instances would be.
func (r awsRegion) nodes() (nodes []autoscaler.Node) {
	for _, instance := range r.Instances() {
		nodes = append(nodes, autoscaler.Node{Name: instance.PrivateDNSName, ProviderID: instance.ProviderID()})
	}
	return nodes
}

// setAWSEnv hides the developer's own AWS settings, and sets pairs of name and value.
// It also turns DNS off, so that an endpoint that the SDK does not take fails here instead of reaching AWS.
func setAWSEnv(t testing.TB, pairs ...string) {
	resolver := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = resolver })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("tests use no DNS")
	}}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "") // This restores it afterwards.
			must(t, os.Unsetenv(name))
		}
	}
	isolation := []string{"AWS_EC2_METADATA_DISABLED", "true", "AWS_CONFIG_FILE", os.DevNull, "AWS_SHARED_CREDENTIALS_FILE", os.DevNull}
	for pair := range slices.Chunk(append(isolation, pairs...), 2) {
		t.Setenv(pair[0], pair[1])
	}
}

func (r awsRegion) useStaticKeys(t testing.TB) {
	setAWSEnv(t, "AWS_REGION", "eu-west-1", "AWS_ENDPOINT_URL", r.url, "AWS_ACCESS_KEY_ID", awssim.AccessKeyID, "AWS_SECRET_ACCESS_KEY", awssim.SecretAccessKey)
}

func awsOptions(specs ...string) hosttest.Options {
	return hosttest.Options{Bundled: []string{"aws-passthrough"}, Server: server.Options{Nodes: specs}}
}
