package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

// mostUserData is what fits into the 65,535 bytes of base64 that Nova takes.
const mostUserData = 65535 / 4 * 3

// The schema requires none of a pool's own keys, since a pool that lacks one must not cost the others.
type config struct {
	Region sdk.Text         `doc:"The region that the cloud controller labels Nodes with. The grants choose the region that is used."`
	Pools  sdk.Groups[pool] `doc:"The pools of servers."`
}

type pool struct {
	sdk.GroupSettings
	Flavor         sdk.Text            `doc:"A flavor's name or ID. Each pool needs it."`
	Image          sdk.Text            `doc:"An image's name or ID. Each pool needs it."`
	Networks       names               `doc:"Names or IDs, in the order of the server's interfaces. Each pool needs one."`
	UserData       sdk.Text            `doc:"What makes a server join the cluster, as plain text. Each pool needs it."`
	SecurityGroups names               `doc:"Names or IDs. Without any, Nova applies the group named default."`
	KeyPair        sdk.Text            `doc:"The name of a key pair of the user who logs in."`
	Zone           sdk.Text            `doc:"An availability zone. Without one, Nova chooses."`
	BootVolume     *bootVolume         `doc:"Boots from a new volume, which is deleted with the server."`
	ServerGroup    sdk.Text            `doc:"The ID of a server group, such as for anti-affinity."`
	ConfigDrive    bool                `doc:"Gives the user data on a drive too, for a network without a metadata service."`
	Metadata       map[string]sdk.Text `doc:"The server's properties."`
}

type bootVolume struct {
	Size sdk.Text `doc:"In GiB, such as 50 or 50Gi."`
	Type sdk.Text `doc:"A volume type. Without one, Cinder chooses."`
}

// gibibytes is zero for a size that is not valid.
func (v *bootVolume) gibibytes() int {
	size, err := strconv.ParseUint(strings.TrimSuffix(trimmed(v.Size), "Gi"), 10, 31)
	if err != nil {
		return 0
	}
	return int(size)
}

// names is a list in which a single name needs no brackets.
type names []string

func (n *names) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		data = []byte("[" + string(data) + "]")
	}
	var written []sdk.Text
	err := json.Unmarshal(data, &written)
	*n = nil
	for _, text := range written {
		if name := trimmed(text); name != "" {
			*n = append(*n, name)
		}
	}
	return err
}

func trimmed(text sdk.Text) string { return strings.TrimSpace(string(text)) }

// check reports all that stops the pool from growing, and can be told without a request.
func (p pool) check() error {
	var problems []string
	add := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	add(!fitsTag(poolTagPrefix+p.Name), "its name cannot go into a server's tag: use at most %d characters, and no / or comma", longestTag-len(poolTagPrefix))
	add(trimmed(p.Flavor) == "", "flavor is not set")
	add(trimmed(p.Image) == "", "image is not set")
	add(len(p.Networks) == 0, "networks is not set")
	add(trimmed(p.UserData) == "", "userData is not set")
	add(len(p.userData()) > mostUserData, "userData has %d bytes, and Nova takes at most %d", len(p.userData()), mostUserData)
	add(p.ServerGroup != "" && !isUUID(trimmed(p.ServerGroup)), "serverGroup %.80q is not an ID", p.ServerGroup)
	if v := p.BootVolume; v != nil {
		add(v.gibibytes() == 0, "bootVolume.size %.40q is not a number of GiB, such as 50", v.Size)
	}
	if len(problems) == 0 {
		return nil
	}
	return misconfigured("%s", strings.Join(problems, "; "))
}

// userData undoes what an editor on Windows adds. Cloud-init would not know the first line, nor a shell the others.
func (p pool) userData() string {
	text := strings.TrimPrefix(string(p.UserData), "\ufeff")
	if strings.HasPrefix(text, "#") {
		return strings.ReplaceAll(text, "\r\n", "\n")
	}
	return text
}

func (p pool) encodedUserData() string {
	return base64.StdEncoding.EncodeToString([]byte(p.userData()))
}

const settingsFix = "Correct the pool in the plugin's manifest."

func misconfigured(format string, args ...any) error {
	return &sdk.Error{Kind: sdk.Misconfigured, Message: fmt.Sprintf(format, args...), Fix: settingsFix}
}
