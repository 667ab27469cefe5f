package module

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

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/host/internal/wasm/sandbox"
	"github.com/motley/motley/sdk/abi"
)

const (
	longestLine  = 2000
	longestStack = 8 << 10
	mostWarnings = 100
	// mostStacks bounds the distinct crashes that one revision logs in full.
	mostStacks = 20
)

// sanitizer is the one way by which a plugin's words reach people: masked, printable, and not too many.
type sanitizer struct {
	logger *slog.Logger
	masker *strings.Replacer
	now    func() time.Time
	lines  *rate.Limiter

	mu      sync.Mutex
	muted   bool
	stacked map[string]bool
}

func newSanitizer(logger *slog.Logger, spec manifest.Spec, now func() time.Time) *sanitizer {
	perMinute := spec.Limits.LogLinesPerMinute
	return &sanitizer{
		logger: logger, masker: text.Masker(spec.Sensitive), now: now,
		lines: rate.NewLimiter(rate.Limit(perMinute)/60, perMinute), stacked: map[string]bool{},
	}
}

// clean masks before it cuts, or half a secret could be left.
func (s *sanitizer) clean(words string) string {
	if words == "" {
		return ""
	}
	return text.Line(s.masker.Replace(words), longestLine)
}

func (s *sanitizer) level() slog.Level {
	level := slog.LevelDebug
	for level < slog.LevelError && !s.logger.Enabled(context.Background(), level) {
		level += slog.LevelInfo - slog.LevelDebug
	}
	return level
}

func (s *sanitizer) log(level slog.Level, line string) {
	if s.lines.AllowN(s.now(), 1) {
		s.logger.Log(context.Background(), level, "plugin says", "text", s.clean(line))
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.muted {
		s.muted = true
		s.logger.Warn("plugin logs too much; lines past limits.logLinesPerMinute are dropped")
	}
}

// explain turns whatever went wrong in a call into a typed error. Only a refusal is the plugin's own word.
func (s *sanitizer) explain(export string, err error) *abi.Error {
	var refusal *sandbox.Refusal
	if errors.As(err, &refusal) {
		failure := &abi.Error{}
		if json.Unmarshal(refusal.Text, failure) != nil || failure.Message == "" {
			failure = &abi.Error{Kind: failure.Kind, Message: string(refusal.Text)}
		}
		begun := export == abi.ExportDelete && failure.Kind == abi.InProgress
		s.cleanError(failure)
		if begun {
			failure.Kind = abi.InProgress
		}
		return failure
	}
	failure := &abi.Error{Kind: backend.Crashed, Message: s.clean(err.Error())}
	var crash *sandbox.Crash
	if errors.As(err, &crash) && crash.Printed != "" {
		if place := crashSite(crash.Printed); place != "" {
			failure.Message += " (at " + s.clean(place) + ")"
		}
		s.logStack(export, failure.Message, crash.Printed)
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
func (s *sanitizer) logStack(export, cause, printed string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stacked[cause] || len(s.stacked) >= mostStacks {
		return
	}
	s.stacked[cause] = true
	printed = s.masker.Replace(printed)
	var stack strings.Builder
	for line := range strings.Lines(printed[max(strings.Index(printed, "panic: "), strings.Index(printed, "fatal error: "), 0):]) {
		if stack.Len() > longestStack {
			break
		}
		stack.WriteString(text.Line(strings.TrimRight(line, "\n"), longestLine) + "\n")
	}
	s.logger.Warn("plugin crashed", "export", export, "cause", cause, StackKey, stack.String())
}

// StackKey is the log attribute that holds what a crashed guest printed.
const StackKey = "stack"

func (s *sanitizer) cleanError(err *abi.Error) {
	if err == nil {
		return
	}
	err.Message, err.Fix = cmp.Or(s.clean(err.Message), "no message"), s.clean(err.Fix)
	switch err.Kind {
	case abi.SoldOut, abi.OverQuota, abi.Misconfigured, abi.Unauthorized, abi.Transient, abi.NotFound, abi.Failed:
	case abi.InProgress:
		err.Kind = abi.Transient
	default:
		err.Kind = abi.Failed
	}
}

func (s *sanitizer) cleanProblem(p *abi.Problem) {
	if p != nil {
		p.Cause, p.Fix = cmp.Or(s.clean(p.Cause), "no cause given"), s.clean(p.Fix)
	}
}

func (s *sanitizer) cleanWarnings(warnings []abi.Problem) []abi.Problem {
	warnings = slices.Clone(warnings[:min(len(warnings), mostWarnings)])
	for i := range warnings {
		s.cleanProblem(&warnings[i])
	}
	return warnings
}

func (s *sanitizer) cleanListing(l *abi.Listing) {
	l.Warnings = s.cleanWarnings(l.Warnings)
	s.cleanProblem(l.Unlisted)
	for i := range l.Fixed {
		l.Fixed[i].Note = s.clean(l.Fixed[i].Note)
		s.cleanProblem(l.Fixed[i].Warning)
	}
	for i := range l.Groups {
		g := &l.Groups[i]
		g.Warnings = s.cleanWarnings(g.Warnings)
		s.cleanProblem(g.CannotGrow)
		s.cleanProblem(g.Frozen)
		s.cleanError(g.Failure)
		for i := range g.Instances {
			s.cleanInstance(&g.Instances[i])
		}
	}
}

func (s *sanitizer) cleanInstance(in *abi.Instance) {
	s.cleanError(in.Error)
	if in.Outdated != "" {
		const longest = 200 // Each route repeats it.
		in.Outdated = text.Line(s.clean(in.Outdated), longest)
	}
}
