package main

import (
	"errors"

	"github.com/spf13/cobra"
)

func rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback NAME",
		Short: "Go back to a revision that push has kept, and print the running Motley's verdict",
		Example: "  motley plugin rollback acme\n" +
			"  motley plugin rollback acme --list\n" +
			"  motley plugin rollback acme --to-revision 3",
		Args: cobra.ExactArgs(1),
	}
	flags := addDeliveryFlags(cmd.Flags())
	number := cmd.Flags().Int("to-revision", 0, "the revision's `number`; by default the newest that differs from the current one")
	list := cmd.Flags().Bool("list", false, "print the kept revisions, and change nothing")
	cmd.MarkFlagsMutuallyExclusive("to-revision", "list")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args = trimmed(args)
		if *number < 0 {
			return errors.New("--to-revision takes a number that --list shows")
		}
		delivery, err := flags.connect(cmd)
		if err != nil {
			return err
		}
		if *list {
			return delivery.List(cmd.Context(), args[0])
		}
		return delivery.Rollback(cmd.Context(), args[0], *number)
	}
	return cmd
}
