package manifest

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/motley/motley/host/internal/egress"
)

const (
	googleTokenURL = "https://oauth2.googleapis.com/token"
	googleScope    = "https://www.googleapis.com/auth/cloud-platform"
)

type oauth2Credential struct {
	TokenURL     *value   `json:"tokenURL"`
	ClientID     *value   `json:"clientID"`
	ClientSecret *value   `json:"clientSecret"`
	Audience     *value   `json:"audience"`
	Scopes       []string `json:"scopes"`
	// ServiceAccountKey is a Google key file, in place of the client's ID and secret.
	ServiceAccountKey *value `json:"serviceAccountKey"`
}

func (c *oauth2Credential) resolve(r *resolver, where string, out *egress.Grant) bool {
	where += ".oauth2"
	login := &egress.Login{Description: egress.Description{Credential: "an OAuth 2.0 login"}}
	switch {
	case c.ServiceAccountKey != nil && c.ClientID == nil && c.ClientSecret == nil && c.Audience == nil:
		return r.login(where, out, login, c.readKey)
	case c.ServiceAccountKey == nil && c.TokenURL != nil && c.ClientID != nil && c.ClientSecret != nil:
		return r.login(where, out, login, c.readClient)
	}
	r.problem(where, "it takes tokenURL, clientID and clientSecret, or else serviceAccountKey")
	return false
}

func (c *oauth2Credential) readClient(x *reading) egress.Method {
	client := egress.ClientCredentials{ClientSecret: strings.TrimSpace(x.secret("clientSecret", c.ClientSecret)), Scopes: c.Scopes}
	client.ClientID = x.text("clientID", c.ClientID)
	if client.ClientID == "" {
		x.fail("clientID is missing")
	}
	client.Audience = x.shown("audience", c.Audience)
	client.TokenURL = x.logsInAt("tokenURL", x.shown("tokenURL", c.TokenURL))
	return client
}

func (c *oauth2Credential) readKey(x *reading) egress.Method {
	var file struct {
		Type         string `json:"type"`
		Email        string `json:"client_email"`
		PrivateKey   string `json:"private_key"`
		PrivateKeyID string `json:"private_key_id"`
		TokenURI     string `json:"token_uri"`
	}
	// The decoder's error is left out, since it quotes the text.
	err := json.Unmarshal([]byte(x.secret("serviceAccountKey", c.ServiceAccountKey)), &file)
	if !x.standIn && (err != nil || file.Type != "service_account" || file.Email == "" || file.PrivateKey == "") {
		x.fail("serviceAccountKey is not a JSON key file of the type service_account, with client_email and private_key")
	}
	key := egress.ServiceAccountKey{Email: file.Email, PrivateKey: file.PrivateKey, PrivateKeyID: file.PrivateKeyID, Scopes: c.Scopes}
	if len(key.Scopes) == 0 {
		key.Scopes = []string{googleScope}
	}
	key.TokenURL = x.logsInAt("the token's URL", cmp.Or(x.shown("tokenURL", c.TokenURL), file.TokenURI, googleTokenURL))
	return key
}

func (c *oauth2Credential) describe() egress.Description {
	var p phrases
	p.add("at", c.TokenURL, (*value).showURL)
	p.add("client", c.ClientID, (*value).show)
	p.add("secret from", c.ClientSecret, (*value).describe)
	p.add("key file from", c.ServiceAccountKey, (*value).describe)
	p.add("audience", c.Audience, (*value).show)
	if len(c.Scopes) > 0 {
		p = append(p, "scopes "+strings.Join(c.Scopes, " "))
	}
	return egress.Description{Credential: p.after("an OAuth 2.0 login")}
}
