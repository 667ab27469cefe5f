package main

import (
	"github.com/spf13/cobra"

	"github.com/motley/motley/host/internal/cli/build"
)

func buildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build [PACKAGE]...",
		Short: "Compile and pack plugins into the current folder",
		Long: "Compile Go plugins, and leave each in the current folder as NAME.wasm.zst, or as NAME.wasm.br\n" +
			"where only that fits one ConfigMap. The same source, Go and Motley give the same bytes.\n\n" +
			"PACKAGE is a folder, an import path or PATH@VERSION, and may end in /... for every main package below.\n" +
			"NAME is the name in the package's plugin.yaml, or else the last element of its import path.",
		Example: "  motley plugin build\n  motley plugin build ../acme\n  motley plugin build example.com/plugins/...@v1.2.0",
	}
	mustFit := cmd.Flags().Bool("must-fit", false, "fail if a module needs more than one ConfigMap")
	cmd.RunE = func(cmd *cobra.Command, packages []string) error {
		if len(packages) == 0 {
			packages = []string{"."}
		}
		return build.Run(cmd.Context(), cmd.OutOrStdout(), packages, *mustFit)
	}
	return cmd
}
