package main

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/motley/motley/sdk"
)

const notAllowed = "OperationNotAllowed"

// Azure gives OperationNotAllowed for throttling, for quotas and for much else, so the order counts.
var rules = sdk.ErrorRules{
	{Status: 429, Message: "Azure throttles the subscription's requests", Fix: "If this lasts, look for other clients of the subscription that poll its VMs."},
	{Status: 412, Kind: sdk.Transient, Message: "the scale set has changed since it was read"},
	{
		Codes: []string{
			"AllocationFailed", "ZonalAllocationFailed", "OverconstrainedAllocationRequest", "OverconstrainedZonalAllocationRequest", "SkuNotAvailable",
		},
		Kind: sdk.SoldOut, Fix: "Add a scale set with another VM size, or in another zone.",
	},
	{Codes: []string{"SpotPriceGreaterThanProvidedMaxPrice"}, Kind: sdk.SoldOut, Fix: "Raise the scale set's maximum price, or add one with another VM size."},
	{Codes: []string{"QuotaExceeded", "ResourceQuotaExceeded", "PublicIPCountLimitReached"}, Kind: sdk.OverQuota, Fix: quotaFix},
	{Codes: []string{notAllowed}, Mentions: []string{"quota"}, Kind: sdk.OverQuota, Fix: quotaFix},
	{Codes: []string{notAllowed}, Mentions: []string{"in progress", "marked for deletion"}, Kind: sdk.Transient},
	{
		Codes: []string{"Conflict", "ConflictingUserInput", "OperationPreempted", "AnotherOperationInProgress", "RetryableError", "InternalExecutionError"},
		Kind:  sdk.Transient,
	},
	{Codes: []string{"InvalidParameter"}, Mentions: []string{"is not an active Virtual Machine Scale Set VM"}, Kind: sdk.NotFound},
	{Codes: []string{"SubnetIsFull"}, Kind: sdk.Misconfigured, Fix: "Give the scale set a larger subnet."},
	{Codes: []string{"ScopeLocked"}, Kind: sdk.Misconfigured, Fix: "Remove the lock from the scale set or its resource group."},
	{
		Codes: []string{"ResourceGroupNotFound", "SubscriptionNotFound", "InvalidSubscriptionId"},
		Kind:  sdk.Misconfigured, Fix: "Correct ARM_SUBSCRIPTION_ID and ARM_RESOURCE_GROUP.",
	},
	{Codes: []string{"AuthorizationFailed", "LinkedAuthorizationFailed"}, Kind: sdk.Unauthorized, Fix: "Give Motley's identity the role in docs/guides/clouds/azure.md."},
	{
		Codes: []string{
			notAllowed, "RequestDisallowedByPolicy", "InvalidParameter", "InvalidResourceReference", "ImageNotFound", "GalleryImageNotFound", "PlatformImageNotFound",
			"AzureSpotIsNotSupportedForThisVMSize", "AzureSpotFeatureNotEnabledForSubscription", "ReadOnlyDisabledSubscription",
		},
		Kind: sdk.Misconfigured,
	},
}

const quotaFix = "Ask Azure for a higher quota, or lower the group's maximum."

// cloudError is the error of a reply or of an operation.
type cloudError struct {
	Code, Message string
	Details       []cloudError
}

func (e cloudError) hasRule() bool { return rules.Failure(e.Code, e.Message).Kind != sdk.Failed }

// cause looks among the details for an error that has a rule, since Azure wraps errors under many codes.
func (e cloudError) cause() cloudError {
	if e.hasRule() {
		return e
	}
	for _, detail := range e.Details {
		if cause := detail.cause(); cause.hasRule() {
			return cause
		}
	}
	// These say nothing themselves.
	if len(e.Details) > 0 && slices.Contains([]string{"MultipleErrorsOccurred", "ResourceOperationFailure", "ResourceDeploymentFailure"}, e.Code) {
		return e.Details[0].cause()
	}
	return e
}

func refusal(res sdk.Response) error {
	var reply struct{ Error cloudError }
	_ = json.Unmarshal(res.Body, &reply) // A proxy's page has no code.
	cause := reply.Error.cause()
	return rules.Err(res, cause.Code, cause.Message)
}

// failureIn returns the error among an instance view's statuses, or nil.
func failureIn(statuses []status) *sdk.Error {
	for _, s := range statuses {
		if code, failed := strings.CutPrefix(s.Code, "ProvisioningState/failed"); failed {
			if s.Message == "" {
				s.Message = "provisioning failed"
			}
			return rules.Failure(strings.TrimPrefix(code, "/"), s.Message)
		}
	}
	return nil
}
