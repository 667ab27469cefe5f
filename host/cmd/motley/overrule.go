package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/host/internal/text"
)

// overruling is a command that sets one of the guard's refusals aside.
type overruling struct {
	// requests finds in the report what the arguments name.
	requests func(r status.Report, args []string) ([]requests.Request, error)
	// outcome is empty while Motley has not acted on the requests.
	outcome func(r status.Report, made []requests.Request) (string, error)
}

func releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release GROUP MACHINE...",
		Short: "Delete machines that Motley keeps for lack of evidence",
		Long: "Delete machines that have no Node, and that Motley keeps because it cannot tell that they are this cluster's.\n" +
			"`motley status` names them. A machine goes by its name, its ID or its provider ID.",
		Example: "  motley release workers workers-5f2c9e0b71d3a846\n  motley release workers --all",
		Args:    cobra.MinimumNArgs(1),
	}
	all := cmd.Flags().Bool("all", false, "release every kept machine of the group")
	return overruling{
		requests: func(r status.Report, args []string) ([]requests.Request, error) {
			return releases(r, args[0], args[1:], *all)
		},
		outcome: func(r status.Report, made []requests.Request) (string, error) {
			for _, m := range r.Kept {
				i := slices.IndexFunc(made, func(req requests.Request) bool { return req.Group == m.Group && req.Machine == m.ID })
				if i >= 0 && made[i].Since.Equal(m.Since) {
					return "", nil
				} else if i >= 0 {
					return "", fmt.Errorf("%s is kept again; `motley status` says why", m.ProviderID)
				}
			}
			return fmt.Sprintf("Motley is deleting %d machine(s) of the group %s.", len(made), made[0].Group), nil
		},
	}.attach(cmd)
}

func releases(r status.Report, group string, names []string, all bool) ([]requests.Request, error) {
	if all == (len(names) > 0) {
		return nil, errors.New("name the group and its machines, or the group and --all")
	}
	if _, err := findGroup(r, group); err != nil {
		return nil, err
	}
	kept := slices.DeleteFunc(slices.Clone(r.Kept), func(m diagnose.KeptMachine) bool { return m.Group != group })
	if len(kept) == 0 {
		return nil, fmt.Errorf("the group %q has no kept machine", group)
	}
	if !r.Active {
		return nil, errors.New("no Cluster Autoscaler is calling Motley, so it deletes nothing now")
	}
	chosen := kept
	if !all {
		chosen = nil
	}
	for _, name := range names {
		named := slices.DeleteFunc(slices.Clone(kept), func(m diagnose.KeptMachine) bool {
			return m.ID != name && m.ProviderID != name && !strings.EqualFold(m.Name, name)
		})
		switch len(named) {
		case 0:
			return nil, fmt.Errorf("the group %q has no kept machine %q; `motley status` names those that it has", group, name)
		case 1:
			chosen = append(chosen, named[0])
		default:
			return nil, fmt.Errorf("%d kept machines go by %q; give the provider ID", len(named), name)
		}
	}
	var made []requests.Request
	for _, m := range chosen {
		made = append(made, requests.Request{Action: requests.Release, Group: m.Group, Machine: m.ID, Since: m.Since})
	}
	return made, nil
}

// trimmed drops the carriage return that a name keeps from a list that was saved on Windows, and spaces around it.
func trimmed(names []string) (clean []string) {
	for _, name := range names {
		clean = append(clean, strings.TrimSpace(name))
	}
	return clean
}

// findGroup names the ID that may have been meant, since one usually starts with its plugin's name.
func findGroup(r status.Report, id string) (diagnose.GroupStatus, error) {
	hint := "`motley status` lists them"
	for _, g := range r.Groups {
		if g.ID == id {
			return g, nil
		}
		if strings.EqualFold(path.Base(g.ID), path.Base(id)) {
			hint = "there is " + g.ID
		}
	}
	return diagnose.GroupStatus{}, fmt.Errorf("there is no group %q; %s", id, hint)
}

func thawCommand() *cobra.Command {
	return overruling{
		requests: func(r status.Report, args []string) ([]requests.Request, error) {
			switch g, err := findGroup(r, args[0]); {
			case err != nil:
				return nil, err
			case g.Frozen == "":
				return nil, fmt.Errorf("the group %s is not frozen", g.ID)
			case g.SurprisedAt.IsZero():
				return nil, fmt.Errorf("the group %s thaws only when the cause is gone: %s", g.ID, g.Frozen)
			default:
				return []requests.Request{{Action: requests.Thaw, Group: g.ID, Since: g.SurprisedAt}}, nil
			}
		},
		outcome: func(r status.Report, made []requests.Request) (string, error) {
			switch g, err := findGroup(r, made[0].Group); {
			case err != nil:
				return "", err
			case g.SurprisedAt.Equal(made[0].Since):
				return "", nil
			case g.Frozen != "":
				return "", fmt.Errorf("the group %s is frozen for another cause: %s", g.ID, g.Frozen)
			default:
				return "The group " + made[0].Group + " is thawed.", nil
			}
		},
	}.attach(&cobra.Command{
		Use:   "thaw GROUP",
		Short: "Take a surprising listing as it is, and let its group scale again",
		Long: "Take a surprising listing as it is, and let its group scale again.\n" +
			"The machines that it lacks stop counting. Those that it added are still never deleted for lacking a Node.",
		Args: cobra.ExactArgs(1),
	})
}

func acceptCommand() *cobra.Command {
	return overruling{
		requests: func(r status.Report, args []string) ([]requests.Request, error) {
			for _, o := range r.Objections {
				if strings.EqualFold(o.Plugin, args[0]) {
					return []requests.Request{{Action: requests.Accept, Plugin: o.Plugin, Fingerprint: o.Fingerprint}}, nil
				}
			}
			if !slices.ContainsFunc(r.Plugins, func(p status.Plugin) bool { return strings.EqualFold(p.Name, args[0]) }) {
				return nil, fmt.Errorf("there is no plugin %q; `motley status` lists them", args[0])
			}
			return nil, fmt.Errorf("no revision of the plugin %q is rejected for losing, respelling or adding machines", args[0])
		},
		outcome: func(r status.Report, made []requests.Request) (string, error) {
			i := slices.IndexFunc(r.Plugins, func(p status.Plugin) bool { return p.Name == made[0].Plugin })
			switch {
			case slices.ContainsFunc(r.Objections, func(o diagnose.Objection) bool { return o.Fingerprint == made[0].Fingerprint }):
				return "", nil
			case i < 0 || r.Plugins[i].State == loader.Active:
				return made[0].Plugin + " is accepted. It serves from Cluster Autoscaler's next loop.", nil
			case r.Plugins[i].State == loader.Rejected && !r.Plugins[i].NeedsAccept():
				return "", fmt.Errorf("%s is rejected for another cause: %s", made[0].Plugin, r.Plugins[i].Rejection)
			}
			return "", nil
		},
	}.attach(&cobra.Command{
		Use:   "accept NAME",
		Short: "Load a revision that was rejected for losing, respelling or adding machines",
		Args:  cobra.ExactArgs(1),
	})
}

func (o overruling) attach(cmd *cobra.Command) *cobra.Command {
	host := runningHostFlags(cmd)
	stateDir := cmd.Flags().String("state-dir", "", "the state `folder` of a Motley that runs without a cluster")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "how long to wait for Motley to act; 0 does not wait")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		store, err := requestStore(ctx, host, *stateDir)
		if err != nil {
			return err
		}
		report, err := ask(ctx, host, "/status", status.Fetch)
		if err != nil {
			return err
		}
		made, err := o.requests(report, trimmed(args))
		if err != nil {
			return err
		}
		if err := requests.Add(ctx, store, time.Now(), made...); err != nil || *timeout == 0 {
			return err
		}
		outcome, err := o.await(ctx, host, made, *timeout)
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text.Line(outcome, 1000))
		}
		return err
	}
	return cmd
}

// requestStore also points host at the Motley on this machine, if that is the one meant.
func requestStore(ctx context.Context, host *runningHost, stateDir string) (ledger.Store, error) {
	if stateDir != "" {
		host.http = cmp.Or(host.http, defaultHTTP)
		_, err := os.Stat(stateDir)
		return requests.InFolder(stateDir), err
	}
	configMaps, _, err := host.connect(ctx)
	if errors.Is(err, errNoCluster) {
		err = fmt.Errorf("%w; for a Motley that runs without one, pass its --state-dir", err)
	}
	return requests.InConfigMap(configMaps), err
}

func (o overruling) await(ctx context.Context, host *runningHost, made []requests.Request, timeout time.Duration) (string, error) {
	const pollEvery = 500 * time.Millisecond
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(pollEvery):
		}
		report, err := ask(ctx, host, "/status", status.Fetch)
		if err != nil {
			return "", err
		}
		if outcome, err := o.outcome(report, made); outcome != "" || err != nil {
			return outcome, err
		}
	}
	return "", fmt.Errorf("the request is stored, but Motley has not acted on it within %v; see `motley status`", timeout)
}
