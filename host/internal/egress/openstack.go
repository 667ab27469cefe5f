package egress

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// Service picks an endpoint from OpenStack's catalog.
type Service struct {
	Type string
	// Region may be empty, for the first that is listed.
	Region string
	// Interface is public, internal or admin.
	Interface string
	// Allow is asked about the endpoint, besides the Account's.
	Allow func(*url.URL) error
}

// Keystone logs in to OpenStack's identity service, version 3. Its fields are the auth section of a clouds.yaml.
type Keystone struct {
	AuthURL string `yaml:"auth_url"`

	Username       string `yaml:"username"`
	UserID         string `yaml:"user_id"`
	Password       string `yaml:"password"`
	UserDomainName string `yaml:"user_domain_name"`
	UserDomainID   string `yaml:"user_domain_id"`

	ApplicationCredentialID     string `yaml:"application_credential_id"`
	ApplicationCredentialName   string `yaml:"application_credential_name"`
	ApplicationCredentialSecret string `yaml:"application_credential_secret"`

	ProjectName       string `yaml:"project_name"`
	ProjectID         string `yaml:"project_id"`
	TenantName        string `yaml:"tenant_name"`
	TenantID          string `yaml:"tenant_id"`
	ProjectDomainName string `yaml:"project_domain_name"`
	ProjectDomainID   string `yaml:"project_domain_id"`
	TrustID           string `yaml:"trust_id"`

	// These stand in for the user's and the project's domain.
	DomainName    string `yaml:"domain_name"`
	DomainID      string `yaml:"domain_id"`
	DefaultDomain string `yaml:"default_domain"`
}

func (k Keystone) logIn(ctx context.Context, client *http.Client) (accessToken, error) {
	provider, err := openstack.NewClient(k.AuthURL)
	if err != nil {
		return accessToken{}, err
	}
	provider.HTTPClient = *client
	if err := openstack.AuthenticateV3(ctx, provider, k.options(), gophercloud.EndpointOpts{}); err != nil {
		return accessToken{}, err
	}
	result, _ := provider.GetAuthResult().(tokens.CreateResult)
	issued, err := result.ExtractToken()
	if err != nil {
		return accessToken{}, err
	}
	locate := func(s Service) (string, error) {
		wanted := gophercloud.EndpointOpts{Region: s.Region, Availability: gophercloud.Availability(s.Interface)}
		wanted.ApplyDefaults(s.Type)
		address, err := provider.EndpointLocator(wanted)
		if err != nil {
			return "", fmt.Errorf("the catalog has no %s endpoint for %s in %s", s.Interface, s.Type, cmp.Or(s.Region, "any region"))
		}
		return address, nil
	}
	return accessToken{header: http.Header{"X-Auth-Token": {issued.ID}}, values: []string{issued.ID}, lifetime: time.Until(issued.ExpiresAt), locate: locate}, nil
}

// options takes an ID over a name. The openrc files that Horizon writes have both, and gophercloud refuses that.
func (k Keystone) options() *gophercloud.AuthOptions {
	o := &gophercloud.AuthOptions{UserID: k.UserID, Scope: &gophercloud.AuthScope{}}
	if k.UserID == "" {
		o.Username = k.Username
		o.DomainID, o.DomainName = k.domain(k.UserDomainID, k.UserDomainName)
	}
	if k.ApplicationCredentialSecret != "" {
		o.ApplicationCredentialID, o.ApplicationCredentialName = k.ApplicationCredentialID, k.ApplicationCredentialName
		o.ApplicationCredentialSecret = k.ApplicationCredentialSecret
		return o
	}
	o.Password = k.Password
	switch id, name := cmp.Or(k.ProjectID, k.TenantID), cmp.Or(k.ProjectName, k.TenantName); {
	case k.TrustID != "":
		o.Scope.TrustID = k.TrustID
	case id != "":
		o.Scope.ProjectID = id
	case name != "":
		o.Scope.ProjectName = name
		o.Scope.DomainID, o.Scope.DomainName = k.domain(k.ProjectDomainID, k.ProjectDomainName)
	}
	return o
}

// domain returns either an ID or a name: the first that is set of those given, the general ones, and the user's.
func (k Keystone) domain(id, name string) (string, string) {
	for _, d := range [][2]string{{id, name}, {k.DomainID, k.DomainName}, {k.DefaultDomain, ""}, {k.UserDomainID, k.UserDomainName}} {
		if d[0] != "" {
			return d[0], ""
		}
		if d[1] != "" {
			return "", d[1]
		}
	}
	return "default", ""
}

func (k Keystone) passwords() []string { return []string{k.Password, k.ApplicationCredentialSecret} }
