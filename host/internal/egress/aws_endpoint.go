package egress

import (
	"context"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

func (a *AWS) endpoint(ctx context.Context) (*url.URL, error) {
	loaded, err := a.load(ctx)
	if err != nil {
		return nil, err
	}
	address, err := awsAddress(ctx, a.Service, loaded)
	if err != nil {
		return nil, denied("the AWS endpoint of %s in %s: %v", a.Service, loaded.Region, err)
	}
	endpoint, err := ParsePrefix(address)
	if err != nil {
		return nil, denied("the AWS endpoint: %v", err)
	}
	return endpoint, nil
}

func awsAddress(ctx context.Context, service string, config *aws.Config) (string, error) {
	if config.BaseEndpoint != nil {
		return *config.BaseEndpoint, nil
	}
	// Only a client reads these two settings from the environment and the profile.
	wanted := sts.NewFromConfig(*config).Options().EndpointOptions
	fips, dualStack := wanted.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled, wanted.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled
	if service == "eks" {
		endpoint, err := eks.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, eks.EndpointParameters{Region: &config.Region, UseFIPS: &fips, UseDualStack: &dualStack})
		return endpoint.URI.String(), err
	}
	// Auto Scaling has the rules that most regional services share. A test holds them to those of EC2, whose package is too large to link.
	endpoint, err := autoscaling.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, autoscaling.EndpointParameters{Region: &config.Region, UseFIPS: &fips, UseDualStack: &dualStack})
	return strings.Replace(endpoint.URI.String(), "autoscaling", service, 1), err
}
