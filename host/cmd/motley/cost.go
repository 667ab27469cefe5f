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
		fmt.Fprint(cmd.ErrOrStderr(), report.Staleness(time.Now()))
		if *format == formatJSON {
			return printJSON(cmd.OutOrStdout(), report.Cost)
		}
		return status.PrintCost(cmd.OutOrStdout(), report.Cost)
	}
	return cmd
}

// costCap is the value of --max-hourly-cost. It is zero only if the flag is left out, since 0 could mean no cap as well as no machines.
type costCap float64

func (c *costCap) String() string { return guard.Amount(float64(*c)) }
func (*costCap) Type() string     { return "amount" }

func (c *costCap) Set(value string) error {
	amount, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	switch {
	case err == nil && amount == 0:
		return errors.New("leave the flag out for no cap, or run `motley pause --up` to buy nothing")
	case err == nil && amount > 0 && amount <= backend.HighestPrice:
		*c = costCap(amount)
		return nil
	}
	return errors.New("it is a positive number without a currency, such as 12.50")
}
