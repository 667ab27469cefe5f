package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/motley/motley/host/internal/backend"
	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/status"
)

func costCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cost",
		Short: "Show what each group costs an hour, and the cap",
		Long: "Show what each group costs an hour, with the machines that are ordered.\n" +
			"Prices are the plugins', or those of a manifest's overrides, times the manifest's priceFactor.",
		Args: cobra.NoArgs,
	}
	host, format := runningHostFlags(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := ask(cmd.Context(), host, "/status", status.Fetch)
		if err != nil {
			return err
		}
		if report.Cost.Groups == nil {
			return fmt.Errorf("the running Motley, %s, reports no cost; upgrade it", report.Version)
		}
		if !report.Ready && report.Ended == "" {
			return errors.New("the running Motley is still starting, so it does not know what its groups cost yet")
		}
		fmt.Fprint(cmd.ErrOrStderr(), report.Staleness(time.Now()))
		if *format == formatJSON {
			return printJSON(cmd.OutOrStdout(), report.Cost)
		}
		return status.PrintCost(cmd.OutOrStdout(), report.Cost)
	}
	return cmd
}

// costCap is the value of --max-hourly-cost. The amount stays nil if the flag is left out.
type costCap struct{ amount **float64 }

func (c costCap) String() string {
	if *c.amount == nil {
		return ""
	}
	return guard.Amount(**c.amount)
}

func (costCap) Type() string { return "amount" }

func (c costCap) Set(value string) error {
	amount, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if inRange := amount >= 0 && amount <= backend.HighestPrice; err != nil || !inRange {
		return fmt.Errorf("it is 0 or a positive number, without a currency, such as 12.50, and at most %s", guard.Amount(backend.HighestPrice))
	}
	*c.amount = &amount
	return nil
}
