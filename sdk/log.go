package sdk

import (
	"context"
	"fmt"

	"github.com/motley/motley/sdk/internal/host"
)

// Debugf writes a line that the host shows at --log-level=debug.
func Debugf(ctx context.Context, format string, args ...any) {
	host.From(ctx).Log(host.Debug, fmt.Sprintf(format, args...))
}

// Warnf writes a warning to the host's log. For a condition that lasts, put a Problem in the Listing instead.
// The host drops lines past a limit, and logs returned errors, creates and deletes itself.
func Warnf(ctx context.Context, format string, args ...any) {
	host.From(ctx).Log(host.Warn, fmt.Sprintf(format, args...))
}
