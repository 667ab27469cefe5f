package egress

import (
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

func inJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

// encoders are by who writes that way.
var encoders = map[string]func(string) string{
	"nobody": func(text string) string { return text },
	"Go":     inJSON,
	"PHP":    strings.NewReplacer(`\`, `\\`, `"`, `\"`, "/", `\/`).Replace,
	".NET": func(text string) (escaped string) {
		for _, unit := range utf16.Encode([]rune(text)) {
			if unit > '~' || strings.ContainsRune(`+&"'<>\`, rune(unit)) {
				escaped += fmt.Sprintf(`\u%04X`, unit)
			} else {
				escaped += string(rune(unit))
			}
		}
		return escaped
	},
	"JSON in JSON": func(text string) string { return inJSON(inJSON(text)) },
	"a form":       url.QueryEscape,
	"a path":       url.PathEscape,
	"a page":       html.EscapeString,
}

func TestASecretIsMaskedHoweverTheServerEscapesIt(t *testing.T) {
	const around = `{"before": "a\/b \"%s\" \u00e4 100%%25 &amp;", "again": "%[1]s"}`
	for name, encode := range encoders {
		for _, secret := range []string{"/b3+Cd/EfGh1JkLm==", `pa"ss & wörd<🔑>`, `DOMAIN\user's`, "100%41/&amp-more", "üöäüöä"} {
			for _, failed := range []bool{false, true} {
				got := secrets{parts: []string{secret}}.mask(fmt.Appendf(nil, around, encode(secret)), failed)
				if string(got) != fmt.Sprintf(around, "[masked]") {
					t.Errorf("%s: %s gives %s", name, secret, got)
				}
			}
		}
		for _, key := range []string{"Ab3/Cd+EfGh1JkLm/NoPq2RsTu==", "AbCdEfGh1/JkLm+NoPq2RsTu=="} {
			if got := (secrets{parts: []string{key}}).mask(fmt.Appendf(nil, around, encode(key[:18])), true); string(got) != fmt.Sprintf(around, "[masked]") {
				t.Errorf("%s: the start of %s gives %s", name, key, got)
			}
		}
	}
}

func TestTheSecretsInAHeadersValue(t *testing.T) {
	for value, want := range map[string][]string{
		"onlyOneWord==":                      nil,
		"Bearer 0123456789==":                {"0123456789=="},
		"root@pve!autoscaler=0123456789":     {"0123456789"},
		"session=0123456789; lang=en":        {"0123456789"},
		`Token key="0123456789", version=12`: {"0123456789"},
	} {
		if got := partsOf(value); got[0] != value || !slices.Equal(got[1:], want) {
			t.Errorf("%s has the parts %q", value, got)
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add(`a\\b%4&#x1F511;\ud83d`, `x a\\b%4&#x1F511;\ud83d\udd11 \u00`)
	f.Add("abcdefg\xc3", `abcdefg\u00e4 %`)
	f.Add(`\\\\\\\\\`, `&;\`)
	f.Fuzz(func(t *testing.T, secret, reply string) {
		got := string(secrets{parts: []string{secret}}.mask([]byte(reply+secret), true))
		if len(secret) >= telltale && !strings.ContainsAny(secret, "[]") && strings.Contains(got, secret) {
			t.Errorf("got %q", got)
		}
	})
}
