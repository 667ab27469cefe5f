package replacer

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseRules(t *testing.T) {
	for written, want := range map[string]string{
		"a=b":                   "[{a [b]}]",
		"  a = aws/b, c,c \r\n": "[{a [aws/b c]}]",
		"a=b;b=c;d=c":           "[{a [b]} {b [c]} {d [c]}]",
		"a":                     "is not PREFERRED=FALLBACK",
		"a=":                    "is not PREFERRED=FALLBACK",
		"=b":                    "is not PREFERRED=FALLBACK",
		"a=b,c=d":               "is not PREFERRED=FALLBACK",
		"a=b;a=c":               "preferred twice",
		"a=a":                   "its own fallback",
		"a=b;b=c;c=d,a":         "its own fallback",
	} {
		rules, err := ParseRules(strings.Split(written, ";"))
		if got := fmt.Sprint(rules, err); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", written, got, want)
		}
	}
}
