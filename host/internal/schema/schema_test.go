package schema

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/motley/motley/sdk"
)

type group struct {
	Name    string `required:"true" doc:"Unique in the plugin."`
	MaxSize int    `minimum:"0"`
	Labels  map[string]string
}

type config struct {
	Region string `enum:"north,south" doc:"Where machines run."`
	Token  string `pattern:"^tok-"`
	Groups []group
}

func compile(t *testing.T, written string) *Schema {
	t.Helper()
	s, err := Compile([]byte(written))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestProblemsNameTheKeyAndNoValue(t *testing.T) {
	derived := string(sdk.SchemaOf(config{}))
	const byHand = `{"$schema": "http://json-schema.org/draft-07/schema#", "additionalProperties": false,
		"properties": {"pool": {"anyOf": [{"type": "string"}, {"$ref": "#/definitions/pool"}]}},
		"definitions": {"pool": {"type": "object", "additionalProperties": false, "properties": {"size": {"type": "integer"}}}}}`
	const composed = `{"allOf": [{"$ref": "#/$defs/base"}], "unevaluatedProperties": false,
		"$defs": {"base": {"properties": {"region": {}, "zones": {"uniqueItems": true}}}}}`
	for _, c := range []struct {
		schema, config string
		want           Problems
	}{
		{derived, `{"region": "north", "groups": [{"name": "a", "labels": {"Any key!": "?"}}]}`, nil},
		{derived, `{"REGION": "north", "token": null, "Groups": [{"Name": "a", "maxsize": 9007199254740993, "labels": null}]}`, nil},
		{derived, `{"groups": [{"name": "a"}, {"name": null, "maxSise": 1}]}`, Problems{
			"config.groups[1].maxSise: unknown key, and the nearest valid key is maxSize", "config.groups[1].name: it is required, and is not set",
		}},
		{derived, `{"password": "hunter2"}`, Problems{"config.password: unknown key, and the nearest valid key is region (of groups, region, token)"}},
		{derived, `{"Region": "hunter2", "token": "hunter2", "groups": [{"name": "a", "maxSize": "hunter2"}, {"name": "b", "maxSize": -7}]}`, Problems{
			"config.groups[0].maxSize: expected a whole number, not text", "config.groups[1].maxSize: expected at least 0",
			`config.region: expected one of "north", "south"`, "config.token: expected text that matches ^tok-",
		}},
		{composed, `{"region": "a", "regoin": "a", "zones": [1, 1]}`, Problems{
			"config.regoin: unknown key, and the nearest valid key is region", "config.zones: expected no item twice, and [1] is the same as [0]",
		}},
		{`{"anyOf": [{}, {"properties": {"a": false}}], "unevaluatedProperties": false}`, `{"a": 1}`, Problems{"config.a: it is not allowed here"}},
		{byHand, `{"pool": 3}`, Problems{"config.pool: expected text or a mapping, not a number"}},
		{byHand, `{"pool": {"sise": 3}}`, Problems{"config.pool.sise: unknown key, and the nearest valid key is size"}},
		{byHand, `{"Pool": "a"}`, Problems{"config.Pool: unknown key, and the nearest valid key is pool"}},
	} {
		var got Problems
		if err := compile(t, c.schema).Validate([]byte(c.config)); err != nil && !errors.As(err, &got) {
			t.Fatal(err)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", c.config, diff)
		}
	}
}

func TestBrokenSchemasAreRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reference was followed") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for written, want := range map[string]string{
		`{"$ref": "` + server.URL + `"}`:                         "can only point into the schema itself",
		`{"$ref": "file://` + file + `"}`:                        "can only point into the schema itself",
		`{"not": {"$id": "a", "$schema": "` + server.URL + `"}}`: "can only point into the schema itself",
		`{"$ref": "#/nowhere"}`:                                  "not found",
		`[]`:                                                     "not a JSON object",
		`{"minimum": 1e999999}`:                                  "out of range",
		`{"properties": {"a": {"type": "text"}}}`:                "schema.properties.a.type: expected one of",
		`{"pattern": "("}`:                                       "missing closing )",
		`{"pattern": "\\pL{1000}"}`:                              "too large",
		strings.Repeat(`{"not":`, 50) + "{}" + strings.Repeat("}", 50): "nested more than",
		`{"allOf": [` + strings.Repeat("{},", mostValues) + `{}]}`:     "more than 10000 values",
	} {
		if _, err := Compile([]byte(written)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", written, err, want)
		}
	}
}

func TestCostlyValidationIsNotBegun(t *testing.T) {
	doubling := `{"$ref": "#/$defs/0", "$defs": {"28": {"type": "string"}`
	for i := range 28 {
		doubling += fmt.Sprintf(`, "%d": {"allOf": [{"$ref": "#/$defs/%d"}, {"$ref": "#/$defs/%[2]d"}]}`, i, i+1)
	}
	for written, config := range map[string]string{
		doubling + "}}": `{}`,
		`{"$ref": "#"}`: `{}`,
		`{"$ref": "https://json-schema.org/draft/2020-12/schema"}`:                                    `{"not": {}}`,
		`{"additionalProperties": {"pattern": "(a?){1000}b"}}`:                                        `{"a": "` + strings.Repeat("a", 1<<20) + `"}`,
		`{"additionalProperties": {"items": {"allOf": [` + strings.Repeat("false,", 999) + `true]}}}`: `{"a": [` + strings.Repeat("1,", 9999) + `1]}`,
	} {
		if err := compile(t, written).Validate([]byte(config)); !errors.Is(err, ErrTooCostly) {
			t.Errorf("%.60s: got %.200v", written, err)
		}
	}

	large := `{"groups": [` + strings.Repeat(`{"name": "a", "maxSize": 1, "labels": {"a": "b", "c": "d"}},`, 10_000) + `{}]}`
	err := compile(t, string(sdk.SchemaOf(config{}))).Validate([]byte(large))
	if fmt.Sprint(err) != "config.groups[10000].name: it is required, and is not set" {
		t.Errorf("a plain schema with 10,000 groups: %v", err)
	}
}

func TestMissingGrants(t *testing.T) {
	needed := []sdk.Grant{{Name: "API"}, {Name: "prices", Optional: true}, {Name: "dns", Methods: []string{"GET", "PUT"}, Description: "The zone's URL."}}
	want := Problems{"http: the plugin needs a grant named dns, for GET, PUT (The zone's URL), and the manifest has only api"}
	if diff := cmp.Diff(want, MissingGrants(needed, []string{"api", ""})); diff != "" {
		t.Error(diff)
	}
}

func TestReference(t *testing.T) {
	settings, complete := compile(t, string(sdk.SchemaOf(config{Region: "north"}))).Reference()
	want := []Setting{
		{"groups", "a list", ""},
		{"groups[].labels", "a mapping, each text", ""},
		{"groups[].maxSize", "a whole number from 0", ""},
		{"groups[].name", "text, required", "Unique in the plugin."},
		{"region", `one of "north", "south", by default "north"`, "Where machines run."},
		{"token", "text that matches ^tok-", ""},
	}
	if diff := cmp.Diff(want, settings); diff != "" || !complete {
		t.Error(diff, complete)
	}

	doubling := `{"$ref": "#/$defs/0", "$defs": {"30": {"$ref": "#"}`
	for i := range 30 {
		doubling += fmt.Sprintf(`, "%d": {"properties": {"a": {"$ref": "#/$defs/%d"}, "b": {"$ref": "#/$defs/%[2]d"}}}`, i, i+1)
	}
	if settings, complete := compile(t, doubling+"}}").Reference(); len(settings) != mostSettings || complete {
		t.Errorf("an endless schema has %d settings; complete: %v", len(settings), complete)
	}
}
