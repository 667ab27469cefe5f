package module

import (
	"log/slog"
	"testing"
	"time"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/wasm/sandbox"
	"github.com/motley/motley/sdk/abi"
)

func TestOnlyADeleteCanBeInProgress(t *testing.T) {
	s := newSanitizer(slog.New(slog.DiscardHandler), manifest.Spec{}, time.Now)
	refusal := &sandbox.Refusal{Text: []byte(`{"kind":"in-progress","message":"stopping","retryAfterSeconds":7}`)}
	for export, kind := range map[string]abi.Kind{
		abi.ExportDelete: abi.InProgress,
		abi.ExportCreate: abi.Transient, abi.ExportFinish: abi.Transient, abi.ExportResize: abi.Transient, abi.ExportGroups: abi.Transient,
	} {
		want := abi.Error{Kind: kind, Message: "stopping", RetryAfterSeconds: 7}
		if got := s.explain(export, refusal); *got != want {
			t.Errorf("%s: got %+v, want %+v", export, *got, want)
		}
	}

	ofGroup, ofInstance := &abi.Error{Kind: abi.InProgress}, &abi.Error{Kind: abi.InProgress}
	s.cleanListing(&abi.Listing{Groups: []abi.Group{{Failure: ofGroup, Instances: []abi.Instance{{Error: ofInstance}}}}})
	if ofGroup.Kind != abi.Transient || ofInstance.Kind != abi.Transient {
		t.Errorf("a listing keeps the kinds %q and %q", ofGroup.Kind, ofInstance.Kind)
	}
}
