package main

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/motley/motley/sdk"
)

const (
	versionHeader = "openstack-api-version"
	// microversion is the first that takes a boot volume's type. Tags in a create need 2.52.
	microversion = "compute 2.67"
	versionFix   = "Use the compute endpoint that ends in /v2.1, of OpenStack Stein or later."
)

var (
	nova    = sdk.API{URL: "grant://compute", Header: map[string]string{versionHeader: microversion, "accept": "application/json"}, Err: refusal}
	glance  = sdk.API{URL: "grant://image/v2", Err: refusal}
	neutron = sdk.API{URL: "grant://network/v2.0", Err: refusal}
)

const (
	quotaFix   = "Raise the project's quota, or lower the pool's maxSize. Failed and deleting servers count against the quota."
	soldOutFix = "Add a pool with another flavor or zone. If this pool has never grown, ask the cloud's operator whether any host fits its flavor, image and server group."
)

// quotaPhrases are Nova's, and those of Neutron and Cinder that it passes on. Keystone's unified limits do not say "quota".
var quotaPhrases = []string{"quota", "over a limit", "ProjectOverLimit", "maximum number of ports", "LimitExceeded", "exceeds allowed", "maximum number of volumes"}

var refusalRules = sdk.ErrorRules{
	{Status: 403, Mentions: quotaPhrases, Kind: sdk.OverQuota, Fix: quotaFix},
	{Status: 413, Mentions: quotaPhrases, Kind: sdk.OverQuota, Fix: quotaFix},
	{Status: 403, Mentions: []string{"zero disk", "external network", "metadata items"}, Kind: sdk.Misconfigured, Fix: settingsFix},
	// The last server of the page before has gone.
	{Status: 400, Mentions: []string{"marker ["}, Kind: sdk.Transient, Message: "the list changed between two pages"},
	{Status: 400, Fix: settingsFix},
	{Status: 404, Codes: []string{"itemNotFound"}, Mentions: []string{"instance "}, Kind: sdk.NotFound},
	{Status: 406, Kind: sdk.Misconfigured, Fix: versionFix},
	{Status: 409, Mentions: []string{"is locked"}, Kind: sdk.Misconfigured, Fix: unlockFix},
	{Status: 409, Mentions: []string{"multiple", "more than one"}, Kind: sdk.Misconfigured, Fix: "Give the ID in place of the name."},
	{Status: 409, Kind: sdk.Transient},
}

// faultRules explain a server that Nova accepted, and then could not build.
var faultRules = sdk.ErrorRules{
	{Codes: []string{"413"}, Kind: sdk.OverQuota, Fix: quotaFix},
	{Mentions: quotaPhrases, Kind: sdk.OverQuota, Fix: quotaFix},
	{Mentions: []string{"no valid host", "exceeded maximum number of retries", "insufficient compute resources"}, Kind: sdk.SoldOut, Fix: soldOutFix},
	{Mentions: []string{"no fixed ip", "no more ip"}, Kind: sdk.SoldOut, Fix: "Add a subnet to the pool's network."},
	{Mentions: []string{"did not finish being created"}, Kind: sdk.Failed, Fix: "Delete that volume if it is still there: Nova cannot while Cinder is making it."},
	{Mentions: []string{"is unacceptable", "too small", "smaller than"}, Kind: sdk.Misconfigured, Fix: settingsFix},
}

func refusal(res sdk.Response) error {
	code, message := readRefusal(res.Body)
	return refusalRules.Err(res, code, message)
}

// readRefusal reads {"CODE": {"message": …}}, which Nova, Neutron and Keystone send.
// It never quotes another body: a proxy's page may repeat the request.
func readRefusal(body []byte) (code, message string) {
	var reply map[string]struct{ Message string }
	if json.Unmarshal(body, &reply) == nil && len(reply) == 1 {
		for code, detail := range reply {
			// Nova follows the name of an invalid field with its value, which can be the whole request.
			message, _, _ = strings.Cut(detail.Message, " Value: ")
			return code, cmp.Or(message, "no reason is given")
		}
	}
	return "", "the request was refused"
}

// withoutUserData withholds a message that has any run of the pool's user data, in the form in which it was sent.
// The host masks only the plain form.
func (p pool) withoutUserData(message string) string {
	const telltale = 12
	encoded := p.encodedUserData()
	run := min(telltale, len(encoded))
	for i := 0; run > 0 && i+run <= len(message); i++ {
		if strings.Contains(encoded, message[i:i+run]) {
			return "the cloud's message is withheld, since it quotes the user data"
		}
	}
	return message
}

// readNova refuses the old /v2 endpoint. That ignores microversions, and would make servers without their tags.
func readNova(ctx context.Context, path string, query sdk.Form, out any) error {
	res, err := nova.Do(ctx, sdk.Request{URL: strings.TrimSuffix(path+"?"+query.Encode(), "?")})
	if err != nil {
		return err
	}
	if err := json.Unmarshal(res.Body, out); err != nil {
		return sdk.Errorf(sdk.Transient, "GET %s: the reply is not Nova's JSON: %w", path, err)
	}
	if !strings.EqualFold(res.Header[versionHeader], microversion) {
		return &sdk.Error{Kind: sdk.Misconfigured, Message: "GET " + path + ": the endpoint did not answer in the microversion " + microversion, Fix: versionFix}
	}
	return nil
}

// links tell that another page follows. Their URLs are not used: behind a proxy, they often have the wrong host or scheme.
type links []struct{ Rel string }

func (l links) hasNext() bool {
	for _, link := range l {
		if link.Rel == "next" {
			return true
		}
	}
	return false
}

func after(marker string, query sdk.Form) sdk.Form {
	if marker != "" {
		query["marker"] = marker
	}
	return query
}

func malformed(what string) error {
	return sdk.Errorf(sdk.Transient, "the cloud's reply has no %s", what)
}
