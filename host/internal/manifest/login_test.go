package manifest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/egress"
	"github.com/motley/motley/sdk/abi"
	"github.com/motley/motley/test/sim/loginsim"
)

const (
	oauth2Login = "oauth2: {tokenURL: 'SIM/oauth2/token', clientID: motley, clientSecret: {$secret: s/password}, scopes: [a, b]}"
	cloudsFile  = "clouds: {mine: {auth: {auth_url: 'SIM/identity', username: motley, password: 'PASSWORD', project_name: p}}}"
)

// logins has each kind of login, and how to store a password for it.
var logins = map[string]struct {
	keys  string
	store func(s *site, password string)
}{
	"client credentials": {oauth2Login, storePassword},
	"service account key": {"oauth2: {serviceAccountKey: {$secret: s/key.json}}", func(s *site, password string) {
		file := "\ufeff" + s.sim.KeyFile()
		if password != loginsim.Password {
			file = strings.Replace(file, loginsim.User, "another", 1)
		}
		s.set("key.json", file)
	}},
	"azure": {"azure: {authority: SIM, tenantID: TENANT, clientID: motley, clientSecret: {$secret: s/password}}", storePassword},
	"openstack": {"openstack: {cloudsYAML: {$secret: s/clouds.yaml}}", func(s *site, password string) {
		s.set("clouds.yaml", s.expand(strings.Replace(cloudsFile, "PASSWORD", password, 1)))
	}},
	"basic for a session": {
		"login: {url: 'SIM/session', basic: {username: motley, password: {$secret: s/password}}, headers: {vmware-api-session-id: {}}, lifetime: 1h}", storePassword,
	},
	"JSON for a header": {
		"login: {url: 'SIM/session', json: {UserName: motley, Password: {$secret: s/password}}, headers: {X-Auth-Token: {header: x-auth-token}}, lifetime: 1h}", storePassword,
	},
	"a form for a ticket": {
		"login: {url: 'SIM/access/ticket', form: {username: motley, password: {$secret: s/password}}, lifetime: 1h, " +
			"headers: {Cookie: {field: data.ticket, prefix: PVEAuthCookie=}, CSRFPreventionToken: {field: data.CSRFPreventionToken}}}", storePassword,
	},
}

func storePassword(s *site, password string) { s.set("password", password+"\r\n") }

// forEachLogin runs test with each kind in a ConfigMap's manifest, with the right password stored.
func forEachLogin(t *testing.T, test func(s *site, keys string, store func(password string))) {
	for name, login := range logins {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			login.store(s, loginsim.Password)
			s.load(api(login.keys), fromConfigMap)
			test(s, login.keys, func(password string) { login.store(s, password) })
		})
	}
}

func TestATokenIsSharedRenewedAndMasked(t *testing.T) {
	forEachLogin(t, func(s *site, keys string, _ func(string)) {
		s.wantCount("requests for loading", s.sim.Counts().Requests, 0)
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { _, _ = s.do("POST", "grant://api/servers") })
		}
		all.Wait()
		s.wantCount("served", s.sim.Counts().Served, 8)
		s.load(api(keys), fromConfigMap)
		s.clock.Step(50 * time.Minute)
		if got := s.wantServed("grant://api/"); !strings.Contains(got, "[masked]") || !slices.Equal(s.spec.Settings.Grants, []string{"api"}) {
			s.Errorf("the plugin got %s under the grants %v", got, s.spec.Settings.Grants)
		}
		s.wantCount("tokens after a reload and 50 minutes", s.sim.Counts().Tokens, 1)

		s.clock.Step(6 * time.Minute)
		s.await(func(c loginsim.Counts) bool { return c.Tokens == 2 })
		s.clock.Step(10 * time.Minute)
		s.wantServed("grant://api/")
		s.clock.Step(5 * time.Hour)
		s.wantServed("grant://api/")
		s.wantCount("tokens", s.sim.Counts().Tokens, 3)
		s.wantCount("requests with an expired token", s.sim.Counts().Refused, 0)
	})
}

func TestARequestIsRepeatedOnceAfterA401(t *testing.T) {
	forEachLogin(t, func(s *site, _ string, _ func(string)) {
		for range 3 {
			s.wantServed("grant://api/")
			s.sim.Revoke()
		}
		s.wantServed("grant://api/")
		s.wantCount("tokens", s.sim.Counts().Tokens, 4)
		for range 5 {
			if res, err := s.do("POST", "grant://api/forbidden"); err != nil || res.Status != http.StatusUnauthorized {
				s.Errorf("got %d, %v", res.Status, err)
			}
		}
		s.wantCount("tokens after 401s that no token cures", s.sim.Counts().Tokens, 5)
		s.wantCount("refused", s.sim.Counts().Refused, 3+2+4)
		s.sim.Revoke()
		s.clock.Step(time.Minute)
		s.wantServed("grant://api/")
	})
}

func TestAWrongPasswordWaitsAndAChangedOneDoesNot(t *testing.T) {
	forEachLogin(t, func(s *site, keys string, store func(string)) {
		store("hunter2&hunter2/hunter2")
		s.wantError("grant://api/", abi.Unauthorized, "the grant api", "HTTP 401: invalid_client")
		each := s.sim.Counts().Attempts
		for range 360 {
			s.clock.Step(10 * time.Second)
			s.wantError("grant://api/", abi.Unauthorized, "HTTP 401")
		}
		s.load(api(keys), fromConfigMap)
		s.wantError("grant://api/", abi.Unauthorized, "HTTP 401")
		s.wantCount("logins in an hour and a reload", s.sim.Counts().Attempts/each, 8)
		store(loginsim.Password)
		s.wantServed("grant://api/")
	})
}

func TestStopOnUnauthorizedTriesAPasswordOnce(t *testing.T) {
	s := newSite(t)
	s.load(api(logins["basic for a session"].keys+", stopOnUnauthorized: true"), fromConfigMap)
	s.wantServed("grant://api/")
	s.sim.Revoke()
	s.wantServed("grant://api/")
	s.set("password", "hunter2")
	for range 3 {
		s.wantError("grant://api/", abi.Unauthorized, "HTTP 401")
		s.clock.Step(48 * time.Hour)
	}
	s.wantCount("attempts", s.sim.Counts().Attempts, 3)
}

func TestARedirectCountsAsARefusal(t *testing.T) {
	s := newSite(t)
	s.sim.FailLogins(http.StatusFound)
	s.load(api(logins["a form for a ticket"].keys), fromConfigMap)
	for range 360 {
		s.clock.Step(10 * time.Second)
		s.wantError("grant://api/", abi.Misconfigured, "HTTP 302")
	}
	s.wantCount("logins in an hour", s.sim.Counts().Attempts, 8)
}

func TestAnOutageOfTheLoginCostsNothingWhileTheTokenLasts(t *testing.T) {
	forEachLogin(t, func(s *site, _ string, _ func(string)) {
		s.wantServed("grant://api/")
		s.sim.FailLogins(http.StatusServiceUnavailable)
		s.clock.Step(57 * time.Minute)
		s.await(func(c loginsim.Counts) bool { return c.Attempts == 2 })
		s.wantServed("grant://api/")
		s.clock.Step(3 * time.Minute)
		for range 5 {
			s.wantError("grant://api/", abi.Transient, "the grant api", "HTTP 503")
		}
		if attempts := s.sim.Counts().Attempts; attempts > 3 {
			s.Errorf("%d attempts", attempts)
		}
		s.sim.FailLogins(0)
		s.clock.Step(2 * time.Second)
		s.wantServed("grant://api/")
	})
}

func TestTheSecretMustAllowBothTheLoginAndTheAPI(t *testing.T) {
	forEachLogin(t, func(s *site, keys string, _ func(string)) {
		s.wantServed("grant://api/")
		before := s.sim.Counts().Requests
		for _, allowed := range []string{"SIM/api", "SIM/oauth2 SIM/google SIM/TENANT SIM/identity SIM/session SIM/access/ticket"} {
			s.allowURLs(allowed)
			s.wantError("grant://api/", abi.Unauthorized, "the Secret s", "motley/urls")
			s.wantRefused(api(keys), fromConfigMap, "motley/urls")
			s.wantRefused(api(keys), fromOperator, "motley/urls")
		}
		s.wantCount("requests since", s.sim.Counts().Requests-before, 0)
		s.allowURLs("SIM/api SIM/oauth2 SIM/google SIM/TENANT SIM/identity/v3 SIM/session SIM/access/ticket")
		s.sim.Revoke()
		s.wantServed("grant://api/")
	})
}

func TestALoginMeetsTheGuardsOfAnyRequest(t *testing.T) {
	s := newSite(t)
	s.allowURLs("SIM, http://idp.example, https://localhost, https://idp.example")
	at := func(address string) string { return api(strings.Replace(oauth2Login, "SIM/oauth2/token", address, 1)) }
	s.wantRefused(at("http://idp.example/token"), fromConfigMap, "--allow-url")
	s.wantRefused(at("https://localhost/token"), fromConfigMap, "--allow-url")
	s.allowURLs("SIM, https://idp.example")
	s.wantRefused(api(logins["JSON for a header"].keys), fromConfigMap, "only at a URL that it names in full: add SIM/session")

	for address, cause := range map[string]string{"169.254.169.254": "never reachable", "127.0.0.1": "loopback"} {
		s.gateway.Forget("acme")
		s.gateway.Network = egress.Network{
			Resolve: func(context.Context, string, string) ([]netip.Addr, error) {
				return []netip.Addr{netip.MustParseAddr(address)}, nil
			},
			Dial: func(context.Context, string, string) (net.Conn, error) {
				t.Error("it dialled")
				return nil, errors.New("the fake dialer connects to nothing")
			},
		}
		s.load(at("https://idp.example/token"), fromConfigMap)
		s.wantError("grant://api/", abi.Misconfigured, "the grant api: the login at idp.example failed", cause)
	}
}

func TestALoginsBadReplyIsNamedAndNotQuoted(t *testing.T) {
	s := newSite(t)
	stuck := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/moved":
			http.Redirect(w, req, s.sim.URL+"/oauth2/token", http.StatusTemporaryRedirect)
		case "/huge":
			_, _ = w.Write(make([]byte, 5<<20))
		case "/stuck":
			<-stuck
		default:
			fmt.Fprintf(w, `{"other": "%s1"`, loginsim.TokenPrefix)
		}
	}))
	defer server.Close()
	defer close(stuck)
	s.allowURLs("SIM " + server.URL)
	loadAt := func(path string) {
		s.load(api(strings.Replace(oauth2Login, "SIM/oauth2/token", server.URL+path, 1)), fromOperator)
	}
	loadAt("/moved")
	s.wantError("grant://api/", abi.Misconfigured, "follows no redirect")
	loadAt("/huge")
	s.wantError("grant://api/", abi.Misconfigured, "over the limit of 4 MiB")
	loadAt("/garbled")
	s.wantError("grant://api/", abi.Unauthorized, "HTTP 200, but the reply has no usable token")
	s.wantCount("requests at the redirect's target", s.sim.Counts().Requests, 0)

	loadAt("/stuck")
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := s.client.Do(ctx, abi.HTTPRequest{URL: "grant://api/"}, nil); abi.ErrorFrom(err).Kind != abi.Transient || !strings.Contains(err.Error(), "the grant api: the login") {
		t.Errorf("got %#v", err)
	}
	s.load(api(strings.Replace(logins["a form for a ticket"].keys, "data.ticket", "data.token", 1)), fromOperator)
	s.wantError("grant://api/", abi.Unauthorized, "no usable token for the header Cookie")
	s.load("http: [{name: api, url: 'SIM/api', "+oauth2Login+"}]", fromOperator)
	s.wantError("grant://api/", abi.Misconfigured, "the login at", "certificate")
}

func TestNonsenseFromALoginIsNoToken(t *testing.T) {
	forEachLogin(t, func(s *site, _ string, _ func(string)) {
		for _, body := range []string{"null", "[]", "{}", `""`, "<html>", `{"token": null}`, `{"token": []}`, `{"token": {"catalog": [null]}}`, `{"access_token": "a\nb", "expires_in": 9}`, `{"data": 1}`} {
			s.sim.Garble(body)
			s.clock.Step(time.Hour)
			s.wantError("grant://api/", abi.Unauthorized, "the reply has no usable token")
		}
	})
}

func TestACredentialThatIsNotSetCostsNothing(t *testing.T) {
	for _, keys := range []string{
		"azure: {}",
		"openstack: {service: compute}",
		"urls: [{$env: URLS}], headers: {Authorization: {$env: TOKEN, $prefix: PVEAPIToken=}}, caBundle: {$fileFromEnv: CA}",
		"url: {$env: URL}, oauth2: {tokenURL: {$env: TOKEN_URL}, clientID: {$env: ID}, clientSecret: {$env: SECRET}}",
		"url: 'SIM/api', oauth2: {serviceAccountKey: {$fileFromEnv: GOOGLE_APPLICATION_CREDENTIALS}}",
		"url: {$env: URL}, login: {url: {$env: URL}, form: {password: {$env: PW}}, headers: {X: {}}}",
		"url: 'SIM/api', clientCertificate: {certificate: {$env: CERT}, key: {$env: KEY}}",
	} {
		s := newSite(t)
		// Neither these variables nor a file that nothing names are a credential.
		s.setenv("AZURE_TENANT_ID=t", "ARM_USE_MANAGED_IDENTITY_EXTENSION=false", "OS_REGION_NAME=one")
		s.write(".config/openstack/clouds.yaml", s.expand(cloudsFile))
		s.gateway.Network = egress.Network{}
		s.load("http: [{name: api, "+keys+"}]", fromOperator)
		s.wantError("grant://api/", abi.Unauthorized, " set")
		s.wantError("https://elsewhere.example/", abi.Misconfigured, "no grant covers")
		if s.spec.Settings.Grants != nil || s.spec.Configured {
			t.Errorf("%s gives %+v", keys, s.spec)
		}
	}
}

func TestMistakesInCredentialsAreNamed(t *testing.T) {
	s := newSite(t)
	s.set("list", "- hunter2")
	for keys, cause := range map[string]string{
		"bearer: x, azure: {}":      "takes one of",
		"headers: {}":               "from 1 to 8 headers",
		"headers: {'X Y': a}":       "not the name of a header",
		"headers: {host: a}":        "the host's to set",
		"headers: {x-a: a, X-A: b}": "twice",
		`headers: {X: {$secret: s/password, $prefix: "a\nb"}}`:                    "line break",
		"headers: {X: {$secret: s/password, prefix: a}}":                          `unknown key "prefix"`,
		"bearer: {$secret: s/password, $prefix: a}":                               `unknown key "$prefix"`,
		"clientCertificate: {key: a}":                                             "a certificate and a key",
		"oauth2: {clientID: a}":                                                   "tokenURL, clientID and clientSecret",
		"oauth2: {serviceAccountKey: {$secret: s/password}}":                      "not a JSON key file",
		"oauth2: {tokenURL: {$secret: s/password}, clientID: a, clientSecret: b}": "cannot come from a Secret",
		"login: {url: SIM, headers: {X: {}}}":                                     "the password in basic",
		"login: {url: SIM, form: {a: b}}":                                         "login.headers",
		"login: {url: SIM, form: {a: b}, headers: {X: {}}, lifetime: 5}":          "login.lifetime",
		"azure: {}":                             "only a manifest in the --plugins directory",
		"azure: {managedIdentity: true}":        "only a manifest in the --plugins directory",
		"azure: {clientSecret: a, clientID: b}": "the tenant is missing",
		"azure: {clientSecret: a, cloud: Mars}": "set url, authority and scope",
		"azure: {clientSecret: a, clientID: b, tenantID: {$secret: s/password}}":            "must be a GUID",
		"azure: {clientSecret: a, clientID: b, tenantID: c, authority: 'http://a.example'}": "must start with https://",
		"openstack: {service: compute}":                                                     "only a manifest in the --plugins directory",
		"openstack: {cloudsYAML: {$secret: s/list}}":                                        "not a valid clouds.yaml: see line 1",
		"openstack: {cloudsYAML: 'clouds: {a: {}, b: {}}'}":                                 `set cloud to one of ["a" "b"]`,
		"openstack: {cloudsYAML: 'clouds: {a: {}}', cloud: b}":                              `no cloud "b"`,
		"openstack: {cloudsYAML: 'clouds: {a: {auth: {token: t}}}'}":                        "neither a password nor",
		"openstack: {cloudsYAML: 'clouds: {a: {auth: {password: p}}}'}":                     "auth_url is missing",
		"urls: [SIM]": "url or urls",
	} {
		// A ConfigMap's manifest must not get these.
		s.setenv("AZURE_TENANT_ID=TENANT", "AZURE_CLIENT_SECRET=PASSWORD", "OS_AUTH_URL=SIM", "OS_PASSWORD=PASSWORD")
		s.wantRefused(api(keys), fromConfigMap, cause)
	}
	s.wantRefused("http: [{urls: [SIM, 'https://b.example']}]", fromConfigMap, "all of them or none")
	s.wantRefused("http: [{url: {$env: URL}, bearer: set}]", fromOperator, "url: it is not set")
}

// TestAManifestCanBeCheckedWithoutItsSecret covers `plugin check`, where a stand-in is no key file and no certificate.
func TestAManifestCanBeCheckedWithoutItsSecret(t *testing.T) {
	forEachLogin(t, func(s *site, keys string, _ func(string)) {
		s.host.StandIn = func(string) string { return "a stand-in" }
		s.load(api(keys), fromConfigMap)
		s.wantCount("grants that are set", len(s.spec.Settings.Grants), 1)
		s.wantRefused("http: [{url: 'SIM/api', caBundle: own, "+keys+"}]", fromConfigMap, "caBundle of its own")
	})
}
