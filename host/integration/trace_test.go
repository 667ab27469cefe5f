package integration

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"github.com/motley/motley/test/sim/hetznersim"
)

func TestOnlyANamedPluginIsTracedAndWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	for name, traced := range map[string]bool{"Hetzner": true, "robot": false} {
		r := newHetznerRig(t, hetznersim.Options{}, "0:3:cx23:fsn1:workers")
		r.options.Server.Trace = []string{name}
		r.options.Env["HCLOUD_CLOUD_INIT"] = base64.StdEncoding.EncodeToString([]byte("join --token hunter2"))
		r.start().increase("workers", 1)
		r.Loop()
		log := r.Log()
		order := regexp.MustCompile(`msg="plugin request" plugin=hetzner method=POST url=http://\S+/v1/servers .*user_data:<20 bytes>.* status="?201`)
		if order.MatchString(log) != traced || strings.Contains(log, "hunter2") || strings.Contains(log, hetznerRigToken) {
			t.Errorf("with --trace %s the log is wrong", name)
		}
	}
}
