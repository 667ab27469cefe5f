package manifest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// secretName picks the credentials out of headers and login fields, which also carry versions and user names.
var secretName = regexp.MustCompile(`(?i)authorization|cookie|key|pass|pwd|secret|token`)

// LiteralCredentials names the places where a token, password or key stands in the manifest itself, also as a default.
func (m *Manifest) LiteralCredentials() (places []string) {
	for i, g := range m.HTTP {
		for key, v := range g.secretValues() {
			if v.hasLiteral() {
				places = append(places, fmt.Sprintf("http[%d].%s", i, key))
			}
		}
	}
	if pull := m.ImagePull; pull != nil && (pull.Password.hasLiteral() || pull.DockerConfig.hasLiteral()) {
		places = append(places, "imagePull")
	}
	slices.Sort(places)
	return places
}

func (v *value) hasLiteral() bool {
	return v != nil && (strings.TrimSpace(v.literal) != "" || v.Default.hasLiteral())
}

// secretValues returns the values that are secret, by their key. Those that are left out may be nil.
func (g grant) secretValues() map[string]*value {
	values := map[string]*value{}
	addNamed := func(key, name string, v value) {
		if secretName.MatchString(name) {
			values[key+"."+name] = &v
		}
	}
	if g.Bearer != nil {
		values["bearer"] = &g.Bearer.value
	}
	if g.Basic != nil {
		values["basic.password"] = &g.Basic.Password
	}
	for name, header := range g.Headers {
		addNamed("headers", name, header.value)
	}
	if c := g.OAuth2; c != nil {
		values["oauth2.clientSecret"], values["oauth2.serviceAccountKey"] = c.ClientSecret, c.ServiceAccountKey
	}
	if c := g.Login; c != nil {
		if c.Basic != nil {
			values["login.basic.password"] = &c.Basic.Password
		}
		for name, field := range c.Form {
			addNamed("login.form", name, field)
		}
		for name, field := range c.JSON {
			addNamed("login.json", name, field)
		}
	}
	if c := g.Azure; c != nil {
		values["azure.clientSecret"], values["azure.certificate"] = c.ClientSecret, c.Certificate
	}
	if g.OpenStack != nil {
		values["openstack.cloudsYAML"] = g.OpenStack.CloudsYAML
	}
	if g.ClientCertificate != nil {
		values["clientCertificate.key"] = g.ClientCertificate.Key
	}
	return values
}
