package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tetratelabs/wazero/sys"

	"github.com/motley/motley/host/internal/memory"
)

// keptOutput holds the longest stack that Go prints.
const keptOutput = 32 << 10

// Crash is a call that did not come to an orderly end. Its text is the guest's, unfiltered.
type Crash struct {
	Cause string
	// Printed is the end of what the guest wrote to stdout and stderr: for Go, the panic and its stack.
	Printed string
	// Shortage is set where the guest was within its own limits, and Motley had no memory left for it.
	Shortage bool
}

func crashFrom(exhausted error) *Crash {
	return &Crash{Cause: exhausted.Error(), Shortage: errors.As(exhausted, new(*memory.Shortage))}
}

func (c *Crash) Error() string { return c.Cause }

// console is a guest's stdout and stderr.
type console Instance

func (c *console) Write(data []byte) (int, error) {
	// One write call can name any number of buffers, and no deadline check runs between them.
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	c.printed = append(c.printed, data[max(len(data)-keptOutput, 0):]...)
	if excess := len(c.printed) - keptOutput; excess > keptOutput {
		c.printed = append(c.printed[:0], c.printed[excess:]...)
	}
	return len(data), nil
}

func (in *Instance) explain(err error, timeout time.Duration) *Crash {
	crash := &Crash{Printed: string(in.printed)}
	lastWords := lastWords(crash.Printed)
	var exit *sys.ExitError
	switch {
	case strings.Contains(lastWords, "stack overflow"):
		crash.Cause = "it recursed too deeply: " + lastWords
	case in.exhausted != nil:
		crash = crashFrom(in.exhausted)
		crash.Printed = string(in.printed)
	case lastWords != "":
		crash.Cause = lastWords
	case errors.Is(err, context.DeadlineExceeded):
		crash.Cause = fmt.Sprintf("it timed out after %v", timeout)
	case errors.Is(err, context.Canceled):
		crash.Cause = "it was stopped"
	case errors.As(err, &exit):
		crash.Cause = fmt.Sprintf("it exited with code %d", exit.ExitCode())
	default:
		trap, _, _ := strings.Cut(err.Error(), "\n")
		crash.Cause = "it trapped: " + strings.TrimSuffix(trap, " (recovered by wazero)")
	}
	return crash
}

// lastWords finds the line with which Go's runtime gives up.
func lastWords(printed string) string {
	for line := range strings.Lines(printed) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return strings.TrimSpace(line)
		}
	}
	return ""
}
