package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/provider"
	"github.com/motley/motley/host/internal/sandbox"
	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/sdk/abi"
)

const (
	longestLine  = 2000
	longestStack = 8 << 10
	mostWarnings = 100
	// mostStacks bounds the distinct crashes that one revision logs in full.
	mostStacks = 20
)

// voice is the one way by which a plugin's words reach people: masked, printable, and not too many.
type voice struct {
	logger *slog.Logger
	masker *strings.Replacer
	now    func() time.Time
	lines  *rate.Limiter

	mu      sync.Mutex
	muted   bool
	stacked map[string]bool
}

func newVoice(logger *slog.Logger, spec manifest.Spec, now func() time.Time) *voice {
	perMinute := spec.Limits.LogLinesPerMinute
	return &voice{
		logger: logger, masker: text.Masker(spec.Sensitive), now: now,
		lines: rate.NewLimiter(rate.Limit(perMinute)/60, perMinute), stacked: map[string]bool{},
	}
}

// clean masks before it cuts, or half a secret could be left.
func (v *voice) clean(s string) string {
	if s == "" {
		return ""
	}
	return text.Line(v.masker.Replace(s), longestLine)
}

func (v *voice) level() slog.Level {
	level := slog.LevelDebug
	for level < slog.LevelError && !v.logger.Enabled(context.Background(), level) {
		level += slog.LevelInfo - slog.LevelDebug
	}
	return level
}

func (v *voice) log(level slog.Level, line string) {
	if v.lines.AllowN(v.now(), 1) {
		v.logger.Log(context.Background(), level, "plugin says", "text", v.clean(line))
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.muted {
		v.muted = true
		v.logger.Warn("plugin logs too much; lines past limits.logLinesPerMinute are dropped")
	}
}

// explain turns whatever went wrong in a call into a typed error. Only a refusal is the plugin's own word.
func (v *voice) explain(export string, err error) *abi.Error {
	var refusal *sandbox.Refusal
	if errors.As(err, &refusal) {
		failure := &abi.Error{}
		if json.Unmarshal(refusal.Text, failure) != nil || failure.Message == "" {
			failure = &abi.Error{Kind: failure.Kind, Message: string(refusal.Text)}
		}
		v.cleanError(failure)
		return failure
	}
	failure := &abi.Error{Kind: provider.Crashed, Message: v.clean(err.Error())}
	var crash *sandbox.Crash
	if errors.As(err, &crash) && crash.Printed != "" {
		if place := crashSite(crash.Printed); place != "" {
			failure.Message += " (at " + v.clean(place) + ")"
		}
		v.logStack(export, failure.Message, crash.Printed)
	}
	return failure
}

// crashSite finds the first file and line of a Go stack that is outside the runtime.
func crashSite(printed string) string {
	for line := range strings.Lines(printed) {
		place, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.HasPrefix(line, "\t") && strings.Contains(place, ".go:") && !inRuntime(place) {
			return place
		}
	}
	return ""
}

func inRuntime(place string) bool {
	return strings.HasPrefix(place, "runtime/") || strings.HasPrefix(place, "internal/") || strings.Contains(place, "/src/runtime/")
}

// logStack logs each distinct crash once, so that retries add nothing.
func (v *voice) logStack(export, cause, printed string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.stacked[cause] || len(v.stacked) >= mostStacks {
		return
	}
	v.stacked[cause] = true
	printed = v.masker.Replace(printed)
	var stack strings.Builder
	for line := range strings.Lines(printed[max(strings.Index(printed, "panic: "), strings.Index(printed, "fatal error: "), 0):]) {
		if stack.Len() > longestStack {
			break
		}
		stack.WriteString(text.Line(strings.TrimRight(line, "\n"), longestLine) + "\n")
	}
	v.logger.Warn("plugin crashed", "export", export, "cause", cause, StackKey, stack.String())
}

// StackKey is the log attribute that holds what a crashed guest printed.
const StackKey = "stack"

func (v *voice) cleanError(err *abi.Error) {
	if err == nil {
		return
	}
	err.Message, err.Fix = cmp.Or(v.clean(err.Message), "no message"), v.clean(err.Fix)
	switch err.Kind {
	case abi.SoldOut, abi.OverQuota, abi.Misconfigured, abi.Unauthorized, abi.Transient, abi.NotFound, abi.Failed:
	default:
		err.Kind = abi.Failed
	}
}

func (v *voice) cleanProblem(p *abi.Problem) {
	if p != nil {
		p.Cause, p.Fix = cmp.Or(v.clean(p.Cause), "no cause given"), v.clean(p.Fix)
	}
}

func (v *voice) cleanWarnings(warnings []abi.Problem) []abi.Problem {
	warnings = slices.Clone(warnings[:min(len(warnings), mostWarnings)])
	for i := range warnings {
		v.cleanProblem(&warnings[i])
	}
	return warnings
}

func (v *voice) cleanListing(l *abi.Listing) {
	l.Warnings = v.cleanWarnings(l.Warnings)
	v.cleanProblem(l.Unlisted)
	for i := range l.Fixed {
		l.Fixed[i].Note = v.clean(l.Fixed[i].Note)
		v.cleanProblem(l.Fixed[i].Warning)
	}
	for i := range l.Groups {
		g := &l.Groups[i]
		g.Warnings = v.cleanWarnings(g.Warnings)
		v.cleanProblem(g.CannotGrow)
		v.cleanProblem(g.Frozen)
		v.cleanError(g.Failure)
		for _, in := range g.Instances {
			v.cleanError(in.Error)
		}
	}
}
