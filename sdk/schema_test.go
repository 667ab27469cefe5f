package sdk_test

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"testing"

	"github.com/motley/motley/sdk"
)

type size string

func (size) JSONSchema() string { return `{"type": ["string", "number"]}` }

type common struct {
	Name   string `required:"true" doc:"Of the group."`
	Hidden int
}

type folder struct{ Folders []folder }

func TestSchemaOf(t *testing.T) {
	type config struct {
		common
		Hidden  bool
		SSHKeys []string `pattern:"^ssh-"`
		URLs    map[string]*uint
		IPv4    netip.Addr
		CPU     int    `enum:"1, 2" maximum:"2"`
		Zone    string `json:"where,omitempty" enum:"1,b"`
		ID      int64  `json:",string"`
		Disk    size   `doc:"Such as 4Gi."`
		Extra   json.RawMessage
		Root    folder
		Skipped string `json:"-"`
		private string
	}
	const want = `{"type": "object", "x-ignoreCase": true, "additionalProperties": false, "required": ["name"], "properties": {
		"name": {"type": "string", "description": "Of the group."},
		"hidden": {"type": "boolean"},
		"sshKeys": {"type": "array", "items": {"type": "string", "pattern": "^ssh-"}},
		"urls": {"type": "object", "additionalProperties": {"type": "integer", "minimum": 0}},
		"ipv4": {"type": "string"},
		"cpu": {"type": "integer", "enum": [1, 2], "maximum": 2, "default": 2},
		"where": {"type": "string", "enum": ["1", "b"]},
		"id": {"type": "string"},
		"disk": {"type": ["string", "number"], "description": "Such as 4Gi."},
		"extra": {},
		"root": {"type": "object", "additionalProperties": false, "required": [], "properties": {"folders": {"type": "array", "items": {}}}}}}`
	decode := func(text []byte) (tree any) {
		if err := json.Unmarshal(text, &tree); err != nil {
			t.Fatal(err)
		}
		return tree
	}
	if got := sdk.SchemaOf(&config{CPU: 2, private: "x"}); !reflect.DeepEqual(decode(got), decode([]byte(want))) {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
