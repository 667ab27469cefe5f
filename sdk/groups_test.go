package sdk_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/motley/motley/sdk"
)

type pool struct {
	sdk.GroupSettings
	Image string
}

func decodePools(t *testing.T, list string) sdk.Groups[pool] {
	t.Helper()
	var config struct{ Groups sdk.Groups[pool] }
	if err := sdk.DecodeConfig(sdk.Settings{Config: []byte(`{"groups": ` + list + `}`)}, &config); err != nil {
		t.Fatal(err)
	}
	return config.Groups
}

func wantJSON(t *testing.T, got any, want string) {
	t.Helper()
	if encoded, err := json.Marshal(got); err != nil || string(encoded) != want {
		t.Errorf("got  %s, %v\nwant %s", encoded, err, want)
	}
}

func TestSettingsOverrideTheHardware(t *testing.T) {
	pools := decodePools(t, `[{"name": "a", "minSize": 1, "maxSize": 5, "image": "debian", "memory": " 8Gi\r\n", "cpu": null,
		"capacity": {"nvidia.com/gpu": 1}, "allocatable": {"cpu": 1.5}, "labels": {"spot": true, "zone": "b"}, "hourlyPrice": 0.25,
		"taints": ["gpu=new:noschedule", {"key": "spot", "value": true, "effect": "NoExecute"}], "options": {"scaleDownUtilizationThreshold": 0.3}}]`)
	hardware := func() sdk.Template {
		return sdk.Template{
			Capacity: map[string]string{"cpu": "2", "memory": "4Gi"}, Labels: map[string]string{"zone": "a"},
			Taints: []sdk.Taint{{Key: "gpu", Value: "old", Effect: "NoSchedule"}},
		}
	}
	shared := hardware()
	wantJSON(t, pools[0].Group(shared), `{"name":"a","minSize":1,"maxSize":5,"instances":null,"template":{`+
		`"capacity":{"cpu":"2","memory":"8Gi","nvidia.com/gpu":"1"},"allocatable":{"cpu":"1.5"},"labels":{"spot":"true","zone":"b"},`+
		`"taints":[{"key":"gpu","value":"new","effect":"NoSchedule"},{"key":"spot","value":"true","effect":"NoExecute"}]},`+
		`"hourlyPrice":0.25,"options":{"scaleDownUtilizationThreshold":0.3}}`)
	if !reflect.DeepEqual(shared, hardware()) {
		t.Errorf("the machine type, which other groups share, became %+v", shared)
	}
}

func TestABadEntryCostsOnlyItself(t *testing.T) {
	const good = `[{"name": "a", "maxSize": 5, "cpu": 2, "memory": "4Gi"`
	want := decodePools(t, good+`}]`).Listing().Groups[0]
	for entry, warning := range map[string]string{
		`"labels": {"my team": "a"}`:                  `labels.my team is ignored: "my team" is not a valid key`,
		`"labels": {"team": "a b"}`:                   `labels.team is ignored: "a b" is not a valid value`,
		`"labels": {"team": ["a"]}`:                   `labels.team is ignored`,
		`"taints": ["gpu"]`:                           `taints[0] is ignored: "gpu" is not KEY=VALUE:EFFECT`,
		`"taints": ["gpu=a b:NoSchedule"]`:            `taints[0] is ignored: "a b" is not a valid value`,
		`"taints": [{"key": "a", "effect": "Never"}]`: `taints[0] is ignored: the effect "Never"`,
		`"taints": [7]`:                               `taints[0] is ignored`,
		`"capacity": {"pods": "many"}`:                `capacity.pods is ignored: "many" is not a quantity`,
		`"capacity": {"a b": 1}`:                      `capacity.a b is ignored`,
		`"allocatable": {"memory": "3GB"}`:            `allocatable.memory is ignored: "3GB" is not a quantity`,
		`"hourlyPrice": -1`:                           `hourlyPrice is ignored`,
		`"hourlyPrice": "Inf"`:                        `hourlyPrice is ignored`,
		`"hourlyPrice": "NaN"`:                        `hourlyPrice is ignored`,
		`"options": {"ScaleDownUnneededTime": 10}`:    `options.ScaleDownUnneededTime is ignored: "10" is not a duration`,
		`"options": {"maxNodeProvisionTime": "10s"}`:  `options.maxNodeProvisionTime is ignored: "10s" is less than a minute`,
		`"options": {"speed": 1}`:                     `options.speed is ignored: there is no option`,
	} {
		got := decodePools(t, good+", "+entry+"}]").Listing().Groups[0]
		if len(got.Warnings) != 1 || !strings.HasPrefix(got.Warnings[0].Cause, warning) {
			t.Errorf("%s: got %q, want %q", entry, got.Warnings, warning)
		}
		got.Warnings = nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: the group became %+v", entry, got)
		}
	}
}

func TestABadGroupCostsOnlyItself(t *testing.T) {
	groups := decodePools(t, `[{"name": "bounds", "minSize": 3, "maxSize": 2, "cpu": 2, "memory": "4Gi"},
		{"name": "size", "maxSize": 2, "cpu": 2, "memory": "4 GB"}, {"name": "good", "maxSize": 2, "cpu": 2, "memory": "4Gi"}]`).Listing().Groups
	if g := groups[0]; g.Frozen == nil || !strings.Contains(g.Frozen.Cause, "minSize 3 and maxSize 2") {
		t.Errorf("got %+v, want it frozen", g)
	}
	if g := groups[1]; g.Frozen != nil || g.Template != nil || len(g.Warnings) != 2 || !strings.HasPrefix(g.Warnings[0].Cause, "memory is ignored") {
		t.Errorf("got %+v, want it to go on without a template", g)
	}
	if g := groups[2]; g.Frozen != nil || g.Template == nil || g.Warnings != nil {
		t.Errorf("got %+v, want it untouched", g)
	}
}

func TestGroupsAreFoundByName(t *testing.T) {
	for list, want := range map[string]string{`[{"name": "a"}, {}]`: "group 2 has no name", `[{"name": "a"}, {"name": "a"}]`: `two groups have the name "a"`} {
		if err := decodePools(t, list).Validate(); sdk.KindOf(err) != sdk.Misconfigured || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", list, err, want)
		}
	}
	pools := decodePools(t, `[{"name": "a"}, {"name": "b", "image": "debian"}]`)
	if found, err := pools.Find("b"); err != nil || found.Image != "debian" || pools.Validate() != nil {
		t.Errorf("got %+v, %v", found, err)
	}
	if _, err := pools.Find("c"); sdk.KindOf(err) != sdk.Misconfigured {
		t.Errorf("got %v for a group that is not there", err)
	}
}

func TestMachinesWithoutAGroupAreFixed(t *testing.T) {
	listing := sdk.Listing{Groups: []sdk.Group{{Name: "a"}, {Name: "b"}}}
	listing.Add("b", sdk.Instance{ID: "1"})
	listing.Add("old", sdk.Instance{ID: "2"})
	listing.Add("old", sdk.Instance{ID: "3"})
	listing.Add("older", sdk.Instance{ID: "4", State: sdk.Deleting})
	listing.Add("", sdk.Instance{ID: "5"})
	wantJSON(t, listing.Groups, `[{"name":"a","minSize":0,"maxSize":0,"instances":null},{"name":"b","minSize":0,"maxSize":0,"instances":[{"id":"1"}]}]`)
	wantJSON(t, listing.Fixed, `[{"id":"2","note":"its group \"old\" is not configured"},{"id":"3","note":"its group \"old\" is not configured"},{"id":"5"}]`)
	if len(listing.Warnings) != 1 || !strings.Contains(listing.Warnings[0].Cause, `"old"`) {
		t.Errorf("got the warnings %q, want one about old", listing.Warnings)
	}
}
