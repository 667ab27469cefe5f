package sdk_test

import (
	"testing"

	"github.com/motley/motley/sdk"
)

func TestParseTaint(t *testing.T) {
	for text, want := range map[string]sdk.Taint{
		"example.com/gpu=a100:NoSchedule": {Key: "example.com/gpu", Value: "a100", Effect: "NoSchedule"},
		"spot : noexecute\r\n":            {Key: "spot", Effect: "NoExecute"},
		"spot=:PreferNoSchedule":          {Key: "spot", Effect: "PreferNoSchedule"},
		"spot=true":                       {},
		"spot=true:Never":                 {},
		"=true:NoSchedule":                {},
	} {
		if got, err := sdk.ParseTaint(text); got != want || (err != nil) != (want == sdk.Taint{}) {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
}
