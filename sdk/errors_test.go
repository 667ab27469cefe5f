package sdk_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"

	"github.com/motley/motley/sdk"
)

func TestErrorfKeepsItsCausesAndItsOwnKind(t *testing.T) {
	cause := &fs.PathError{Op: "read", Path: "zone", Err: sdk.Errorf(sdk.Transient, "busy")}
	for message, err := range map[string]error{
		"no stock: read zone: busy": sdk.Errorf(sdk.SoldOut, "no stock: %w", cause),
		"EOF and read zone: busy":   sdk.Errorf(sdk.SoldOut, "%w and %w", io.EOF, cause),
	} {
		wrapped := fmt.Errorf("create: %w", err)
		var path *fs.PathError
		if !errors.Is(wrapped, cause) || !errors.As(wrapped, &path) || path != cause {
			t.Errorf("%v lost its cause", wrapped)
		}
		var found *sdk.Error
		asserted, ok := err.(*sdk.Error) //nolint:errorlint // Plugins do this.
		if !ok || !errors.As(wrapped, &found) || found != asserted || found.Message != message || sdk.KindOf(wrapped) != sdk.SoldOut {
			t.Errorf("%v is taken for %+v", wrapped, found)
		}
	}
	if got := errors.Unwrap(sdk.Errorf(sdk.Failed, "%v", cause)); got != nil {
		t.Errorf("without %%w, the cause is %v", got)
	}
}
