package manifest

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/egress"
)

type openstackCredential struct {
	Service    string `json:"service"`
	CloudsYAML *value `json:"cloudsYAML"`
	Cloud      *value `json:"cloud"`
	Region     *value `json:"region"`
	Interface  *value `json:"interface"`
}

func (c *openstackCredential) resolve(r *resolver, where string, out *egress.Grant) bool {
	if out.URL == nil && (out.Name == "" || !hostLabel.MatchString(c.Service)) {
		r.problem(where, "an openstack grant without a url needs a name, and a service such as compute")
		return false
	}
	where += ".openstack"
	if c.CloudsYAML == nil && !r.mayUseHostIdentity(where, "OpenStack") {
		return false
	}
	login := &egress.Login{Description: egress.Description{Destination: "OpenStack " + c.Service, Credential: "an OpenStack login"}}
	// What is read first also gives the grant's fixed parts. A change to one of those is a new revision.
	var first *openstackCloud
	set := r.login(where, out, login, func(x *reading) egress.Method {
		cloud := c.read(x)
		if first == nil {
			first = &cloud
		}
		return cloud.Auth
	})
	if !set {
		return false
	}
	login.Service = c.service(r, where, first)
	if r.operator {
		first.applyTLS(r, where, out)
	} else if authURL, err := egress.ParsePrefix(first.Auth.AuthURL); err == nil && out.URL == nil {
		out.Operator, _ = r.host.allow(authURL, false) // The login has checked it, and checks each endpoint.
	}
	return true
}

func (c *openstackCredential) read(x *reading) openstackCloud {
	x.ambient = c.CloudsYAML == nil
	var cloud openstackCloud
	name := x.shown("cloud", c.Cloud)
	if x.ambient {
		cloud = readAmbientCloud(x, cmp.Or(name, x.env("OS_CLOUD")))
	} else if text := x.secret("cloudsYAML", c.CloudsYAML); !x.standIn {
		cloud, _ = parseClouds(x, "cloudsYAML", text).pick(x, "cloudsYAML", name)
	}
	if x.standIn || x.err != nil {
		return cloud
	}
	// A federated login has a password too, which is not Keystone's to see.
	if !slices.Contains([]string{"", "password", "applicationcredential"}, strings.TrimPrefix(strings.ToLower(cloud.AuthType), "v3")) {
		x.fail("the auth_type is %.40q, and Motley knows only password and v3applicationcredential", cloud.AuthType)
	}
	if cloud.Auth.Password == "" && cloud.Auth.ApplicationCredentialSecret == "" {
		x.fail("it has neither a password nor an application credential's secret; Motley knows no other way to log in")
	}
	// Keystone's own client accepts a URL with or without the version.
	base := strings.TrimSuffix(strings.TrimRight(x.logsInAt("auth_url", cloud.Auth.AuthURL), "/"), "/v3")
	if x.err == nil {
		x.logsInAt("auth_url", base+"/v3")
	}
	return cloud
}

func (c *openstackCredential) service(r *resolver, where string, cloud *openstackCloud) *egress.Service {
	s := &egress.Service{Type: c.Service, Region: cmp.Or(r.optionalText(where+".region", c.Region), cloud.region())}
	written := cmp.Or(r.optionalText(where+".interface", c.Interface), cloud.Interface, cloud.EndpointType, "public")
	s.Interface = strings.TrimSuffix(strings.ToLower(written), "url")
	if !slices.Contains([]string{"public", "internal", "admin"}, s.Interface) {
		r.problem(where, "the interface is public, internal or admin, not %.40q", written)
	}
	r.inputs = append(r.inputs, s.Region, s.Interface)
	// What the plugin can read of a Secret, it can send to the endpoint.
	host, readable := r.host, slices.Compact(slices.Clone(r.readable))
	s.Allow = func(endpoint *url.URL) error {
		for _, secret := range readable {
			current, err := host.Secret(secret.Name)
			if err != nil {
				return err
			}
			if err := checkDestination(current, endpoint); err != nil {
				return err
			}
		}
		return nil
	}
	return s
}

// applyTLS takes from the cloud's files what the grant does not say itself.
func (c *openstackCloud) applyTLS(r *resolver, where string, out *egress.Grant) {
	file := func(path string) *value {
		if below, atHome := strings.CutPrefix(path, "~/"); atHome {
			path = filepath.Join(r.host.Getenv("HOME"), below)
		}
		return &value{reference: reference{File: path}}
	}
	if c.CACert != "" && out.CABundle == "" {
		out.CABundle = r.lookUp(where+": cacert", file(c.CACert)).text
		r.inputs = append(r.inputs, out.CABundle)
	}
	if c.Cert != "" {
		certificate, _ := r.secret(where+": cert", file(c.Cert), out)
		key, _ := r.secret(where+": key", file(cmp.Or(c.Key, c.Cert)), out)
		out.Certificate = &egress.ClientCertificate{Certificate: certificate, Key: key}
		r.inputs = append(r.inputs, c.Cert, c.Key)
	}
}

func (c *openstackCredential) describe() egress.Description {
	p := phrases{"service " + c.Service}
	p.add("clouds.yaml from", c.CloudsYAML, (*value).describe)
	p.add("cloud", c.Cloud, (*value).show)
	p.add("region", c.Region, (*value).show)
	p.add("interface", c.Interface, (*value).show)
	lead := "an OpenStack login"
	if c.CloudsYAML == nil {
		lead = "Motley's own OpenStack identity"
	}
	return egress.Description{Destination: "the catalog's endpoint", Credential: p.after(lead)}
}
