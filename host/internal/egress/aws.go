package egress

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/motley/motley/sdk/abi"
)

// AWS signs requests with SigV4. The credential chain is looked up at the first request,
// so a plugin that nobody has configured never touches the metadata service.
type AWS struct {
	plainTransport
	Service string
	// Region defaults to the chain's.
	Region string

	config atomic.Pointer[aws.Config]
}

// load holds no lock, so each of the first requests looks the chain up under its own deadline.
// All then use the first result, and so share one cache of credentials.
func (a *AWS) load(ctx context.Context) (*aws.Config, error) {
	if known := a.config.Load(); known != nil {
		return known, nil
	}
	loaded, err := config.LoadDefaultConfig(ctx, config.WithRegion(a.Region), config.WithEC2IMDSRegion())
	if err == nil && loaded.BaseEndpoint != nil {
		// The SDK builds the chain's STS client before it reads AWS_ENDPOINT_URL, and would send the pod's token to the public endpoint.
		client := sts.NewFromConfig(loaded)
		loaded, err = config.LoadDefaultConfig(ctx, config.WithRegion(loaded.Region),
			config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) { o.Client = client }))
	}
	// The SDK takes a lookup that was cut short for one that found no region.
	if ctx.Err() != nil {
		return nil, &abi.Error{Kind: abi.Transient, Message: "loading the AWS configuration: " + ctx.Err().Error(), Cause: ctx.Err()}
	}
	if err == nil && loaded.Region == "" {
		err = errors.New("no region is set")
	}
	if err != nil {
		return nil, &abi.Error{Kind: abi.Misconfigured, Message: "loading the AWS configuration: " + err.Error(), Fix: "Set AWS_REGION, and check AWS_PROFILE."}
	}
	a.config.CompareAndSwap(nil, &loaded)
	return a.config.Load(), nil
}

func (a *AWS) attach(req *http.Request, body []byte) (secrets, error) {
	ctx := req.Context()
	loaded, err := a.load(ctx)
	if err != nil {
		return secrets{}, err
	}
	keys, err := loaded.Credentials.Retrieve(ctx)
	if err != nil {
		failure := unauthorized(fmt.Errorf("getting AWS credentials: %w", err))
		var network *net.OpError
		var reply interface{ HTTPStatusCode() int }
		if errors.As(err, &network) || ctx.Err() != nil || (errors.As(err, &reply) && reply.HTTPStatusCode() >= 500) {
			failure.Kind = abi.Transient
		}
		return secrets{}, failure
	}
	hash := sha256.Sum256(body)
	// AWS checks the date against its own clock, so this is never an injected one.
	if err := v4.NewSigner().SignHTTP(ctx, keys, req, hex.EncodeToString(hash[:]), a.Service, loaded.Region, time.Now()); err != nil {
		return secrets{}, unauthorized(err)
	}
	return secrets{keys.SecretAccessKey, []string{keys.SecretAccessKey, keys.SessionToken, keys.AccessKeyID}}, nil
}

// Describe implements Credential.
func (a *AWS) Describe() Description {
	return Description{Destination: "AWS " + a.Service, Credential: "the host's AWS identity"}
}
