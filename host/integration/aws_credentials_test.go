package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/hosttest"
	"github.com/motley/motley/test/sim/awssim"
)

func TestAWSCredentialSources(t *testing.T) {
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	for source, env := range map[string]func(url string) []string{
		"static": func(url string) []string {
			return []string{"AWS_REGION", "eu-west-1", "AWS_ENDPOINT_URL", url, "AWS_ACCESS_KEY_ID", awssim.AccessKeyID, "AWS_SECRET_ACCESS_KEY", awssim.SecretAccessKey}
		},
		"web-identity": func(url string) []string {
			return []string{"AWS_REGION", "eu-west-1", "AWS_ENDPOINT_URL", url, "AWS_ROLE_ARN", awssim.RoleARN, "AWS_WEB_IDENTITY_TOKEN_FILE", file(awssim.PodToken)}
		},
		"container": func(url string) []string {
			return []string{
				"AWS_REGION", "eu-west-1", "AWS_ENDPOINT_URL", url,
				"AWS_CONTAINER_CREDENTIALS_FULL_URI", url + awssim.ContainerCredentialsPath, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", file(awssim.PodToken),
			}
		},
		"profile": func(url string) []string {
			return []string{
				"AWS_PROFILE", "ops", "AWS_CONFIG_FILE", file("[profile ops]\r\nregion = eu-west-1\r\nendpoint_url = " + url + "\r\n"),
				"AWS_SHARED_CREDENTIALS_FILE", file("[ops]\naws_access_key_id = PROFILEKEY\naws_secret_access_key = secret-of-the-profile\n"),
			}
		},
	} {
		t.Run(source, func(t *testing.T) {
			region := newAWSRegion(t, "eu-west-1", awssim.Group{Name: "workers", Max: 5})
			region.AddKey("PROFILEKEY", "secret-of-the-profile", "profile")
			setAWSEnv(t, env(region.url)...)
			h := hosttest.Start(t, awsOptions("0:5:workers"))
			h.Loop()
			must(t, h.CA.Increase(t.Context(), "workers", 2))
			h.Settle()

			signed := region.Requests("SetDesiredCapacity", "DescribeInstanceTypes")
			if want := []awssim.Request{{Action: "DescribeInstanceTypes", Source: source}, {Action: "SetDesiredCapacity", Source: source}}; !slices.Equal(signed, want) {
				t.Errorf("AWS got %+v, want %+v", signed, want)
			}
			for _, secret := range []string{awssim.SecretAccessKey, awssim.PodToken, "secret-of-", "token-of-"} {
				if strings.Contains(h.Log()+h.Get("/status")+h.Get("/metrics"), secret) {
					t.Errorf("%q is in the log, the status or the metrics", secret)
				}
			}
		})
	}
}

func TestAWSCredentialFaultsAreNamed(t *testing.T) {
	for cause, variable := range map[string][2]string{
		"SignatureDoesNotMatch":   {"AWS_SECRET_ACCESS_KEY", "wrong"},
		"getting AWS credentials": {"AWS_ACCESS_KEY_ID", ""},
		"AWS_REGION":              {"AWS_REGION", ""},
	} {
		t.Run(cause, func(t *testing.T) {
			region := newAWSRegion(t, "eu-west-1", awssim.Group{Name: "workers", Max: 5, Desired: 1})
			region.useStaticKeys(t)
			t.Setenv(variable[0], variable[1])
			h := hosttest.Start(t, awsOptions("0:5:workers"))
			h.Loop(region.nodes()...)
			h.WantProblem("aws-passthrough", cause)
		})
	}
}

func TestAWSUnconfiguredClaimsWithoutARequest(t *testing.T) {
	region := newAWSRegion(t, "eu-west-1", awssim.Group{Name: "workers", Max: 5, Desired: 1})
	setAWSEnv(t, "AWS_REGION", "eu-west-1", "AWS_ENDPOINT_URL", region.url, "AWS_CONTAINER_CREDENTIALS_FULL_URI", region.url+awssim.ContainerCredentialsPath)
	h := hosttest.Start(t, awsOptions())
	nodes := region.nodes()
	for range 8 {
		h.Loop(nodes...)
	}
	if route := h.Routes()[nodes[0].Name]; route.Plugin != "aws-passthrough" || route.State != "fixed" {
		t.Errorf("route: %+v", route)
	}
	if requests, problems := region.Requests(), h.Report().Problems; len(requests)+len(problems) > 0 {
		t.Errorf("requests: %+v; problems: %+v", requests, problems)
	}
}

func TestAWSTwoRegionsThroughTwoManifests(t *testing.T) {
	workers := awssim.Group{Name: "workers", Max: 5, Desired: 1}
	europe, america := newAWSRegion(t, "eu-west-1", workers), newAWSRegion(t, "us-east-1", workers)
	europe.useStaticKeys(t)
	t.Setenv("AWS_ENDPOINT_URL", america.url) // The variables for single services come first.
	opts := awsOptions("0:5:workers")
	opts.Env = map[string]string{"AWS_ENDPOINT_URL_AUTO_SCALING": europe.url, "AWS_ENDPOINT_URL_EC2": europe.url}
	opts.Files = map[string][]byte{"aws-us.yaml": fmt.Appendf(nil, `
module: aws-passthrough
order: 51
config: {nodes: ["0:5:workers"]}
http:
  - {name: autoscaling, methods: [POST], url: %[1]q, aws: {service: autoscaling, region: us-east-1}}
  - {name: ec2, methods: [POST], url: %[1]q, aws: {service: ec2, region: us-east-1}}
`, america.url)}
	h := hosttest.Start(t, opts)

	european, american := europe.nodes()[0], america.nodes()[0]
	view := h.Loop(european, american)
	if got := []string{view.Nodes[european.Name].ID, view.Nodes[american.Name].ID}; !slices.Equal(got, []string{"workers", "aws-us/workers"}) || view.Pinned(american.Name) {
		t.Fatalf("the nodes are in %+v", view.Nodes)
	}
	must(t, h.CA.Delete(t.Context(), "aws-us/workers", american))
	must(t, h.CA.Increase(t.Context(), "workers", 2))
	h.Settle()
	if e, a := len(europe.Instances()), len(america.Instances()); e != 3 || a != 0 {
		t.Errorf("Europe has %d instances and America %d, want 3 and 0", e, a)
	}
}
