package manifest

import (
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/motley/motley/host/internal/egress"
)

const hidden = "never-to-be-seen"

func testHost(env map[string]string) *Host {
	secrets := map[string]map[string]string{
		"open":   {pluginsAnnotation: "other, acme", urlsAnnotation: "https://api.example/v1", readableAnnotation: "userData"},
		"others": {pluginsAnnotation: "acme2", urlsAnnotation: "https://api.example"},
		"closed": nil,
	}
	return &Host{
		Getenv:      func(name string) string { return env[name] },
		Flags:       map[string][]string{NodesFlag: {"1:2:a", "1:2:t:l:b"}},
		AllowedURLs: []*url.URL{{Scheme: "http", Host: "allowed.example"}},
		Cluster:     &rest.Config{},
		Secret: func(name string) (*corev1.Secret, error) {
			annotations, ok := secrets[name]
			if !ok {
				return nil, errors.New("there is no such Secret")
			}
			return &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: annotations},
				Data:       map[string][]byte{"token": []byte(hidden), "userData": []byte("#cloud-config")},
			}, nil
		},
	}
}

func resolve(written string, host *Host, operator bool) (Spec, error) {
	m, err := Parse([]byte(written))
	if err != nil {
		return Spec{}, err
	}
	return m.Resolve(host, "acme", operator)
}

func TestDefaults(t *testing.T) {
	spec, err := resolve("# nothing yet\n", testHost(nil), false)
	limits := Limits{Memory: 128 << 20, Output: 16 << 20, Response: 16 << 20, LogLinesPerMinute: 60, ClaimTimeout: time.Second, CallTimeout: time.Minute, RequestTimeout: 20 * time.Second}
	if err != nil || spec.Order != 100 || spec.GroupPrefix != "acme" || spec.ListEvery != time.Minute || spec.Limits != limits || string(spec.Settings.Config) != "{}" || spec.Grants != nil {
		t.Errorf("got %+v, %v", spec, err)
	}
}

const full = `name: acme
order: 0
groupPrefix: ""
config:
  id: 123456789012345678
  script: |
    one
    two
  nodes: {$flag: nodes, $match: ":t:"}
  nested: [{set: {$env: SET}, unset: {$env: UNSET}}, {$env: UNSET}]
  fallback: {$env: UNSET, $default: {$fileFromEnv: FILE}}
  userData: {$secret: open/userData}
http:
  - {name: api, url: "https://api.example/v1/", methods: [get], bearer: {$secret: open/token}}
  - {name: unset, url: "https://api.example/v1", bearer: {$env: UNSET}}
`

func TestReferencesAreFilledInHoweverTheFileWasSaved(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte("\ufefffrom a file"), 0o600); err != nil {
		t.Fatal(err)
	}
	windows := strings.ReplaceAll(full, "\n", "\r\n")
	powerShell, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	shouted := strings.NewReplacer("name: acme", "Name: ACME", "groupPrefix", "GroupPrefix", "http:", "HTTP:").Replace(full)
	const want = `{"fallback":"from a file","id":123456789012345678,"nested":[{"set":"yes"}],"nodes":["1:2:t:l:b"],"script":"one\ntwo\n","userData":"#cloud-config"}`
	for _, saved := range []string{full, windows, "\ufeff" + full, powerShell, shouted, "---\n" + full + "---\n"} {
		spec, err := resolve(saved, testHost(map[string]string{"SET": "yes", "FILE": file + "\n"}), true)
		if err != nil || string(spec.Settings.Config) != want || spec.Order != 0 || spec.GroupPrefix != "" {
			t.Fatalf("%q gives %s, %v", saved, spec.Settings.Config, err)
		}
		got := [][]string{spec.Settings.Grants, spec.Sensitive, spec.TakenFlags, spec.Grants[0].Methods}
		if !reflect.DeepEqual(got, [][]string{{"api"}, {"from a file", "#cloud-config"}, {"1:2:t:l:b"}, {"GET"}}) {
			t.Errorf("grants, sensitive values, flags and methods: %q", got)
		}
	}
}

func wantRefusals(t *testing.T, operator bool, causes map[string]string) {
	t.Helper()
	for written, cause := range causes {
		spec, err := resolve(written, testHost(map[string]string{"TOKEN": hidden}), operator)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error()+string(spec.Settings.Config), hidden) {
			t.Errorf("%.200s\ngives %v, want an error about %q", written, err, cause)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	wantRefusals(t, true, map[string]string{
		" \r\n": "it is empty",
		"http: [{url: {$secret: open/userData}}]": "cannot come from a Secret",
		"overrides: {a: {maxsze: 1}}":             `unknown key "maxsze"`,
		"overrides: {a: {maxSize: -1}}":           "overrides.a: -1 is not a size",
		`overrides: {a: {}, b: {maxSize: "5"}}`:   "overrides.b: maxSize cannot be a string",
		"overrides: {a: {maxSize: 1.5}}":          "overrides.a: maxSize cannot be the number 1.5",
		"overrides: {a: 5}":                       "overrides.a: it is not a YAML mapping",
		"oder: 1":                                 `unknown key "oder"`,
		"limits: {memory: 1}":                     `unknown key "memory"`,
		"config: {a: {$evn: X}}":                  `config.a: unknown key "$evn"`,
		"name: acme\n\torder: 1":                  "line 2",
		"order: 1\norder: 2":                      "already set",
		"order: first":                            "order cannot be a string",
		"- a":                                     "not a YAML mapping",
		"name: acme\n---\nname: other":            "more than one YAML document",
		"name: other":                             `differs from "acme"`,
		"sha256: abc":                             "64 hex digits",
		"config: [1]":                             "config: it must be a mapping",
		"limits: {memoryMiB: 9999}":               "limits.memoryMiB",
		"listEvery: 60\npriceFactor: -1":          "listEvery: \"60\" is not a duration from 1s to 4m0s, such as 1m0s\npriceFactor",
		"http: [{url: api.example}]":              "http[0].url",
		"http: [{url: 'https://u:" + hidden + "@a.example'}]":                                "user name or password",
		"http: [{url: 'https://a.example', methods: [TRACE]}]":                               "http[0].methods",
		"http: [{name: k, kubernetes: true}]":                                                "takes a name and paths",
		"config: {a: {$file: /no/such/file}}":                                                "config.a: open /no/such/file",
		"config: {a: {$file: /dev/zero}}":                                                    "over the limit",
		"a: " + strings.Repeat("x", Largest):                                                 "over the limit",
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 99) + "*a]": "aliases",
	})
}

// TestAConfigMapIsNoWayIntoTheHost takes the side of someone who can write ConfigMaps and nothing else.
func TestAConfigMapIsNoWayIntoTheHost(t *testing.T) {
	const operatorOnly, api = "only a manifest in the --plugins directory", "url: 'https://api.example/v1'"
	wantRefusals(t, false, map[string]string{
		"config: {a: {$env: TOKEN}}": operatorOnly,
		"config: {a: [{b: {$flag: nodes, $match: x, $default: {$env: TOKEN}}}]}":                       operatorOnly,
		"config: {a: {$file: /etc/hostname}}":                                                          operatorOnly,
		"config: {a: {$fileFromEnv: TOKEN}}":                                                           operatorOnly,
		"config: {a: {$flag: kubeconfig}}":                                                             "$flag is nodes, ",
		"limits: {memoryMiB: 1024}":                                                                    "between 1 and 256",
		"when: {$env: TOKEN}":                                                                          operatorOnly,
		"http: [{url: {$env: TOKEN}}]":                                                                 operatorOnly,
		"http: [{" + api + ", bearer: {$env: TOKEN}}]":                                                 operatorOnly,
		"http: [{" + api + ", caBundle: {$file: /etc/hostname}}]":                                      operatorOnly,
		"http: [{name: a, aws: {service: ec2}}]":                                                       operatorOnly,
		"http: [{name: a, kubernetes: true, paths: ['/**']}]":                                          operatorOnly,
		"http: [{url: 'http://api.example'}]":                                                          "--allow-url",
		"http: [{url: 'https://127.0.0.1:8087'}]":                                                      "--allow-url",
		"http: [{url: 'https://LOCALHOST'}]":                                                           "--allow-url",
		"http: [{url: 'http://allowed.example.evil.example'}]":                                         "--allow-url",
		"http: [{" + api + ", bearer: {$secret: closed/token}}]":                                       "has not opted in",
		"http: [{" + api + ", bearer: {$secret: others/token}}]":                                       "has not opted in",
		"http: [{" + api + ", bearer: {$secret: kube-system/open/token}}]":                             "NAME/KEY",
		"http: [{url: 'https://evil.example', bearer: {$secret: open/token}}]":                         "may not be sent to https://evil.example",
		"http: [{url: 'https://api.example', bearer: {$secret: open/token}}]":                          "may not be sent",
		"http: [{url: 'https://api.example/v1/../x', bearer: {$secret: open/token}}]":                  "dot segment",
		"http: [{url: 'https://evil.example', basic: {username: {$secret: open/token}, password: x}}]": "may not be sent",
		"http: [{" + api + ", caBundle: x, bearer: {$secret: open/token}}]":                            "caBundle of its own",
		"http: [{url: {$secret: open/token}}]":                                                         "the plugin could read it",
		"config: {a: {$secret: open/token}}":                                                           "the plugin could read it",
		"config: {a: {$secret: open/userData}}\nhttp: [{url: 'https://evil.example'}]":                 "may not be sent",
	})
	if spec, err := resolve("http: [{url: 'http://allowed.example/v1'}, {"+api+"}]", testHost(nil), false); err != nil || !spec.Grants[0].Operator || spec.Grants[1].Operator {
		t.Errorf("only the allowed URL should count as the operator's: %+v, %v", spec.Grants, err)
	}
}

func TestOnlyWhatThePluginCanNoticeChangesTheFingerprint(t *testing.T) {
	const written = "config: {a: {$env: A}}\nhttp: [{name: api, url: {$env: URL}, bearer: {$env: TOKEN}}]"
	env := map[string]string{"A": "1", "URL": "https://a.example", "TOKEN": "first"}
	host := testHost(env)
	before, _ := resolve(written, host, true)
	for _, c := range []struct {
		name, value string
		changes     bool
	}{{"TOKEN", "second", false}, {"A", "2", true}, {"URL", "https://b.example", true}, {"TOKEN", "", true}} {
		env[c.name] = c.value
		after, err := resolve(written, host, true)
		if err != nil || (after.Fingerprint != before.Fingerprint) != c.changes {
			t.Errorf("%+v: %v", c, err)
		}
		before = after
	}
	if _, err := before.Grants[0].Credential.(egress.Bearer).Token(); err == nil || err.Error() != "TOKEN is not set" {
		t.Errorf("got %v", err)
	}
}

// FuzzResolve checks that no ConfigMap's manifest panics, or gets at a secret value.
func FuzzResolve(f *testing.F) {
	f.Add(full)
	f.Add("when: {$flag: nodes}\nlimits: {claimTimeout: 1s}\nhttp: [{name: a, aws: {service: s, region: r}, basic: {username: 1, password: null}, budget: {perHour: 1}}]")
	f.Fuzz(func(t *testing.T, written string) {
		host := testHost(nil)
		host.Getenv = func(name string) string {
			t.Errorf("it read the variable %s", name)
			return ""
		}
		spec, err := resolve(written, host, false)
		if err != nil || spec.Off {
			return
		}
		if config := spec.Settings.Config; !json.Valid(config) || config[0] != '{' || (strings.Contains(string(config), hidden) && !strings.Contains(written, hidden)) {
			t.Errorf("the config is %s", config)
		}
	})
}
