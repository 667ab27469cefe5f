package diagnose

import (
	"slices"
	"strings"

	"github.com/motley/motley/host/internal/text"
)

// Commands writes the commands by which an operator overrules the guard, ready to paste.
type Commands struct {
	// Flags makes a command reach this Motley. It is empty where none can.
	Flags []string
}

// Release is the next step for a kept machine.
func (c Commands) Release(group, machine string) string {
	return c.advise("If it should go", "delete it in the cloud", "release", group, machine)
}

// Thaw is the next step for a group whose listing is a surprise.
func (c Commands) Thaw(group string) string {
	return c.advise("If the listing is right", "restart Motley", "thaw", group)
}

// Accept is the next step for a revision that met an objection.
func (c Commands) Accept(plugin string) string {
	return c.advise("If the change is meant", "restart Motley", "plugin accept", plugin)
}

func (c Commands) advise(condition, otherwise, command string, args ...string) string {
	if len(c.Flags) == 0 {
		return condition + ", " + otherwise + ": `motley " + command + "` needs a Motley that runs with --namespace or --state-dir."
	}
	words := slices.Concat(args, c.Flags)
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		words = slices.Concat(c.Flags, []string{"--"}, args)
	}
	return condition + ", run `motley " + command + " " + text.ShellWords(words...) + "`."
}
