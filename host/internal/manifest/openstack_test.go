package manifest

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/sim/loginsim"
)

const twoServices = "http: [{name: api, openstack: {service: compute}}, {name: image, openstack: {service: image}}]"

func TestOpenStackIsConfiguredAsUsersHaveIt(t *testing.T) {
	const (
		byName    = `{"domain":{"name":"Users"},"name":"motley","password":`
		inFile    = "clouds:\r\n  other: {}\r\n  mine:\r\n    cacert: ~/ca.crt\r\n    identity_api_version: 3\r\n    region_name: two\r\n    interface: internal\r\n    auth:\r\n      auth_url: SIM/identity/v3/\r\n"
		userLines = "      username: motley\r\n      user_domain_name: Users\r\n      project_id: 0123\r\n"
	)
	for name, c := range map[string]struct {
		env, clouds, secure string
		endpoint            string
		sends               []string
	}{
		"Horizon's openrc": {
			env:      "OS_AUTH_URL=SIM/identity,OS_USERNAME=motley,OS_USER_DOMAIN_NAME=Users,OS_PROJECT_ID=7,OS_PROJECT_NAME=p,OS_PROJECT_DOMAIN_ID=default,OS_INTERFACE=public",
			endpoint: "one/public", sends: []string{byName, `"scope":{"project":{"id":"7"}}`},
		},
		"a project in another domain": {
			env:      "OS_AUTH_URL=SIM/identity/v3,OS_USERNAME=motley,OS_USER_DOMAIN_NAME=Users,OS_TENANT_NAME=p,OS_PROJECT_DOMAIN_NAME=Projects,OS_REGION_NAME=two,OS_ENDPOINT_TYPE=internalURL",
			endpoint: "two/internal", sends: []string{byName, `"scope":{"project":{"domain":{"name":"Projects"},"name":"p"}}`},
		},
		"an application credential": {
			clouds:   inFile + "      application_credential_id: a1\r\n      application_credential_secret: PASSWORD\r\n      project_id: 7\r\n",
			endpoint: "two/internal", sends: []string{`{"auth":{"identity":{"application_credential":{"id":"a1"`, `["application_credential"]}}}`},
		},
		"secure.yaml": {
			clouds: inFile + userLines, secure: "clouds: {mine: {auth: {password: 'PASSWORD'}}}",
			endpoint: "two/internal", sends: []string{byName, `{"id":"0123"}`},
		},
		"a file beside another cloud's variables": {
			env: "OS_PROJECT_ID=9,OS_USER_ID=9,OS_REGION_NAME=one", clouds: inFile + userLines,
			endpoint: "one/internal", sends: []string{byName, `{"id":"0123"}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			ca := s.write("ca.crt", s.sim.CA)
			if c.env != "" {
				s.setenv(strings.Split(c.env, ",")...)
				s.env["OS_PASSWORD"] = loginsim.Password + "\n"
			}
			if c.clouds == "" {
				s.env["OS_CACERT"] = ca
			} else {
				s.env["OS_CLOUD"] = "mine"
				s.write(".config/openstack/clouds.yaml", "\ufeff"+s.expand(c.clouds))
				s.write(".config/openstack/secure.yaml", s.expand(c.secure))
			}
			s.load(twoServices, fromOperator)
			for grant, service := range map[string]string{"api": "compute", "image": "image"} {
				if got := s.wantServed("grant://" + grant + "/x"); !strings.HasPrefix(got, "/api/"+c.endpoint+"/"+service+"/x ") {
					t.Errorf("%s got %s", grant, got)
				}
			}
			s.wantCount("logins for two services", s.sim.Counts().Attempts, 1)
			for _, want := range c.sends {
				if !strings.Contains(s.sim.LastLogin(), want) || !s.spec.Configured {
					t.Errorf("it sent %s, want %s in that", s.sim.LastLogin(), want)
				}
			}
		})
	}
}

func TestTheCatalogsEndpointIsHeldToTheSecret(t *testing.T) {
	s := newSite(t)
	s.set("clouds.yaml", s.expand(strings.Replace(cloudsFile, "{auth", "{cacert: /no/such/file, auth", 1)))
	grant := func(keys string) string {
		return "http: [{name: api, caBundle: {$secret: s/ca.crt}, paths: [/servers/**], openstack: {cloudsYAML: {$secret: s/clouds.yaml}, " + keys + "}}]"
	}
	s.load(grant("service: compute"), fromConfigMap)
	// A next-page link works even as the first request after a restart.
	s.wantServed("SIM/api/one/public/compute/servers/detail?marker=1")
	for _, address := range []string{"SIM/api/one/public/compute/flavors", "SIM/api/one/public/image/servers", "SIM/identity/v3/auth/tokens"} {
		s.wantError(address, abi.Misconfigured, "no grant covers")
	}
	s.allowURLs("SIM/identity")
	s.wantError("grant://api/servers", abi.Misconfigured, "the grant api: the catalog's compute endpoint", "may not be sent to SIM/api/one/public/compute")
	s.wantError("SIM/api/one/public/compute/servers", abi.Misconfigured, "may not be sent")
	s.allowURLs("SIM")
	s.load(grant("service: compute, region: three"), fromConfigMap)
	s.wantError("grant://api/servers", abi.Misconfigured, "no public endpoint for compute in three")

	// So is a Secret that the plugin can read.
	readable := s.secret.DeepCopy()
	readable.Name, readable.Annotations[readableAnnotation], readable.Annotations[urlsAnnotation] = "data", "ca.crt", "https://a.example"
	s.host.Secret = func(name string) (*corev1.Secret, error) {
		return map[string]*corev1.Secret{"s": s.secret, "data": readable}[name], nil
	}
	s.load(grant("service: compute")+"\nconfig: {a: {$secret: data/ca.crt}}", fromConfigMap)
	s.wantError("grant://api/servers", abi.Misconfigured, "the Secret data may not be sent")
	readable.Annotations[urlsAnnotation] = s.sim.URL
	s.wantServed("grant://api/servers")
	s.wantCount("served", s.sim.Counts().Served, 2)
}

func TestACloudsRegionsAndAuthTypeCount(t *testing.T) {
	s := newSite(t)
	const grant = "http: [{name: api, caBundle: {$secret: s/ca.crt}, openstack: {cloudsYAML: {$secret: s/clouds.yaml}, service: compute}}]"
	with := func(keys string) {
		s.set("clouds.yaml", s.expand(strings.Replace(cloudsFile, "{auth", "{"+keys+", auth", 1)))
	}
	for keys, region := range map[string]string{
		"regions: [two, one]": "two", "regions: [{name: two, values: {networks: []}}]": "two", "regions: [two], region_name: one": "one", "auth_type: v3Password": "one",
	} {
		with(keys)
		s.load(grant, fromConfigMap)
		if got := s.wantServed("grant://api/"); !strings.HasPrefix(got, "/api/"+region+"/") {
			t.Errorf("%s leads to %s", keys, got)
		}
	}
	with("auth_type: v3oidcpassword")
	s.wantRefused(grant, fromConfigMap, `the auth_type is "v3oidcpassword"`)
}
