package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/motley/motley/test/harness/manual"
	"github.com/motley/motley/test/harness/modules"
)

func TestEveryCommandInTheDocsExists(t *testing.T) {
	makefile, err := os.ReadFile(filepath.Join(modules.Root(), "Makefile"))
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range manual.Pages(t) {
		for _, code := range page.Code {
			if err := checkCommands(code, string(makefile)); err != nil {
				t.Errorf("%s: %v", code.Place, err)
			}
		}
	}
}

func TestWrongCommandsAreFound(t *testing.T) {
	const makefile = "test: plugins\n\tgo test -run '$(RUN)'\n"
	for markdown, want := range map[string]string{
		"```sh\nA=b bin/motley status -n x \\\n --check | grep --nope # --nope\nmake test RUN=x\n```": "",
		"`motley status [--check|--http]`, `motley plugin` and `motley --version`":                    "",
		"```sh\necho \"$(motley status \\\n --nope)\"\n```":                                           "unknown flag: --nope",
		"```console\n$ kubectl exec pod -- motley status -Z\nmotley: output\n```":                     "unknown shorthand flag: 'Z'",
		"```sh\ngo run ./host/cmd/motley status --http\n```":                                          "needs an argument",
		"```sh\nmotley status 'open\n```":                                                             "closing quote",
		"`motley plugin nope`":                                                                        "no command nope",
		"`motley nope`":                                                                               "no command nope",
		"```sh\ncd x && make plugins\n```":                                                            "no target plugins",
		"`make test RUNS=x`":                                                                          "no variable RUNS",
	} {
		var faults error
		for _, code := range manual.Parse("", []byte(markdown)).Code {
			faults = errors.Join(faults, checkCommands(code, makefile))
		}
		if (faults == nil) != (want == "") || !strings.Contains(fmt.Sprint(faults), want) {
			t.Errorf("%q: got %v, want %q", markdown, faults, want)
		}
	}
}

func checkCommands(code manual.Code, makefile string) (faults error) {
	for program, check := range map[string]func(args []string) error{
		"motley": func(args []string) error { return checkMotley(args, code.Inline) },
		"make":   func(args []string) error { return checkMake(args, makefile) },
	} {
		calls, err := code.Calls(program)
		if err != nil {
			return fmt.Errorf("a shell cannot read this block: %w", err)
		}
		for _, args := range calls {
			if err := check(args); err != nil {
				faults = errors.Join(faults, fmt.Errorf("%s %s: %w", program, strings.Join(args, " "), err))
			}
		}
	}
	return faults
}

// checkMotley reads no flag's value, since many are placeholders. Within a sentence, a flag may be named without one.
func checkMotley(args []string, inSentence bool) error {
	if slices.Equal(args, []string{"compile-module"}) {
		return nil // The compiler's child process takes this before the command line is read.
	}
	root := rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	cmd, rest, _ := root.Find(args) // An unknown command is left over below.
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	err := cmd.Flags().ParseAll(rest, func(*pflag.Flag, string) error { return nil })
	if _, bare := errors.AsType[*pflag.ValueRequiredError](err); err != nil && (!bare || !inSentence) {
		return err
	}
	if left := cmd.Flags().Args(); cmd.HasSubCommands() && len(left) > 0 && !isPlaceholder(left[0]) {
		return fmt.Errorf("%s has no command %s", cmd.CommandPath(), left[0])
	}
	return nil
}

func checkMake(args []string, makefile string) error {
	for _, arg := range slices.DeleteFunc(slices.Clone(args), isPlaceholder) {
		name, _, isVariable := strings.Cut(arg, "=")
		switch {
		case strings.HasPrefix(arg, "-"):
		case isVariable && !regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+`\b`).MatchString(makefile):
			return fmt.Errorf("the Makefile has no variable %s", name)
		case !isVariable && !regexp.MustCompile(`(?m)^([\w-]+ )*`+regexp.QuoteMeta(name)+`( [\w-]+)*:`).MatchString(makefile):
			return fmt.Errorf("the Makefile has no target %s", name)
		}
	}
	return nil
}

var isPlaceholder = regexp.MustCompile(`^([A-Z]+|…)$`).MatchString
