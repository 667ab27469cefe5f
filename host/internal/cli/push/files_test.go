package push

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestACredentialInTheManifestIsWarnedOf(t *testing.T) {
	for credential, place := range map[string]string{
		"bearer: SEKRIT": "http[1].bearer",
		"bearer: {$secret: a/b, $default: SEKRIT}":            "http[1].bearer",
		"basic: {username: {$secret: a/b}, password: SEKRIT}": "http[1].basic.password",
		"basic: {username: me, password: {$secret: a/b}}":     "",
		"headers: {X-Api-Key: SEKRIT}":                        "http[1].headers.X-Api-Key",
		"oauth2: {clientID: me, clientSecret: SEKRIT}":        "http[1].oauth2.clientSecret",
		"login: {form: {user: me, password: SEKRIT}}":         "at http[1].login.form.password.",
		"azure: {clientSecret: SEKRIT}":                       "http[1].azure.clientSecret",
		"openstack: {cloudsYAML: SEKRIT}":                     "http[1].openstack.cloudsYAML",
		"clientCertificate: {certificate: a, key: SEKRIT}":    "at http[1].clientCertificate.key.",
		"headers: {X-Version: '2', X-Token: {$secret: a/b}}":  "",
		"bearer: {$secret: a/b}":                              "",
		"bearer: {$env: TOKEN}":                               "",
	} {
		path := filepath.Join(t.TempDir(), "acme.yaml")
		written := "disabled: true\r\nhttp: [{url: 'https://a.example'}, {url: 'https://b.example', " + credential + "}]"
		if err := os.WriteFile(path, []byte(written), 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := Read(path, "", "")
		if err != nil {
			t.Fatal(err)
		}
		if warning := p.Warning(); (warning == "") != (place == "") || !strings.Contains(warning, place) || strings.Contains(warning, "SEKRIT") {
			t.Errorf("%s: the warning is %q, want one about %q", credential, warning, place)
		}
	}
}

func TestAPasswordInAnImageReachesNoConfigMap(t *testing.T) {
	path := filepath.Join(t.TempDir(), "acme.yaml")
	if err := os.WriteFile(path, []byte("image: robot:hunter2@registry.example/acme:1"), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := Read(path, "", "")
	if err != nil {
		t.Fatal(err)
	}
	if err := p.CheckDeliverable(); err == nil || !strings.Contains(err.Error(), "user name or password") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
