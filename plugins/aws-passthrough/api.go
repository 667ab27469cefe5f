package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
func (s service) call(ctx context.Context, action string, params sdk.Form) (*element, error) {
	permission := s.name + ":" + action
	res, err := sdk.Do(ctx, sdk.Request{
		Method: "POST",
		URL:    "grant://" + s.name + "/",
		Header: map[string]string{"Content-Type": sdk.FormContentType},
		Body:   []byte("Action=" + action + "&Version=" + s.version + "&" + params.Encode()),
	})
	if err != nil {
		return nil, unanswered{permission, err}
	}
	root, err := parseXML(string(res.Body))
	if res.Err() != nil {
		detail := cmp.Or(root.at("Error"), root.at("Errors", "Error"))
		return nil, refusal(permission, res, detail.text("Code"), detail.text("Message"))
	}
	if err != nil || root.name != action+"Response" {
		return nil, sdk.Errorf(sdk.Transient, "%s: the reply is not a whole %sResponse", permission, action)
	}
	return cmp.Or(root.at(action+"Result"), root), nil
}

// unanswered is a request that got no reply.
type unanswered struct {
	permission string
	cause      error
}

func (u unanswered) Error() string { return u.permission + ": " + u.cause.Error() }
func (u unanswered) Unwrap() error { return u.cause }

var throttlingCodes = []string{"Throttling", "ThrottlingException", "RequestLimitExceeded", "TooManyRequestsException"}

func refusal(permission string, res sdk.Response, code, message string) error {
	// The encoded part differs in every reply.
	message, _, _ = strings.Cut(message, " Encoded authorization failure message")
	rules := sdk.ErrorRules{
		{Codes: []string{"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}, Kind: sdk.Unauthorized, Fix: "Allow " + permission + " in the IAM policy of Motley's role."},
		{Codes: throttlingCodes, Kind: sdk.Transient},
		{Codes: []string{"ScalingActivityInProgress", "ResourceContention", "InvalidNextToken", "ExpiredToken", "RequestExpired"}, Kind: sdk.Transient},
		// AWS has no code for an instance that has gone.
		{Codes: []string{"ValidationError"}, Mentions: []string{"No managed instance found"}, Kind: sdk.NotFound},
		// A wrong endpoint must not pass for a deleted instance.
		{Status: 404, Kind: sdk.Misconfigured},
	}
	return fmt.Errorf("%s: %w", permission, rules.Err(res, code, message))
}

func throttled(err error) bool { return slices.Contains(throttlingCodes, sdk.CodeOf(err)) }

// lookUp is call for what a listing can do without.
func (s service) lookUp(ctx context.Context, action string, params sdk.Form) (*element, error) {
	return unlessFailing(ctx, s.name, action, func() (*element, error) { return s.call(ctx, action, params) })
}

const pauseAfterFailure = 30 * time.Second

// unlessFailing pauses a subject after a denial or an error of the server, and its whole service when that does not answer,
// so that one failure is not paid for again by every group. Throttling says nothing of the next call, and pauses nothing.
func unlessFailing[T any](ctx context.Context, service, subject string, call func() (T, error)) (result T, err error) {
	var recent sdk.Error
	if sdk.Recall(ctx, "failed/"+service, &recent) || sdk.Recall(ctx, "failed/"+subject, &recent) {
		return result, &recent
	}
	result, err = call()
	switch kind := sdk.KindOf(err); {
	case throttled(err):
	case kind == sdk.Transient && errors.As(err, new(unanswered)):
		sdk.Remember(ctx, "failed/"+service, abi.ErrorFrom(err), pauseAfterFailure)
	case kind == sdk.Transient || kind == sdk.Unauthorized:
		sdk.Remember(ctx, "failed/"+subject, abi.ErrorFrom(err), pauseAfterFailure)
	}
	return result, err
}

// cached asks again every ten minutes, and rides out an outage on the last answer.
func cached[T any](ctx context.Context, key string, fetch func() (T, error)) (T, error) {
	return sdk.Cache[T]{MaxAge: 10 * time.Minute}.Get(ctx, key, fetch)
}

type caller func(ctx context.Context, action string, params sdk.Form) (*element, error)

// eachPage gives read the members of the list named set, a page at a time, until it reports that it has enough.
func eachPage(ctx context.Context, call caller, action string, params sdk.Form, set string, read func([]*element) (enough bool)) error {
	return sdk.EachPage(func(token string) (string, error) {
		if token != "" {
			params["NextToken"] = token
		}
		result, err := call(ctx, action, params)
		if err != nil {
			return "", err
		}
		if result.at(set) == nil {
			return "", sdk.Errorf(sdk.Transient, "%s: the reply has no %s", action, set)
		}
		enough := read(result.list(set))
		if enough {
			return "", nil
		}
		return result.text("NextToken"), nil
	})
}

func allPages(ctx context.Context, call caller, action string, params sdk.Form, set string) (members []*element, err error) {
	err = eachPage(ctx, call, action, params, set, func(page []*element) bool {
		members = append(members, page...)
		return false
	})
	return members, err
}

// numbered spells a list as PREFIX.1, PREFIX.2 and so on.
func numbered(prefix string, values ...string) sdk.Form {
	params := sdk.Form{}
	for i, value := range values {
		params[prefix+"."+strconv.Itoa(i+1)] = value
	}
	return params
}
