package egress

import (
	"strings"
	"testing"
)

func TestABadURLIsExplainedWithoutItsSecret(t *testing.T) {
	for written, cause := range map[string]string{
		"https://root:hunter22@pve.example":   "user name or password",
		"root:hunter22@pve.example":           "user name or password",
		"https://root:hunter22/x@pve.example": "user name or password",
		"pve.example/api?token=hunter22":      `"pve.example/api" does not start with https://`,
		"192.0.2.1:5000/v3":                   "does not start with https://",
		"https://pve.example:x?t=hunter22":    "invalid port",
	} {
		if _, err := ParsePrefix(written); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("%s gives %v, want %q", written, err, cause)
		}
	}
}
