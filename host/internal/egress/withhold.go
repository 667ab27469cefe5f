package egress

import (
	"context"
	"net/http"
	"net/url"
	"regexp"

	"github.com/motley/motley/sdk/abi"
)

var (
	// verbKey matches the parameters in which query APIs, such as AWS's and CloudStack's, name what a request does.
	verbKey  = regexp.MustCompile(`(?i)^\s*(action|command|_?method|op|operation)\s*$`)
	readVerb = regexp.MustCompile(`(?i)^(describe|list|get)[a-z]*$`)
)

// Withhold makes the client send only reads. Any other request goes to the function instead, and fails. Call it before Do.
// The host's own logins are still sent.
func (c *Client) Withhold(to func(context.Context, Exchange)) { c.withheld = to }

func errWithheld() error {
	return &abi.Error{Kind: abi.Failed, Message: "the request was not sent, since this run changes nothing"}
}

// onlyReads reports whether a request is known to change nothing.
func (r *route) onlyReads(method string, u *url.URL, body []byte) bool {
	if _, harmless := readVerbs(u.RawQuery); !harmless {
		return false
	}
	if reads(method) {
		return len(body) == 0
	}
	// These two post their reads. Any other API would ignore the form, and act on the path.
	signer, isAWS := r.Credential.(*AWS)
	if method != http.MethodPost || !isAWS || (signer.Service != "ec2" && signer.Service != "autoscaling") {
		return false
	}
	count, harmless := readVerbs(string(body))
	return harmless && count > 0 && formOnly.Match(body)
}

// formOnly keeps out a body that is JSON or CBOR as well as a form.
var formOnly = regexp.MustCompile(`^[A-Za-z][\w.~%&=+*-]*$`)

// readVerbs counts the verbs in a query or form, and reports whether all are reads.
func readVerbs(encoded string) (count int, harmless bool) {
	form, err := url.ParseQuery(encoded)
	if err != nil {
		return 0, false
	}
	for key, values := range form {
		if !verbKey.MatchString(key) {
			continue
		}
		for _, verb := range values {
			if !readVerb.MatchString(verb) {
				return count, false
			}
			count++
		}
	}
	return count, true
}
