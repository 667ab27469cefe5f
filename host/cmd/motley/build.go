package main

import (
	"fmt"
	"os"
	"path"

	"github.com/spf13/cobra"

	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/internal/wasmbuild"
)

func buildCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "build PACKAGE...", Short: "Compile and pack plugins into the current folder", Args: cobra.MinimumNArgs(1)}
	mustFit := cmd.Flags().Bool("must-fit", false, "fail if a module needs more than one ConfigMap")
	cmd.RunE = func(cmd *cobra.Command, packages []string) error {
		for _, pkg := range packages {
			wasm, err := wasmbuild.Build(cmd.Context(), "", pkg)
			if err != nil {
				return err
			}
			packed, ending, err := pack.Pack(wasm)
			if err != nil {
				return err
			}
			file := path.Base(pkg) + ending
			fmt.Fprintf(cmd.OutOrStdout(), "%s: %d of %d bytes\n", file, len(packed), pack.ConfigMapSize)
			if *mustFit && len(packed) > pack.ConfigMapSize {
				return fmt.Errorf("%s does not fit one ConfigMap", file)
			}
			if err := os.WriteFile(file, packed, 0o644); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}
