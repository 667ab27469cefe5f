package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/ledger"
	"github.com/motley/motley/host/internal/replacer"
	"github.com/motley/motley/host/internal/requests"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/host/internal/text"
)

// replacing is one run of `motley replace`.
type replacing struct {
	cmd          *cobra.Command
	host         *runningHost
	outdated     string
	cancel       bool
	options      ledger.ReplaceOptions
	drainTimeout time.Duration
	timeout      time.Duration
}

// replacementKey names one Node of one request.
type replacementKey struct{ request, node string }

func replaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replace NODE... | --outdated GROUP | --cancel [NODE...]",
		Short: "Replace nodes with new ones, one at a time",
		Long: "Replace nodes with new ones, one at a time. Motley adds a machine, waits until its Node is Ready, drains the old Node, and deletes its machine.\n" +
			"The running Motley does the work, so it goes on if you interrupt this command. Run the command again to follow it.",
		Example: "  motley replace workers-5f2c9e0b71d3a846\n  motley replace --outdated workers\n  motley replace --cancel",
	}
	r := &replacing{cmd: cmd, host: runningHostFlags(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&r.outdated, "outdated", "", "replace the nodes of this `group` whose type, image or user data is outdated")
	flags.BoolVar(&r.cancel, "cancel", false, "stop replacing the named nodes, or all, and make them schedulable again")
	flags.BoolVar(&r.options.DrainFirst, "drain-first", false, "in a group at its maximum or at the cost cap, delete the old machine before adding the new one")
	flags.BoolVar(&r.options.DeleteLocalData, "delete-local-data", false, "also evict pods that have emptyDir or hostPath volumes")
	flags.BoolVar(&r.options.SkipFitCheck, "skip-fit-check", false, "also evict pods whose selectors, tolerations or volumes rule the new node out")
	flags.DurationVar(&r.drainTimeout, "drain-timeout", replacer.DefaultDrainTimeout, "how long a drain may take before it is undone")
	flags.DurationVar(&r.timeout, "timeout", replacer.Lifetime, "how long to follow the work; 0 does not wait")
	cmd.MarkFlagsMutuallyExclusive("outdated", "cancel")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return r.run(cmd.Context(), nodeNames(args)) }
	return cmd
}

// nodeNames also takes what `kubectl get nodes -o name` prints.
func nodeNames(args []string) (names []string) {
	for _, arg := range args {
		if name := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(arg)), "node/"); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (r *replacing) run(ctx context.Context, nodes []string) error {
	r.outdated = strings.TrimSpace(r.outdated)
	switch {
	case !r.cancel && (r.outdated == "") == (len(nodes) == 0):
		return errors.New("name the nodes to replace, or a group with --outdated")
	case r.timeout < 0:
		return errors.New("--timeout must not be negative")
	case r.drainTimeout < time.Second || r.drainTimeout > replacer.Lifetime:
		return fmt.Errorf("--drain-timeout is between 1s and %v", replacer.Lifetime)
	}
	r.options.Outdated, r.options.DrainSeconds = r.outdated != "", int(r.drainTimeout.Seconds())
	configMaps, _, err := r.host.connect(ctx)
	if err != nil {
		return err
	}
	store := requests.InConfigMap(configMaps)
	report, err := ask(ctx, r.host, "/status", fetchCurrent)
	if err != nil {
		return err
	}
	plan := r.replacements
	if r.cancel {
		plan = r.cancellations
	}
	earlier, err := requests.Read(ctx, store)
	if err != nil {
		return fmt.Errorf("reading %s: %w", store, err)
	}
	made, followed, err := plan(report, openReplacements(report, earlier), nodes)
	if err != nil || len(followed) == 0 {
		return err
	}
	if err := requests.Add(ctx, store, time.Now(), made...); err != nil {
		return err
	}
	if r.timeout == 0 {
		r.say("The request for %d node(s) is stored. `motley status` shows how it goes.", len(followed))
		return nil
	}
	return r.follow(ctx, followed)
}

// openReplacements returns those of the report, and those of requests that are too new to be in it.
func openReplacements(report status.Report, stored []requests.Request) []replacer.Status {
	const shownWithin = time.Minute
	open := slices.DeleteFunc(slices.Clone(report.Replacements), func(x replacer.Status) bool { return !x.Step.Open() })
	for _, req := range stored {
		reported := slices.ContainsFunc(report.Replacements, func(x replacer.Status) bool { return x.Request == req.ID })
		if req.Action != requests.Replace || reported || report.Time.Sub(req.At) > shownWithin {
			continue
		}
		for _, node := range req.Nodes {
			open = append(open, replacer.Status{Request: req.ID, Node: node, Step: ledger.Waiting, Cancellable: true})
		}
	}
	return open
}

// replacements asks only for the nodes that no earlier request has, and follows all.
func (r *replacing) replacements(report status.Report, open []replacer.Status, nodes []string) (_ []requests.Request, followed []replacementKey, _ error) {
	if !report.Active {
		return nil, nil, errors.New("no Cluster Autoscaler is calling Motley, so it replaces nothing now")
	}
	routes, err := runningRoutes(r.cmd, r.host)
	if err != nil {
		return nil, nil, err
	}
	if r.outdated != "" {
		if _, err := findGroup(report, r.outdated); err != nil {
			return nil, nil, err
		}
		if nodes = r.outdatedNodes(routes); len(nodes) == 0 {
			r.say("The group %s has no outdated node that Motley can replace.", r.outdated)
		}
	}
	req := requests.Request{Action: requests.Replace, ID: rand.Text()[:12], Options: r.options}
	for _, node := range nodes {
		if i := slices.IndexFunc(open, func(x replacer.Status) bool { return x.Node == node }); i >= 0 {
			r.say("%s is being replaced already, with the options of that request.", node)
			followed = append(followed, replacementKey{open[i].Request, node})
			continue
		}
		if err := checkReplaceable(routes, node); err != nil {
			return nil, nil, err
		}
		req.Nodes = append(req.Nodes, node)
	}
	if room := max(replacer.MostOpen-len(open), 0); len(req.Nodes) > room {
		if r.outdated == "" || room == 0 {
			return nil, nil, fmt.Errorf("at most %d nodes can wait to be replaced, and this request would make %d", replacer.MostOpen, len(open)+len(req.Nodes))
		}
		r.say("At most %d nodes can wait to be replaced. Run this command again for the other %d.", replacer.MostOpen, len(req.Nodes)-room)
		req.Nodes = req.Nodes[:room]
	}
	if len(req.Nodes) == 0 {
		return nil, followed, nil
	}
	for _, node := range req.Nodes {
		followed = append(followed, replacementKey{req.ID, node})
	}
	return []requests.Request{req}, followed, nil
}

func (r *replacing) outdatedNodes(routes []diagnose.Route) (nodes []string) {
	for _, route := range routes {
		switch {
		case route.Group != r.outdated || route.Outdated == "":
		case route.State == diagnose.Managed:
			nodes = append(nodes, route.Name)
		default:
			r.say("The node %s is %s, and is left as it is: %s", route.Name, route.State, route.Reason)
		}
	}
	return nodes
}

func checkReplaceable(routes []diagnose.Route, node string) error {
	i := slices.IndexFunc(routes, func(route diagnose.Route) bool { return route.Name == node })
	switch {
	case i < 0:
		return fmt.Errorf("there is no node %q; `motley route` lists them", node)
	case routes[i].State != diagnose.Managed:
		return fmt.Errorf("the node %s is %s, so Motley cannot replace it: %s", node, routes[i].State, routes[i].Reason)
	}
	return nil
}

func (r *replacing) cancellations(_ status.Report, open []replacer.Status, nodes []string) (made []requests.Request, followed []replacementKey, _ error) {
	for _, node := range nodes {
		if !slices.ContainsFunc(open, func(x replacer.Status) bool { return x.Node == node }) {
			return nil, nil, fmt.Errorf("the node %q is not being replaced", node)
		}
	}
	for _, x := range open {
		switch {
		case len(nodes) > 0 && !slices.Contains(nodes, x.Node):
		case !x.Cancellable:
			r.say("It is too late for %s: Motley has ordered the deletion of its machine.", x.Node)
		default:
			made = append(made, requests.Request{Action: requests.CancelReplace, ID: x.Request, Nodes: []string{x.Node}})
			followed = append(followed, replacementKey{x.Request, x.Node})
		}
	}
	if len(open) == 0 {
		r.say("No node is being replaced.")
	}
	return made, followed, nil
}

// say writes a line whose words may be a plugin's or a pod's.
func (r *replacing) say(format string, args ...any) {
	fmt.Fprintln(r.cmd.OutOrStdout(), text.Line(fmt.Sprintf(format, args...), 1000))
}
