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

// Infof writes a line to the host's log. Log changes, not every call:
// the host drops lines past a limit, and logs returned errors itself.
func Infof(ctx context.Context, format string, args ...any) {
	host.From(ctx).Log(host.Info, fmt.Sprintf(format, args...))
}

// Warnf writes a warning to the host's log. For a condition that lasts, put a Problem in the Listing instead.
func Warnf(ctx context.Context, format string, args ...any) {
	host.From(ctx).Log(host.Warn, fmt.Sprintf(format, args...))
}
