package sdk_test

import (
	"testing"

	"github.com/motley/motley/sdk"
)

func TestOnlyAKnownDifferenceMarksAMachine(t *testing.T) {
	var in sdk.Instance
	sdk.MarkOutdated(&in, "type", "small", "small")
	sdk.MarkOutdated(&in, "image", "", "new")
	sdk.MarkOutdated(&in, "image", "old", "")
	if in.Outdated != "" {
		t.Fatalf("it is marked: %s", in.Outdated)
	}
	sdk.MarkOutdated(&in, "type", "small", "large")
	sdk.MarkOutdated(&in, "image", "old", "new")
	if want := "its type is small, not large; its image is old, not new"; in.Outdated != want {
		t.Errorf("got %q, want %q", in.Outdated, want)
	}
}

// Machines keep their checksum in a label, so another function would make every one outdated.
func TestTheChecksumNeverChanges(t *testing.T) {
	if got := sdk.Checksum("foobar"); got != "bf9cf968" {
		t.Errorf("got %s", got)
	}
}
