package manifest

import (
	"cmp"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/motley/motley/host/internal/egress"
)

type azureCredential struct {
	TenantID        *value `json:"tenantID"`
	ClientID        *value `json:"clientID"`
	ClientSecret    *value `json:"clientSecret"`
	Certificate     *value `json:"certificate"`
	ManagedIdentity bool   `json:"managedIdentity"`
	Cloud           *value `json:"cloud"`
	Authority       *value `json:"authority"`
	Scope           *value `json:"scope"`
}

type azureCloud struct{ authority, resourceManager string }

// azureClouds is by the names that ARM_CLOUD takes, in lower case.
var azureClouds = map[string]azureCloud{
	"azurepubliccloud":       {"https://login.microsoftonline.com", "https://management.azure.com"},
	"azurecloud":             {"https://login.microsoftonline.com", "https://management.azure.com"},
	"azurechinacloud":        {"https://login.chinacloudapi.cn", "https://management.chinacloudapi.cn"},
	"azureusgovernmentcloud": {"https://login.microsoftonline.us", "https://management.usgovcloudapi.net"},
	"azureusgovernment":      {"https://login.microsoftonline.us", "https://management.usgovcloudapi.net"},
}

var guid = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// ambient reports whether the secret is the environment's or the machine's.
func (c *azureCredential) ambient() bool { return c.ClientSecret == nil && c.Certificate == nil }

func (c *azureCredential) resolve(r *resolver, where string, out *egress.Grant) bool {
	where += ".azure"
	if (c.ClientSecret != nil && c.Certificate != nil) || (c.ManagedIdentity && !c.ambient()) {
		r.problem(where, "it takes at most one of clientSecret, certificate and managedIdentity")
		return false
	}
	if c.ambient() && !r.mayUseHostIdentity(where, "Azure") {
		return false
	}
	name := cmp.Or(r.optionalText(where+".cloud", c.Cloud), r.host.env(r.operator, "ARM_CLOUD"), "AzurePublicCloud")
	cloud, known := azureClouds[strings.ToLower(name)]
	if !known && (c.Authority == nil || c.Scope == nil || out.URL == nil) {
		r.problem(where, "the cloud %.80q is not AzurePublicCloud, AzureChinaCloud or AzureUSGovernmentCloud; for another, set url, authority and scope", name)
		return false
	}
	if out.URL == nil {
		r.addURL(where, cloud.resourceManager, out)
		r.inputs = append(r.inputs, cloud.resourceManager)
	}
	login := &egress.Login{Description: egress.Description{Credential: "an Azure login"}}
	if c.ambient() {
		login.Description.Credential = "the host's Azure identity"
	}
	return r.login(where, out, login, func(x *reading) egress.Method { return c.read(x, cloud) })
}

func (c *azureCredential) read(x *reading, cloud azureCloud) egress.Method {
	x.ambient = c.ambient()
	var app egress.AzureApplication
	switch {
	case c.ClientSecret != nil:
		app.ClientSecret = strings.TrimSpace(x.secret("clientSecret", c.ClientSecret))
	case c.Certificate != nil:
		app.Certificate = []byte(x.secret("certificate", c.Certificate))
	case c.ManagedIdentity || envIsTrue(x, "ARM_USE_MANAGED_IDENTITY_EXTENSION"):
		return egress.AzureManagedIdentity{ID: cmp.Or(x.text("clientID", c.ClientID), c.managedID(x)), Scope: c.scope(x, cloud)}
	default:
		readAzureEnvironment(x, &app)
	}
	app.Scope = c.scope(x, cloud)
	tenant := x.look("tenantID", c.TenantID)
	app.TenantID = strings.ToLower(cmp.Or(strings.TrimSpace(tenant.text), x.env("AZURE_TENANT_ID", "ARM_TENANT_ID")))
	app.ClientID = cmp.Or(x.text("clientID", c.ClientID), x.env("AZURE_CLIENT_ID", "ARM_CLIENT_ID"))
	switch {
	case app.TenantID == "":
		x.fail("the tenant is missing: set tenantID or AZURE_TENANT_ID")
	case app.ClientID == "":
		x.fail("the client is missing: set clientID or AZURE_CLIENT_ID")
	// It is part of a URL, which errors quote, so it must not be just any key of the Secret.
	case tenant.secret != nil && !guid.MatchString(app.TenantID):
		x.fail("a tenantID from a Secret must be a GUID")
	}
	app.Authority = strings.TrimRight(cmp.Or(x.shown("authority", c.Authority), x.env("AZURE_AUTHORITY_HOST"), cloud.authority), "/")
	if !strings.HasPrefix(app.Authority, "https://") {
		x.fail("the authority must start with https://")
	}
	x.logsInAt("authority", app.Authority+"/"+app.TenantID)
	return app
}

func (c *azureCredential) scope(x *reading, cloud azureCloud) string {
	return cmp.Or(x.shown("scope", c.Scope), cloud.resourceManager+"/.default")
}

// managedID follows Cluster Autoscaler's provider where its variable chose managed identity, and otherwise azidentity too.
func (c *azureCredential) managedID(x *reading) string {
	if c.ManagedIdentity {
		return x.env("ARM_USER_ASSIGNED_IDENTITY_ID", "AZURE_CLIENT_ID")
	}
	return x.env("ARM_USER_ASSIGNED_IDENTITY_ID")
}

func readAzureEnvironment(x *reading, app *egress.AzureApplication) {
	secret := x.env("AZURE_CLIENT_SECRET", "ARM_CLIENT_SECRET")
	certificate := x.env("AZURE_CLIENT_CERTIFICATE_PATH", "ARM_CLIENT_CERT_PATH")
	tokenFile := x.env("AZURE_FEDERATED_TOKEN_FILE")
	workload := envIsTrue(x, "ARM_USE_WORKLOAD_IDENTITY_EXTENSION", "ARM_USE_FEDERATED_WORKLOAD_IDENTITY_EXTENSION")
	switch {
	case workload && tokenFile == "":
		x.fail("workload identity is asked for, but AZURE_FEDERATED_TOKEN_FILE is missing: label the pod azure.workload.identity/use=true")
	case workload || (tokenFile != "" && secret == "" && certificate == ""):
		app.TokenFile = tokenFile
	case secret != "":
		app.ClientSecret = secret
	case certificate != "":
		var err error
		if app.Certificate, err = os.ReadFile(certificate); err != nil {
			x.fail("the certificate: %w", err)
		}
		app.CertificatePassword = x.env("AZURE_CLIENT_CERTIFICATE_PASSWORD", "ARM_CLIENT_CERT_PASSWORD")
	default:
		x.unset("an Azure identity, such as AZURE_CLIENT_SECRET, AZURE_FEDERATED_TOKEN_FILE or ARM_USE_MANAGED_IDENTITY_EXTENSION,")
	}
}

func envIsTrue(x *reading, names ...string) bool {
	written := cmp.Or(x.env(names...), "false")
	isTrue, err := strconv.ParseBool(written)
	if err != nil {
		x.fail("%s is true or false, not %.40q", strings.Join(names, " or "), written)
	}
	return isTrue
}

func (c *azureCredential) describe() egress.Description {
	var p phrases
	p.add("tenant", c.TenantID, (*value).show)
	p.add("client", c.ClientID, (*value).show)
	p.add("secret from", c.ClientSecret, (*value).describe)
	p.add("certificate from", c.Certificate, (*value).describe)
	p.add("cloud", c.Cloud, (*value).show)
	p.add("at", c.Authority, (*value).showURL)
	p.add("scope", c.Scope, (*value).show)
	lead := "an Azure login"
	if c.ManagedIdentity {
		lead = "the machine's managed identity"
	} else if c.ambient() {
		lead = "Motley's own Azure identity"
	}
	return egress.Description{Destination: "Azure Resource Manager", Credential: p.after(lead)}
}
