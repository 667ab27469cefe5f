package awssim

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// What every Cloud accepts.
const (
	AccessKeyID     = "SIMULATEDKEY"
	SecretAccessKey = "simulated-secret-access-key"
	// RoleARN can be assumed with PodToken, as under IRSA.
	RoleARN = "arn:aws:iam::123456789012:role/motley"
	// PodToken is the web identity token, and the authorization for container credentials.
	PodToken = "simulated-pod-token"
	// ContainerCredentialsPath serves what the Pod Identity agent does.
	ContainerCredentialsPath = "/v1/credentials"
)

type key struct{ secret, sessionToken, source string }

type identities struct{ keys map[string]key }

// AddKey accepts another long-lived key. Requests signed with it have the given Source.
func (c *Cloud) AddKey(id, secret, source string) {
	c.locked(func() { c.keys[id] = key{secret: secret, source: source} })
}

// session is spelled as STS does in XML, and as the container endpoint does in JSON.
type session struct {
	AccessKeyID     string    `xml:"AccessKeyId" json:"AccessKeyId"`
	SecretAccessKey string    `json:"SecretAccessKey"`
	SessionToken    string    `json:"Token"`
	Expiration      time.Time `json:"Expiration"`
}

func (c *Cloud) issue(source string) session {
	id := fmt.Sprintf("SIMULATEDSESSION%d", len(c.keys))
	issued := key{secret: "secret-of-" + strings.ToLower(id), sessionToken: "token-of-" + strings.ToLower(id), source: source}
	c.keys[id] = issued
	return session{id, issued.secret, issued.sessionToken, c.now().Add(time.Hour).UTC().Truncate(time.Second)}
}

func (c *Cloud) assumeRoleWithWebIdentity(form url.Values) (any, *failure) {
	if form.Get("RoleArn") != RoleARN || form.Get("WebIdentityToken") != PodToken {
		return nil, &failure{http.StatusForbidden, "AccessDenied", "Not authorized to perform sts:AssumeRoleWithWebIdentity"}
	}
	return struct{ Credentials session }{c.issue("web-identity")}, nil
}

func (c *Cloud) serveContainerCredentials(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests = append(c.requests, Request{Action: "ContainerCredentials"})
	if r.Header.Get("Authorization") != PodToken {
		http.Error(w, "wrong service account token", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(c.issue("container")) // Fails only if the caller has hung up.
}

var authorization = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=([0-9a-f]{64})$`)

// verify checks a Signature Version 4. It shares no code with the signer that it judges.
func (c *Cloud) verify(r *http.Request, body []byte, service string) (string, *failure) {
	refuse := func(code, message string) (string, *failure) {
		return "", &failure{http.StatusForbidden, code, message}
	}
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return refuse("MissingAuthenticationToken", "Request is missing Authentication Token")
	}
	scope, signedHeaders, signature := parts[2], strings.Split(parts[3], ";"), parts[4]
	signer, known := c.keys[parts[1]]
	if !known || signer.sessionToken != r.Header.Get("X-Amz-Security-Token") {
		return refuse("InvalidClientTokenId", "The security token included in the request is invalid.")
	}
	stamp := r.Header.Get("X-Amz-Date")
	signedAt, err := time.Parse("20060102T150405Z", stamp)
	if err != nil || c.now().Sub(signedAt).Abs() > 15*time.Minute {
		return refuse("SignatureDoesNotMatch", "Signature expired or not yet current")
	}
	scopeParts := []string{signedAt.Format("20060102"), c.region, service, "aws4_request"}
	if scope != strings.Join(scopeParts, "/") || !slices.Contains(signedHeaders, "host") {
		return refuse("SignatureDoesNotMatch", "Credential should be scoped to "+c.region+" and "+service)
	}
	mac := []byte("AWS4" + signer.secret)
	toSign := strings.Join([]string{"AWS4-HMAC-SHA256", stamp, scope, digest([]byte(canonicalRequest(r, body, signedHeaders)))}, "\n")
	for _, text := range append(scopeParts, toSign) {
		hash := hmac.New(sha256.New, mac)
		hash.Write([]byte(text))
		mac = hash.Sum(nil)
	}
	if hex.EncodeToString(mac) != signature {
		return refuse("SignatureDoesNotMatch", "The request signature we calculated does not match the signature you provided.")
	}
	return signer.source, nil
}

func canonicalRequest(r *http.Request, body []byte, signedHeaders []string) string {
	lines := []string{r.Method, r.URL.EscapedPath(), strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}
	for _, name := range signedHeaders {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+strings.Join(strings.Fields(value), " "))
	}
	return strings.Join(append(lines, "", strings.Join(signedHeaders, ";"), digest(body)), "\n")
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
