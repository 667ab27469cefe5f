package sdk

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// ErrorRule says what one of a cloud's refusals means. It applies if all the conditions that it sets hold.
type ErrorRule struct {
	// Status is the reply's.
	Status int
	// Codes holds the cloud's error codes, of which one must match. "" matches a reply without a code, such as a proxy's.
	Codes []string
	// Mentions holds phrases, of which the message must contain one, in any letter case.
	Mentions []string

	// Kind, if set, replaces the kind that follows from the status.
	Kind Kind
	// Message, if set, replaces the cloud's. Use it for text that differs in every reply, or quotes a credential.
	Message string
	// Fix is the next step for the operator.
	Fix string
	// RetryAfterSeconds is the least time to wait, unless the reply asks for longer.
	RetryAfterSeconds int
}

// ErrorRules gives a cloud's refusals their kinds. The first rule that applies counts.
type ErrorRules []ErrorRule

// Err is [Response.Err] for a reply from which the plugin has read the cloud's code and message; either may be empty.
// Without a message, Mentions looks at the status text and the body.
//
// NotFound from a rule with Codes or Mentions is the cloud's own word, so Delete's is not checked against List.
func (rules ErrorRules) Err(res Response, code, message string) error {
	if res.Status/100 == 2 {
		return nil
	}
	err := res.failure()
	rule := rules.find(res.Status, code, message)
	if message == "" {
		rule = rules.find(res.Status, code, res.StatusText()+"\n"+string(res.Body))
	}
	if rule.Message != "" {
		message = rule.Message
	}
	details := "HTTP " + strconv.Itoa(res.Status)
	switch {
	case code != "" && message != "":
		err.Message = message + " (" + code + ", " + details + ")"
	case code != "" || message != "":
		err.Message = code + message + " (" + details + ")"
	}
	if rule.Kind == NotFound {
		err.Cause = errBare404
		if len(rule.Mentions) > 0 || (len(rule.Codes) > 0 && code != "") {
			err.Cause = nil
		}
	}
	return rule.apply(err, code)
}

// Failure classifies what a cloud reports without an HTTP status, such as a task that failed.
// It is for [abi.Instance.Error] and [abi.Group.Failure]. Where no rule applies, the kind is Failed.
func (rules ErrorRules) Failure(code, message string) *Error {
	rule := rules.find(0, code, message)
	if rule.Message != "" {
		message = rule.Message
	}
	if code != "" {
		message = strings.TrimSpace(message + " (" + code + ")")
	}
	return rule.apply(&Error{Kind: Failed, Message: message}, code)
}

func (rules ErrorRules) find(status int, code, message string) ErrorRule {
	message = strings.ToLower(message)
	mentioned := func(phrase string) bool { return strings.Contains(message, strings.ToLower(phrase)) }
	for _, rule := range rules {
		if (rule.Status == 0 || rule.Status == status) &&
			(len(rule.Codes) == 0 || slices.Contains(rule.Codes, code)) &&
			(len(rule.Mentions) == 0 || slices.ContainsFunc(rule.Mentions, mentioned)) {
			return rule
		}
	}
	return ErrorRule{}
}

func (rule ErrorRule) apply(err *Error, code string) *Error {
	if rule.Kind != "" {
		err.Kind = rule.Kind
	}
	err.Fix, err.RetryAfterSeconds = rule.Fix, max(err.RetryAfterSeconds, rule.RetryAfterSeconds)
	if code != "" {
		err.Cause = &codeError{code, err.Cause}
	}
	return err
}

type codeError struct {
	code  string
	cause error
}

func (e *codeError) Error() string { return e.code }
func (e *codeError) Unwrap() error { return e.cause }

// CodeOf returns the cloud's code of an error from [ErrorRules], or "".
func CodeOf(err error) string {
	if coded := (*codeError)(nil); errors.As(err, &coded) {
		return coded.code
	}
	return ""
}
