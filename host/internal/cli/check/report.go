package check

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"

	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/host/internal/trace"
	"github.com/motley/motley/host/internal/wasm/module"
)

const longestLine = 2000

// report prints findings as they come. It is also the host's log handler, which is how it learns of stacks.
type report struct {
	mu, requestMu               sync.Mutex
	out                         io.Writer
	failures, warnings, skipped int
	// masker covers what the host does not clean, such as a URL that a plugin built from its config.
	masker *strings.Replacer
	// stack waits for the failure that it belongs to.
	stack string
}

func (r *report) line(mark, topic, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.out, "%-4s  %-8s  %s\n", mark, topic, text.Line(r.masker.Replace(fmt.Sprintf(format, args...)), longestLine))
}

func (r *report) show(topic, format string, args ...any) { r.line("", topic, format, args...) }
func (r *report) pass(topic, format string, args ...any) { r.line("ok", topic, format, args...) }

func (r *report) skip(topic, format string, args ...any) {
	r.skipped++
	r.line("skip", topic, format, args...)
}

func (r *report) warn(topic, fix, format string, args ...any) {
	r.warnings++
	r.line("warn", topic, format, args...)
	if fix != "" {
		r.show("", "Fix: %s", fix)
	}
}

func (r *report) fail(topic, fix, format string, args ...any) {
	r.failInLines(topic, fix, []string{fmt.Sprintf(format, args...)})
}

// failInLines keeps a long first line from cutting the others off.
func (r *report) failInLines(topic, fix string, lines []string) {
	r.failures++
	r.line("FAIL", topic, "%s", lines[0])
	for _, line := range lines[1:] {
		r.show("", "%s", line)
	}
	r.show("", "Fix: %s", fix)
	for line := range strings.Lines(r.stack) {
		r.show("", "| %s", strings.TrimRight(line, "\n"))
	}
	r.stack = ""
}

// passing returns a function that reports a pass, unless something has failed in between.
func (r *report) passing(topic string) func(format string, args ...any) {
	before := r.failures
	return func(format string, args ...any) {
		if r.failures == before {
			r.pass(topic, format, args...)
		}
	}
}

func (r *report) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (r *report) WithAttrs([]slog.Attr) slog.Handler               { return r }
func (r *report) WithGroup(string) slog.Handler                    { return r }

func (r *report) Handle(_ context.Context, record slog.Record) error {
	if record.Message == trace.Message || record.Message == trace.LoginMessage {
		r.request(record)
		return nil
	}
	said, crashed := record.Message, false
	record.Attrs(func(attr slog.Attr) bool {
		said += ": " + attr.Value.String()
		if attr.Key == module.StackKey {
			r.stack, crashed = attr.Value.String(), true
		}
		return true
	})
	if !crashed {
		r.show("log", "%s", said)
	}
	return nil
}

// request prints a line of the trace.
func (r *report) request(record slog.Record) {
	field := map[string]string{}
	record.Attrs(func(attr slog.Attr) bool {
		field[attr.Key] = attr.Value.String()
		return true
	})
	// Requests run side by side, and the lines of one belong together.
	r.requestMu.Lock()
	defer r.requestMu.Unlock()
	topic := "request"
	if record.Message == trace.LoginMessage {
		topic = "login"
	}
	r.show(topic, "%s %s: %s, in %s", field["method"], field["url"], field["status"]+field["error"], field["took"])
	if field["body"] != "" {
		r.show("", "> %s", field["body"])
	}
	if field["reply"] != "" {
		r.show("", "< %s", field["reply"])
	}
}
