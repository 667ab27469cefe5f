package manifest

import (
	"fmt"
	"reflect"
	"slices"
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
		"{url: 'https://a.example', basic: {username: hunter2, password: {$secret: a/b, $default: hunter2}}}, "+
		"{urls: ['https://u:hunter2@a.example'], headers: {X: hunter2}, clientCertificate: {certificate: hunter2, key: hunter2}}, "+
		"{oauth2: {clientSecret: hunter2, serviceAccountKey: hunter2}, login: {form: {a: hunter2}, json: {a: hunter2}}}, "+
		"{azure: {clientSecret: hunter2, certificate: hunter2}, openstack: {cloudsYAML: hunter2}}]")
	if shown := fmt.Sprint(change); strings.Contains(shown, "hunter2") || !strings.Contains(shown, "a password from the Secret a/b or the manifest") {
		t.Error(shown)
	}
}

// TestEveryKeyOfAGrantShowsInTheDifference sets each key that the structs have, so a new one cannot be forgotten.
func TestEveryKeyOfAGrantShowsInTheDifference(t *testing.T) {
	// variants returns pairs of texts for a type that differ in one key.
	var variants func(of reflect.Type) [][2]string
	wrap := func(pairs [][2]string, format string) (wrapped [][2]string) {
		for _, pair := range pairs {
			wrapped = append(wrapped, [2]string{fmt.Sprintf(format, pair[0]), fmt.Sprintf(format, pair[1])})
		}
		return wrapped
	}
	variants = func(of reflect.Type) (pairs [][2]string) {
		switch {
		case of == reflect.TypeFor[value]():
			return [][2]string{{"{$env: A}", "{$env: B}"}}
		case of == reflect.TypeFor[prefixedValue]():
			return [][2]string{{"{$env: A}", "{$env: B}"}, {"{$env: A}", "{$env: A, $prefix: a}"}}
		case of.Kind() == reflect.Pointer:
			return variants(of.Elem())
		case of.Kind() == reflect.Slice:
			return wrap(variants(of.Elem()), "[%s]")
		case of.Kind() == reflect.Map:
			inner := variants(of.Elem())
			return append(wrap(inner, "{a: %s}"), [2]string{"{a: " + inner[0][0] + "}", "{b: " + inner[0][0] + "}"})
		case of.Kind() == reflect.String:
			return [][2]string{{"a", "b"}}
		case of.Kind() == reflect.Bool:
			return [][2]string{{"false", "true"}}
		case of.NumField() == 1 && of.Field(0).Anonymous:
			return variants(of.Field(0).Type)
		}
		for field := range of.Fields() {
			// The table above has the budget, whose keys depend on each other.
			if key := field.Tag.Get("json"); key != "" && key != "budget" {
				pairs = append(pairs, wrap(variants(field.Type), "{"+key+": %s}")...)
			}
		}
		return pairs
	}
	pairs := wrap(variants(reflect.TypeFor[grant]()), "http: [%s]")
	for _, pair := range pairs {
		change := compare(t, pair[0], pair[1])
		narrows := strings.Contains(pair[0], "[{name:") || strings.Contains(pair[0], "stopOnUnauthorized")
		if len(change.Added) != 1 || slices.Equal(change.Added, change.Removed) || change.Wider == narrows {
			t.Errorf("from %s to %s: %+v", pair[0], pair[1], change)
		}
	}
	if len(pairs) < 50 {
		t.Errorf("only %d keys were tried", len(pairs))
	}
}
