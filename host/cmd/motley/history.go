package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/journal"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/status"
)

func historyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [GROUP]",
		Short: "Show which machines were made or deleted, when and why",
		Long: "Show Motley's last changes, refusals and pauses, oldest first.\n" +
			"They come from the ledger, so Motley need not be running. With --http, they come from its memory.",
		Args: cobra.MaximumNArgs(1),
	}
	host, format := runningHostFlags(cmd), outputFlag(cmd)
	stateDir := cmd.Flags().String("state-dir", "", "read the ledger in this `folder`, for a Motley that runs with --state-dir")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args = trimmed(args)
		history, err := readHistory(cmd.Context(), host, *stateDir, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if len(args) > 0 {
			history = slices.DeleteFunc(history, func(c ledger.Change) bool { return !concerns(c, args[0]) })
		}
		switch {
		case *format == formatJSON:
			return printJSON(cmd.OutOrStdout(), append([]ledger.Change{}, history...))
		case len(history) > 0:
			return status.PrintHistory(cmd.OutOrStdout(), history)
		case len(args) > 0:
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The history has nothing about the group %q. `motley status` lists the groups' IDs.\n", args[0])
		default:
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "The history is empty.")
		}
		return err
	}
	return cmd
}

// concerns is true for the group's own lines, and for the pauses of all groups.
func concerns(c ledger.Change, group string) bool {
	return c.Group == group || (c.Group == "" && (c.Action == string(journal.Paused) || c.Action == string(journal.Resumed)))
}

func readHistory(ctx context.Context, host *runningHost, stateDir string, warnings io.Writer) ([]ledger.Change, error) {
	if stateDir != "" {
		if _, err := os.Stat(stateDir); err != nil {
			return nil, fmt.Errorf("--state-dir: %w", err)
		}
		history, _, err := historyIn(ctx, ledger.File(filepath.Join(stateDir, ledger.StateKey)))
		return history, err
	}
	return ask(ctx, host, "/history", func(ctx context.Context, configMaps typedv1.ConfigMapInterface) ([]ledger.Change, error) {
		history, written, err := historyIn(ctx, ledger.ConfigMap{Client: configMaps, Name: source.StateConfigMap, Key: ledger.StateKey})
		if err != nil {
			return nil, err
		}
		report, err := status.Fetch(ctx, configMaps)
		if err != nil && !written {
			return nil, err
		}
		if report.Active && (!report.LedgerOK || !written) {
			fmt.Fprintf(warnings, "Motley does not keep its ledger in the ConfigMap %s now, so changes may be missing. Pass --http to ask Motley itself.\n", source.StateConfigMap)
		}
		return history, nil
	})
}

// historyIn also reports whether any Motley has written the ledger.
func historyIn(ctx context.Context, store ledger.Store) (_ []ledger.Change, written bool, _ error) {
	state, err := ledger.Load(ctx, store)
	if err != nil {
		return nil, false, fmt.Errorf("reading the ledger in %s: %w", store, err)
	}
	return state.History, state.Holder != "", nil
}
