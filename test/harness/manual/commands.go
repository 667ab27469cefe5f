package manual

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// typed finds what follows a prompt in a transcript, with its continuation lines.
var typed = regexp.MustCompile(`(?m)^\$ ((?:.*(?:\\|\||&&)\n)*.*)`)

// synopsis takes the marks of choice out of a form such as `[--up|--down]`.
var synopsis = strings.NewReplacer("[", " ", "]", " ", "|", " ", `\`, " ")

// Calls returns the arguments of each call of a program in the code. It fails on a shell script that no shell could run.
func (c Code) Calls(program string) (calls [][]string, err error) {
	var commands [][]string
	switch {
	case c.Inline:
		first, _, _ := strings.Cut(c.Text, " | ")
		commands = [][]string{strings.Fields(synopsis.Replace(first))}
	case slices.Contains([]string{"sh", "shell", "bash"}, c.Language):
		commands, err = simpleCommands(c.Text)
	case slices.Contains([]string{"", "console", "text"}, c.Language):
		var script strings.Builder
		for _, match := range typed.FindAllStringSubmatch(c.Text, -1) {
			// A transcript does not show where a here-document ends and the output begins.
			command, _, _ := strings.Cut(match[1], "<<")
			script.WriteString(command + "\n")
		}
		commands, err = simpleCommands(script.String())
	}
	for _, command := range commands {
		for i, word := range command {
			// It may be run by another program, as in `kubectl exec POD -- motley` or `go run ./host/cmd/motley`.
			if path.Base(word) == program && (i == 0 || command[i-1] == "--" || (i == 2 && command[0] == "go" && command[1] == "run")) {
				calls = append(calls, command[i+1:])
				break
			}
		}
	}
	return calls, err
}

func simpleCommands(script string) (commands [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		if call, ok := n.(*syntax.CallExpr); ok {
			var command []string
			for _, word := range call.Args {
				command = append(command, script[word.Pos().Offset():word.End().Offset()])
			}
			commands = append(commands, command)
		}
		return true
	})
	return commands, nil
}
