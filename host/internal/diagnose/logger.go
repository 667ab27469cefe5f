package diagnose

import (
	"context"
	"log/slog"
	"slices"
)

// Logger logs each problem when it appears, and each error when it ends.
type Logger struct {
	Log    *slog.Logger
	logged map[problemKey]Problem
}

type problemKey struct{ plugin, group, node, topic, detail string }

// Update takes the problems that there are now.
func (l *Logger) Update(problems []Problem) {
	current, topics := map[problemKey]Problem{}, map[problemKey]bool{}
	for _, pr := range problems {
		if pr.Severity == Notice {
			continue
		}
		key := problemKey{pr.Plugin, pr.Group, pr.Node, pr.Topic, pr.Detail}
		current[key], topics[problemKey{pr.Plugin, pr.Group, pr.Node, pr.Topic, ""}] = pr, true
		if _, known := l.logged[key]; known {
			continue
		}
		level := slog.LevelWarn
		if pr.Severity == Error {
			level = slog.LevelError
		}
		l.Log.LogAttrs(context.Background(), level, pr.Topic, append(pr.subject(), slog.String("cause", pr.Cause), slog.String("fix", pr.Fix))...)
	}
	for key, pr := range l.logged {
		key.detail = ""
		if !topics[key] && pr.Severity == Error {
			l.Log.LogAttrs(context.Background(), slog.LevelInfo, "resolved: "+pr.Topic, pr.subject()...)
		}
	}
	l.logged = current
}

func (pr Problem) subject() []slog.Attr {
	attrs := []slog.Attr{slog.String("plugin", pr.Plugin), slog.String("group", pr.Group), slog.String("node", pr.Node)}
	return slices.DeleteFunc(attrs, func(a slog.Attr) bool { return a.Value.String() == "" })
}
