package egress

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/oauth2/jwt"
)

// ClientCredentials is OAuth 2.0's flow of that name.
type ClientCredentials struct {
	TokenURL, ClientID, ClientSecret, Audience string
	Scopes                                     []string
}

func (c ClientCredentials) logIn(ctx context.Context, client *http.Client) (accessToken, error) {
	config := clientcredentials.Config{TokenURL: c.TokenURL, ClientID: c.ClientID, ClientSecret: c.ClientSecret, Scopes: c.Scopes}
	if c.Audience != "" {
		config.EndpointParams = url.Values{"audience": {c.Audience}}
	}
	return oauth2Token(config.Token(context.WithValue(ctx, oauth2.HTTPClient, client)))
}

func (c ClientCredentials) passwords() []string { return []string{c.ClientSecret} }

// ServiceAccountKey logs in with a JWT that a Google service account's key signs.
type ServiceAccountKey struct {
	TokenURL, Email, PrivateKey, PrivateKeyID string
	Scopes                                    []string
}

func (k ServiceAccountKey) logIn(ctx context.Context, client *http.Client) (accessToken, error) {
	config := jwt.Config{TokenURL: k.TokenURL, Email: k.Email, PrivateKey: []byte(k.PrivateKey), PrivateKeyID: k.PrivateKeyID, Scopes: k.Scopes}
	fresh, err := oauth2Token(config.TokenSource(context.WithValue(ctx, oauth2.HTTPClient, client)).Token())
	if err != nil {
		// The transport knows of every other cause, and the library's words for this one are a dump of ASN.1.
		return accessToken{}, errors.New("the private_key in the key file is not an RSA key in PEM")
	}
	return fresh, nil
}

// passwords is empty, since the key is never sent.
func (ServiceAccountKey) passwords() []string { return nil }

func oauth2Token(t *oauth2.Token, err error) (accessToken, error) {
	if err != nil {
		return accessToken{}, err
	}
	return bearerToken(t.AccessToken, t.Expiry), nil
}
