package egress

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/motley/motley/host/internal/text"
)

// AzureApplication logs in to Microsoft Entra ID with the first that is set of ClientSecret, Certificate and TokenFile.
type AzureApplication struct {
	Authority, TenantID, ClientID, Scope string

	ClientSecret string
	// Certificate is PEM or PKCS #12, with the private key.
	Certificate         []byte
	CertificatePassword string
	// TokenFile holds the service account's token, for workload identity.
	TokenFile string
}

func (a AzureApplication) logIn(ctx context.Context, client *http.Client) (accessToken, error) {
	credential, err := a.credential(azureOptions(client, a.Authority))
	if err != nil {
		return accessToken{}, err
	}
	return azureToken(credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{a.Scope}}))
}

// credential turns instance discovery off, which would ask the public cloud about any other authority.
func (a AzureApplication) credential(options azcore.ClientOptions) (azcore.TokenCredential, error) {
	switch {
	case a.ClientSecret != "":
		return azidentity.NewClientSecretCredential(a.TenantID, a.ClientID, a.ClientSecret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case len(a.Certificate) > 0:
		chain, key, err := azidentity.ParseCertificates(text.WithoutBOM(a.Certificate), []byte(a.CertificatePassword))
		if err != nil {
			return nil, errors.New("the certificate is neither PEM with an unencrypted RSA key, nor PKCS #12 that its password opens")
		}
		return azidentity.NewClientCertificateCredential(a.TenantID, a.ClientID, chain, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true, SendCertificateChain: true})
	default:
		// The library would read the file only after its first request, and a missing one would pass for a refusal.
		assertion, err := os.ReadFile(a.TokenFile)
		if err != nil {
			return nil, err
		}
		return azidentity.NewClientAssertionCredential(a.TenantID, a.ClientID,
			func(context.Context) (string, error) {
				return strings.TrimSpace(string(text.WithoutBOM(assertion))), nil
			},
			&azidentity.ClientAssertionCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	}
}

func (a AzureApplication) passwords() []string { return []string{a.ClientSecret} }

// AzureManagedIdentity asks the machine's metadata service.
type AzureManagedIdentity struct {
	// ID is a user-assigned identity's client ID or resource ID, or empty for the machine's own.
	ID, Scope string
}

func (m AzureManagedIdentity) logIn(ctx context.Context, client *http.Client) (accessToken, error) {
	options := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: azureOptions(client, "")}
	switch {
	case strings.HasPrefix(m.ID, "/"):
		options.ID = azidentity.ResourceID(m.ID)
	case m.ID != "":
		options.ID = azidentity.ClientID(m.ID)
	}
	credential, err := azidentity.NewManagedIdentityCredential(options)
	if err != nil {
		return accessToken{}, err
	}
	// Any claims make the library pass over its process-wide cache, which would return a token that was just refused.
	return azureToken(credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{m.Scope}, Claims: "{}"}))
}

func (AzureManagedIdentity) passwords() []string { return nil }

// azureOptions leaves retries to the session.
func azureOptions(client *http.Client, authority string) azcore.ClientOptions {
	return azcore.ClientOptions{
		Transport: client, Cloud: cloud.Configuration{ActiveDirectoryAuthorityHost: authority},
		Retry: policy.RetryOptions{MaxRetries: -1}, Telemetry: policy.TelemetryOptions{Disabled: true},
	}
}

func azureToken(t azcore.AccessToken, err error) (accessToken, error) {
	return bearerToken(t.Token, t.ExpiresOn), err
}
