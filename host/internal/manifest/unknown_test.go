package manifest

import (
	"fmt"
	"testing"
)

func TestAnUnknownKeyIsPlacedAndTheNearestNamed(t *testing.T) {
	for written, want := range map[string]string{
		"listEvry: 1m":                   `unknown key "listEvry", and the nearest valid key is listEvery`,
		"limits: {maxParalelChanges: 1}": `limits: unknown key "maxParalelChanges", and the nearest valid key is maxParallelChanges`,
		"config: {a: [{b: 1}]}\nhttp: [{URL: a}, {oauth2: {client_id: a}}]":                 `http[1].oauth2: unknown key "client_id", and the nearest valid key is clientID`,
		"http: [{headers: {X-Key: {$secret: a/b, prefix: c}}}]":                             `http[0].headers.X-Key: unknown key "prefix", and the nearest valid key is $prefix`,
		"http: [{bearer: {$env: A, $default: {secret: a/b}}}]":                              `http[0].bearer.$default: unknown key "secret", and the nearest valid key is $secret`,
		"overrides: {a: {maxSize: 1, template: {labels: {b: c}}}}\nwhen: {$env: A, env: B}": `when: unknown key "env", and the nearest valid key is $env`,
	} {
		if _, err := Parse([]byte(written)); fmt.Sprint(err) != want {
			t.Errorf("%s\ngives %v", written, err)
		}
	}
}
