package status

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/provider"
)

func TestAWordyPluginCannotSilenceTheReport(t *testing.T) {
	wordy := strings.Repeat("x", 2000)
	encoded, err := Report{
		Plugins:  []Plugin{{}},
		Groups:   slices.Repeat([]provider.GroupStatus{{Frozen: wordy}}, provider.MaxGroups),
		Problems: append([]provider.Problem{{Cause: "the gravest"}}, slices.Repeat([]provider.Problem{{Cause: wordy}}, 100)...),
	}.fitted()
	var got Report
	if err != nil || len(encoded) > pack.ConfigMapSize || json.Unmarshal(encoded, &got) != nil {
		t.Fatalf("%d bytes, %v", len(encoded), err)
	}
	if len(got.Plugins) != 1 || got.Problems[0].Cause != "the gravest" || !strings.Contains(got.Problems[len(got.Problems)-1].Cause, "cut short") {
		t.Errorf("%d plugins and %d problems are left", len(got.Plugins), len(got.Problems))
	}
}
