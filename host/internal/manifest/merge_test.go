package manifest

import (
	"strings"
	"testing"
)

func TestOwnKeysOverrideMergedOnes(t *testing.T) {
	const written = `config:
  pools:
    - &pool
      name: a # The first.
      drive: yes
      labels: {empty: , mode: "010"}
      text: >
        one
          two

        three
    - <<: *pool
      name: b
    - name: c
      <<: [{drive: no}, *pool]
`
	pool := func(drive, name string) string {
		return `{"drive":` + drive + `,"labels":{"empty":null,"mode":"010"},"name":"` + name + `","text":"one\n  two\n\nthree\n"}`
	}
	want := `{"pools":[` + pool("true", "a") + "," + pool("true", "b") + "," + pool("false", "c") + `]}`
	for _, saved := range []string{written, "\ufeff" + strings.ReplaceAll(written, "\n", "\r\n")} {
		m, err := Parse([]byte(saved))
		if err != nil {
			t.Fatal(err)
		}
		if string(m.Config) != want {
			t.Errorf("the config is %s, want %s", m.Config, want)
		}
	}
}

func TestAMergeExcusesNoMistake(t *testing.T) {
	const merge = "config: {a: &a {x: 1}, b: {<<: *a, x: 2}}\n"
	large := "a: &a " + strings.Repeat("x", 1<<20)
	wantRefusals(t, true, map[string]string{
		merge + "order: 1\norder: 2":                                          `line 3: key "order" already set`,
		"config: {a: &a {x: 1}, b: {<<: *a, x: 2, x: 3}}":                     `key "x" already set`,
		merge + "limits: {memory: 1}":                                         `limits: unknown key "memory"`,
		merge + "order: first":                                                "order cannot be a string",
		large + "\nb: {x: [" + strings.Repeat("*a,", 99) + "*a], <<: {x: 1}}": "aliases",
	})
}
