package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func compare(t *testing.T, before, after string) AccessChange {
	t.Helper()
	var parsed [2]*Manifest
	for i, written := range []string{before, after} {
		var err error
		if parsed[i], err = Parse([]byte(written)); err != nil {
			t.Fatal(err)
		}
	}
	return CompareAccess(parsed[0], parsed[1])
}

func TestWhichChangesWidenAccess(t *testing.T) {
	const base = "http: [{name: api, url: 'https://a.example/v1', methods: [GET, POST], bearer: {$secret: a/token}, budget: {perHour: 100}}]"
	with := func(old, now string) string { return strings.Replace(base, old, now, 1) }
	paths := func(list string) string { return with("methods", "paths: ["+list+"], methods") }
	const same, narrower, wider = "the same", "narrower", "wider"
	for _, c := range []struct{ before, after, want string }{
		{base, "order: 1\r\n" + with("GET, POST", "post, get"), same},
		{base, with("GET, POST", "GET"), narrower},
		{base, with("/v1", "/v1/servers"), narrower},
		{base, with("100", "50"), narrower},
		{base, with("api", "cloud"), narrower},
		{base, paths("/a"), narrower},
		{base, base + "\ndisabled: true", narrower},
		{base + "\ndisabled: true", base, wider},
		{"{}", base, wider},
		{base, with("POST", "DELETE"), wider},
		{base, with("/v1", "/v10"), wider},
		{base, with("a.example", "b.example"), wider},
		{base, with("a/token", "a/admin"), wider},
		{base, with("100", "0"), wider},
		{base, with("100", "100, burst: 99"), wider},
		{base, with("methods", "caBundle: x, methods"), wider},
		{with("methods", "stopOnUnauthorized: true, methods"), base, wider},
		{paths("/a"), base, wider},
		{paths("/a"), paths("/a, /b"), wider},
		{paths("/a"), strings.Replace(paths("/a"), "/v1", "/v1/other", 1), wider},
		{base, base + "\nconfig: {a: [{$flag: nodes, $default: {$SECRET: a/token}}]}", wider},
	} {
		change, got := compare(t, c.before, c.after), same
		if change.Wider {
			got = wider
		} else if len(change.Added)+len(change.Removed) > 0 {
			got = narrower
		}
		if got != c.want {
			t.Errorf("from\n%s\nto\n%s\nis %s, want %s: %+v", c.before, c.after, got, c.want, change)
		}
	}
}

func TestAChangeOfAccessShowsNoCredential(t *testing.T) {
	change := compare(t, "{}", "http: [{url: 'https://u:hunter2@a.example', bearer: hunter2}, "+
		"{url: 'https://a.example', basic: {username: hunter2, password: {$secret: a/b, $default: hunter2}}}]")
	if shown := fmt.Sprint(change); strings.Contains(shown, "hunter2") || !strings.Contains(shown, "a password from the Secret a/b or the manifest") {
		t.Error(shown)
	}
}
