//go:build !race

// The race detector has nothing to find here, and takes minutes to compile EC2's package.

package egress

import (
	"os"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// awsEndpoint only works out an address; nothing is sent.
func awsEndpoint(t *testing.T, service, region string, fips, dualStack bool, base string) string {
	t.Helper()
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_ENDPOINT_URL": base,
		"AWS_USE_FIPS_ENDPOINT": strconv.FormatBool(fips), "AWS_USE_DUALSTACK_ENDPOINT": strconv.FormatBool(dualStack),
	} {
		t.Setenv(name, value)
	}
	endpoint, err := (&AWS{Service: service, Region: region}).endpoint(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return endpoint.String()
}

func TestAWSEndpoints(t *testing.T) {
	for _, test := range []struct {
		service, region string
		fips, dualStack bool
		base, want      string
	}{
		{"autoscaling", "eu-west-1", false, false, "", "https://autoscaling.eu-west-1.amazonaws.com"},
		{"autoscaling", "cn-north-1", false, false, "", "https://autoscaling.cn-north-1.amazonaws.com.cn"},
		{"autoscaling", "eusc-de-east-1", false, false, "", "https://autoscaling.eusc-de-east-1.amazonaws.eu"},
		{"autoscaling", "us-east-1", true, false, "", "https://autoscaling-fips.us-east-1.amazonaws.com"},
		{"autoscaling", "us-east-1", false, true, "", "https://autoscaling.us-east-1.api.aws"},
		{"eks", "us-east-1", true, false, "", "https://fips.eks.us-east-1.amazonaws.com"},
		{"lightsail", "eu-west-1", false, false, "", "https://lightsail.eu-west-1.amazonaws.com"},
		{"eks", "us-east-1", true, true, "http://127.0.0.1:1/aws/", "http://127.0.0.1:1/aws"},
	} {
		if got := awsEndpoint(t, test.service, test.region, test.fips, test.dualStack, test.base); got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestEC2EndpointsAreThoseOfItsOwnResolver(t *testing.T) {
	for _, region := range []string{"us-east-1", "cn-north-1", "us-gov-west-1", "us-iso-east-1", "us-isob-east-1", "eu-isoe-west-1", "us-isof-south-1", "eusc-de-east-1"} {
		for _, fips := range []bool{false, true} {
			for _, dualStack := range []bool{false, true} {
				want, err := ec2.NewDefaultEndpointResolverV2().ResolveEndpoint(t.Context(), ec2.EndpointParameters{Region: &region, UseFIPS: &fips, UseDualStack: &dualStack})
				if got := awsEndpoint(t, "ec2", region, fips, dualStack, ""); err != nil || got != want.URI.String() {
					t.Errorf("%s, FIPS %t, dual-stack %t: got %s, want %s (%v)", region, fips, dualStack, got, &want.URI, err)
				}
			}
		}
	}
}
