package source

import (
	"fmt"
	"maps"
	"slices"

	"github.com/motley/motley/sdk/abi"
)

// Snapshot is every plugin that should exist now.
type Snapshot struct {
	Plugins map[string]Plugin
	// Incomplete is set until every source has been read once. Any plugin may then have other settings than it seems to.
	Incomplete bool
	// Problems are about the sources and flags, not about one plugin.
	Problems []abi.Problem
}

// Plugin is what the sources hold under one name. Any goroutine may use it.
type Plugin struct {
	// Candidates has the wanted revision first, and then those that the lower sources would give.
	Candidates []Candidate

	held stack
	opts *Options
}

// Pulling reports whether a registry has yet to answer, so that another snapshot will follow.
func (s *Snapshot) Pulling() bool {
	for _, plugin := range s.Plugins {
		if !s.Incomplete && slices.ContainsFunc(plugin.Candidates, func(c Candidate) bool { return c.Pulling }) {
			return true
		}
	}
	return false
}

func (s *Snapshot) problem(fix, format string, args ...any) {
	s.Problems = append(s.Problems, abi.Problem{Cause: fmt.Sprintf(format, args...), Fix: fix})
}

func (s *Snapshot) checkFlags(flags map[string][]string) {
	taken := map[string]bool{}
	for _, plugin := range s.Plugins {
		for _, c := range plugin.Candidates {
			for _, value := range c.Spec.TakenFlags {
				taken[value] = true
			}
			if c.Err == nil {
				break
			}
		}
	}
	for _, flag := range slices.Sorted(maps.Keys(flags)) {
		for _, value := range flags[flag] {
			if _, rest := addressee(value); !taken[value] && !taken[rest] {
				s.problem("Check its form against the plugin's documentation, and that the plugin is on and its manifest refers to the flag.",
					"no plugin accepts --%s=%q", flag, value)
			}
		}
	}
}
