package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/test/harness/modules"
)

var update = flag.Bool("update", false, "write the generated pages of docs/reference")

const generatedNote = "<!-- `make docs` writes this page from the code. Edit the code, not the page. -->\n\n"

func TestTheReferenceIsCurrent(t *testing.T) {
	for name, want := range map[string]string{"commands.md": commandsPage(), "metrics.md": metricsPage()} {
		path := filepath.Join(modules.Root(), "docs", "reference", name)
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
			t.Errorf("docs/reference/%s is not what the code says: run `make docs`", name)
		}
	}
}

func commandsPage() string {
	var index, sections strings.Builder
	var describe func(cmd *cobra.Command)
	describe = func(cmd *cobra.Command) {
		for _, sub := range cmd.Commands() {
			describe(sub)
		}
		if cmd.HasSubCommands() || cmd.Hidden {
			return
		}
		index.WriteString(row(fmt.Sprintf("[`%s`](#%s)", cmd.CommandPath(), strings.ReplaceAll(cmd.CommandPath(), " ", "-")), prose(cmd.Short)))
		sections.WriteString(commandSection(cmd))
	}
	describe(rootCommand())
	return generatedNote + `# Commands

This page lists every command and flag of ` + "`motley`. Each command prints the same with `--help`, and `motley --version` prints the version." + `
A command that fails says why on standard error, and exits with 1. ` + "`motley completion bash` prints a script for tab completion, as do `zsh`, `fish` and `powershell`." + `

| Command | What it does |
|---|---|
` + index.String() + sections.String()
}

func commandSection(cmd *cobra.Command) string {
	var out strings.Builder
	fmt.Fprintf(&out, "\n## %s\n\n```text\n%s\n```\n\n%s\n", cmd.CommandPath(), cmd.UseLine(), prose(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short+"."))))
	if cmd.Example != "" {
		out.WriteString("\n```sh\n")
		for line := range strings.Lines(strings.TrimRight(cmd.Example, "\n") + "\n") {
			out.WriteString(strings.TrimPrefix(line, "  "))
		}
		out.WriteString("```\n")
	}
	if cmd.HasAvailableFlags() {
		out.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(strings.TrimSuffix(value, "Array")))
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		out.WriteString(row("`"+name+"`", defaultOf(f), prose(usage)))
	})
	return out.String()
}

func defaultOf(f *pflag.Flag) string {
	switch {
	case f.Name == "cache-dir":
		return "`motley` in the user's cache folder" // The real one differs between machines.
	case slices.Contains([]string{"", "[]", "false", "0", "0s"}, f.DefValue):
		return ""
	}
	return "`" + f.DefValue + "`"
}

func metricsPage() string {
	var out strings.Builder
	out.WriteString(generatedNote + `# Metrics

Motley serves these metrics at ` + "`/metrics` on its `--http` address, beside the `go_*` and `process_*` metrics of any Go program." + `
A metric with a label has no series until there is something to report on, such as a group or a call.
[Monitoring](../guides/monitoring.md) describes the alerts and the dashboard that use them.

| Metric | Type | Labels | Meaning |
|---|---|---|---|
`)
	for _, d := range status.Definitions() {
		labels := ""
		if len(d.Labels) > 0 {
			labels = "`" + strings.Join(d.Labels, "`, `") + "`"
		}
		out.WriteString(row("`"+d.Name+"`", d.Type, labels, prose(d.Help)))
	}
	return out.String()
}

// prose keeps Markdown from reading a help text's characters as markup, except within its code spans.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("*", `\*`, "<", `\<`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.NewReplacer("|", `\|`, "\n", " ").Replace(cell)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}
