package migrate

import (
	"fmt"
	"strings"

	"github.com/motley/motley/host/internal/text"
)

// script is a POSIX shell script, or the comments of a YAML file.
type script struct{ strings.Builder }

func newScript(title string, notes []string) *script {
	s := &script{}
	s.WriteString("#!/bin/sh\n")
	s.comment(title)
	s.comment(notes...)
	s.WriteString("set -eu\n")
	return s
}

// comment writes each text on one line, whatever the cluster has put into it.
func (s *script) comment(lines ...string) {
	const longest = 10000
	for _, line := range lines {
		s.WriteString("# " + text.Line(line, longest) + "\n")
	}
}

// step begins a paragraph.
func (s *script) step(title string) {
	s.WriteString("\n")
	s.comment(title)
}

// suggest writes a command that the script does not run.
func (s *script) suggest(command string) { s.comment("  " + command) }

func (s *script) run(command string) { s.WriteString(command + "\n") }

// runOn gives a command YAML as its input. No line of that can be the delimiter, since only keys begin in the first column.
func (s *script) runOn(command, yaml string) {
	fmt.Fprintf(s, "%s <<'END OF YAML'\n%sEND OF YAML\n", command, yaml)
}

// command is a program and its arguments, for the Deployment's cluster and namespace.
func (m Migration) command(program string, args ...string) string {
	words := append(append([]string{program}, args...), "--namespace", m.Deployment.Namespace)
	if m.Kubeconfig != "" {
		words = append(words, "--kubeconfig", m.Kubeconfig)
	}
	switch {
	case m.Context == "":
	case program == "helm":
		words = append(words, "--kube-context", m.Context)
	default:
		words = append(words, "--context", m.Context)
	}
	return text.ShellWords(words...)
}

func (m Migration) kubectl(args ...string) string { return m.command("kubectl", args...) }

func (m Migration) object() string { return "deployment/" + m.Deployment.Name }
