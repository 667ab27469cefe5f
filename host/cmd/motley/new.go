package main

import (
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/mod/semver"

	"github.com/motley/motley/host/internal/cli/scaffold"
)

func newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Write a plugin that claims NAME://, with a manifest and a test",
		Long: "Write a Go module in ./NAME with a plugin that claims NAME://, a manifest and a test.\n\n" +
			"It requires the SDK at this binary's version. If that is not published or cannot be downloaded,\n" +
			"the module gets a copy of the SDK in third_party/motley.",
		Example: "  motley plugin new acme\n  motley plugin new acme --scaling",
		Args:    cobra.ExactArgs(1),
	}
	opts := scaffold.Options{Version: publishedVersion()}
	cmd.Flags().BoolVar(&opts.Scaling, "scaling", false, "add groups, create and delete, against a toy REST API")
	cmd.Flags().StringVar(&opts.Module, "module", "", "the Go module's `path`; by default example.com/NAME")
	cmd.Flags().StringVar(&opts.Checkout, "checkout", "", "take the SDK from the clone of Motley in this `folder`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts.Dir = args[0]
		return scaffold.Write(cmd.Context(), cmd.OutOrStdout(), opts)
	}
	return cmd
}

// publishedVersion is empty for a build from a clone, unless that is at a release: its commit may never have been pushed.
// Only a binary that `go install` took from a proxy has a checksum.
func publishedVersion() string {
	v := buildVersion()
	info, ok := debug.ReadBuildInfo()
	if (ok && info.Main.Sum != "") || (semver.Canonical(v) == v && semver.Prerelease(v) == "") {
		return v
	}
	return ""
}
