package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/motley/motley/host/internal/guard"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/host/internal/text"
)

// pausing is what pause and resume share.
type pausing struct {
	host     *runningHost
	stateDir string
	timeout  time.Duration
	up, down bool

	// These are set by begin. group is empty for all, and report nil unless a Motley has answered.
	group  string
	store  ledger.Store
	report *status.Report
}

func pausingFlags(cmd *cobra.Command, verb string) *pausing {
	p, flags := &pausing{host: runningHostFlags(cmd)}, cmd.Flags()
	flags.BoolVar(&p.up, "up", false, verb+" only scale-up")
	flags.BoolVar(&p.down, "down", false, verb+" only scale-down")
	flags.StringVar(&p.stateDir, "state-dir", "", "the state `folder` of a Motley that runs without a cluster")
	flags.DurationVar(&p.timeout, "timeout", time.Minute, "how long to wait for Motley to confirm; 0 neither waits nor checks the group's ID")
	return p
}

func pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause [GROUP]",
		Short: "Stop a group, or all groups, from scaling",
		Long: "Stop a group, or all groups, from scaling. Orders that are queued or being retried end, and a deletion that the cloud has begun is finished.\n" +
			"A pause outlasts restarts and upgrades, until its time is up or `motley resume` ends it.",
		Example: "  motley pause --reason \"etcd is being restored\"\n  motley pause aws/workers --down --for 2h",
		Args:    cobra.MaximumNArgs(1),
	}
	p := pausingFlags(cmd, "pause")
	reason := cmd.Flags().String("reason", "", "`text` that status and the history show with the pause")
	length := cmd.Flags().Duration("for", 0, "end the pause by itself after this `duration`, such as 30m or 2h")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case cmd.Flags().Changed("for") && *length <= 0:
			return errors.New("--for must be positive; leave it out for a pause that lasts until `motley resume`")
		case len(*reason) > requests.LongestReason:
			return fmt.Errorf("--reason has %d bytes, and may have %d", len(*reason), requests.LongestReason)
		}
		return p.pause(cmd.Context(), cmd.OutOrStdout(), args, *reason, *length)
	}
	return cmd
}

func (p *pausing) pause(ctx context.Context, out io.Writer, args []string, reason string, length time.Duration) error {
	if err := p.begin(ctx, args); err != nil {
		return err
	}
	if p.group != "" && p.report != nil {
		if _, err := findGroup(*p.report, p.group); err != nil {
			return err
		}
	}
	pause := guard.Pause{Group: p.group, Up: p.up, Down: p.down, Reason: text.Line(strings.TrimSpace(reason), requests.LongestReason), Since: time.Now().UTC()}
	if length > 0 {
		pause.Until = pause.Since.Add(length)
	}
	if err := requests.Pause(ctx, p.store, pause); err != nil {
		return explainDamage(err)
	}
	say(out, pause.Group, pause.String())
	if length > 0 {
		p.timeout = min(p.timeout, length) // Motley cannot confirm one that is over.
	}
	return p.confirm(ctx, out, func(inForce []guard.Pause) bool {
		return slices.ContainsFunc(inForce, pause.Equal)
	})
}

func resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume [GROUP]",
		Short: "End a group's pause, or every pause",
		Long:  "End a group's pause. Without a group, end every pause, including those of single groups.",
		Args:  cobra.MaximumNArgs(1),
	}
	p := pausingFlags(cmd, "resume")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return p.resume(cmd.Context(), cmd.OutOrStdout(), args) }
	return cmd
}

func (p *pausing) resume(ctx context.Context, out io.Writer, args []string) error {
	if err := p.begin(ctx, args); err != nil {
		return err
	}
	_, before := requests.ReadPauses(ctx, p.store)
	lifted, left, err := requests.Resume(ctx, p.store, time.Now(), p.group, p.up, p.down)
	if err != nil {
		return explainDamage(err)
	}
	if errors.Is(before, requests.ErrDamagedPauses) {
		_, err := fmt.Fprintln(out, "The damaged pauses are cleared, so no group is paused.")
		return err
	}
	for _, pause := range lifted {
		say(out, pause.Group, pause.Subject()+" is resumed")
	}
	if len(lifted) == 0 && p.group != "" && p.report != nil {
		if _, err := findGroup(*p.report, p.group); err != nil {
			return err
		}
	}
	for _, pause := range left {
		if (p.up && pause.Stops(p.group, guard.Up)) || (p.down && pause.Stops(p.group, guard.Down)) {
			return fmt.Errorf("the group %s stays paused, because %s; `motley resume` without a group ends that", p.group, pause)
		}
	}
	if len(lifted) == 0 {
		_, err := fmt.Fprintln(out, "There is no such pause.")
		return err
	}
	return p.confirm(ctx, out, func(inForce []guard.Pause) bool {
		return !slices.ContainsFunc(inForce, func(pause guard.Pause) bool { return slices.ContainsFunc(lifted, pause.Covers) })
	})
}

// begin finds where the pauses are kept, and asks Motley for its groups.
func (p *pausing) begin(ctx context.Context, args []string) (err error) {
	if !p.up && !p.down {
		p.up, p.down = true, true
	}
	if len(args) > 0 {
		p.group = strings.TrimSpace(args[0])
		if p.group == "" {
			return errors.New("the group's ID is empty; leave it out to mean all groups")
		}
	}
	if p.store, err = p.findStore(ctx); err != nil || p.timeout == 0 {
		return err
	}
	switch report, err := ask(ctx, p.host, "/status", status.Fetch); {
	case err == nil:
		p.report = &report
	case errors.Is(err, status.ErrNoReport):
		return fmt.Errorf("%w. To go ahead before Motley has ever run there, pass --timeout=0", err)
	}
	return nil // A pause is often wanted while Motley is in trouble.
}

func (p *pausing) findStore(ctx context.Context) (ledger.Store, error) {
	// A Motley that has both keeps only its ledger in the folder.
	if p.stateDir != "" && p.host.clusterFlags == (clusterFlags{}) {
		p.host.http = cmp.Or(p.host.http, defaultHTTP)
		_, err := os.Stat(p.stateDir)
		return requests.PausesInFolder(p.stateDir), err
	}
	configMaps, _, err := p.host.connect(ctx)
	if errors.Is(err, errNoCluster) {
		err = fmt.Errorf("%w; for a Motley that runs without one, pass its --state-dir", err)
	}
	return requests.PausesInConfigMap(configMaps), err
}

// confirm waits until the pauses that Motley reports are as they should be.
func (p *pausing) confirm(ctx context.Context, out io.Writer, done func([]guard.Pause) bool) error {
	const pollEvery = 100 * time.Millisecond
	if p.timeout == 0 {
		return nil
	}
	for deadline := time.Now().Add(p.timeout); p.report != nil && p.report.AsOf(time.Now()).Ended == ""; {
		if time.Now().After(deadline) {
			return fmt.Errorf("that is stored in %s, but Motley has not confirmed it within %v; see `motley status`", p.store, p.timeout)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
		report, err := ask(ctx, p.host, "/status", status.Fetch)
		if err != nil {
			return fmt.Errorf("that is stored in %s, but Motley has not confirmed it: %w", p.store, err)
		}
		p.report = &report
		if done(report.Pauses) {
			_, err := fmt.Fprintln(out, "Motley has confirmed it.")
			return err
		}
	}
	_, err := fmt.Fprintf(out, "No running Motley has answered to confirm it. It is stored in %s, which Motley reads before it changes anything.\n", p.store)
	return err
}

func say(out io.Writer, group, what string) {
	if group == "" {
		what = strings.ToUpper(what[:1]) + what[1:]
	} else {
		what = "Group " + group + ": " + what
	}
	fmt.Fprintln(out, text.Line(what, 1000))
}

func explainDamage(err error) error {
	if errors.Is(err, requests.ErrDamagedPauses) {
		return fmt.Errorf("%w\nMotley changes nothing meanwhile. `motley resume`, without a group or a direction, clears it", err)
	}
	return err
}
