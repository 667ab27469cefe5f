package main

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/motley/motley/sdk"
	"github.com/motley/motley/sdk/abi"
)

// service is an AWS Query API. Its name is that of its grant and its IAM prefix.
type service struct{ name, version string }

var (
	autoScaling = service{"autoscaling", "2011-01-01"}
	ec2         = service{"ec2", "2016-11-15"}
)

// call returns the element that holds an action's results.
func (s service) call(ctx context.Context, action string, params url.Values) (*element, error) {
	permission := s.name + ":" + action
	res, err := sdk.Do(ctx, sdk.Request{
		Method: "POST",
		URL:    "grant://" + s.name + "/",
		Header: map[string]string{"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"},
		Body:   []byte("Action=" + action + "&Version=" + s.version + "&" + params.Encode()),
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", permission, err)
	}
	root, err := parseXML(string(res.Body))
	if res.Err() != nil {
		return nil, refusal(permission, res, root)
	}
	if err != nil || root.name != action+"Response" {
		return nil, sdk.Errorf(sdk.Transient, "%s: the reply is not a whole %sResponse", permission, action)
	}
	if result := root.at(action + "Result"); result != nil {
		return result, nil
	}
	return root, nil
}

func refusal(permission string, res sdk.Response, reply *element) error {
	err := abi.ErrorFrom(res.Err())
	if err.Kind == sdk.NotFound {
		err.Kind = sdk.Misconfigured // A wrong endpoint, which must not pass for a deleted instance.
	}
	detail := reply.at("Error")
	if detail == nil {
		detail = reply.at("Errors", "Error")
	}
	code := detail.text("Code")
	if code != "" {
		// The encoded part differs in every reply.
		message, _, _ := strings.Cut(detail.text("Message"), " Encoded authorization failure message")
		err.Message = code + ": " + message
	}
	err.Message = permission + ": " + err.Message
	switch code {
	case "AccessDenied", "AccessDeniedException", "UnauthorizedOperation":
		err.Kind, err.Fix = sdk.Unauthorized, "Allow "+permission+" in the IAM policy of Motley's role."
	case "Throttling", "ThrottlingException", "RequestLimitExceeded", "ScalingActivityInProgress", "ResourceContention",
		"InvalidNextToken", "ExpiredToken", "RequestExpired":
		err.Kind = sdk.Transient
	}
	return err
}

// lookUp is call for what a listing can do without. After a denial or an outage it rests
// the action, so that one failure is not paid for again by every group and every listing.
func (s service) lookUp(ctx context.Context, action string, params url.Values) (*element, error) {
	const rest = 30 * time.Second
	var recent sdk.Error
	if sdk.Recall(ctx, "failed/"+s.name, &recent) || sdk.Recall(ctx, "failed/"+action, &recent) {
		return nil, &recent
	}
	result, err := s.call(ctx, action, params)
	switch sdk.KindOf(err) {
	case sdk.Transient:
		sdk.Remember(ctx, "failed/"+s.name, abi.ErrorFrom(err), rest)
	case sdk.Unauthorized:
		sdk.Remember(ctx, "failed/"+action, abi.ErrorFrom(err), rest)
	}
	return result, err
}

type caller func(ctx context.Context, action string, params url.Values) (*element, error)

// allPages returns the members of the list named set.
func allPages(ctx context.Context, call caller, action string, params url.Values, set string) ([]*element, error) {
	var members []*element
	for {
		result, err := call(ctx, action, params)
		if err != nil {
			return nil, err
		}
		if result.at(set) == nil {
			return nil, sdk.Errorf(sdk.Transient, "%s: the reply has no %s", action, set)
		}
		members = append(members, result.list(set)...)
		token := result.text("NextToken")
		if token == "" {
			return members, nil
		}
		params.Set("NextToken", token)
	}
}

// numbered spells a list as PREFIX.1, PREFIX.2 and so on.
func numbered(prefix string, values ...string) url.Values {
	params := url.Values{}
	for i, value := range values {
		params.Set(prefix+"."+strconv.Itoa(i+1), value)
	}
	return params
}

// problem describes what err prevents.
func problem(effect string, err error) sdk.Problem {
	flat := abi.ErrorFrom(err)
	return sdk.Problem{Cause: effect + ": " + flat.Message, Fix: flat.Fix}
}
