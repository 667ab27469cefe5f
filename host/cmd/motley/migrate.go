package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/cli/migrate"
	"github.com/motley/motley/host/internal/text"
)

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Print what moves a running Cluster Autoscaler to Motley, and the way back",
		Long: "Print what moves a running Cluster Autoscaler to Motley, and the way back. Run `motley plan` first.\n\n" +
			"It reads only the Deployment, changes nothing, and prints no secret. The output is a shell script for you to read and run,\n" +
			"except that --to official-chart prints values to put beside your own.",
		Example: "  motley migrate > migrate.sh\n  sh migrate.sh\n  motley migrate --undo | sh",
		Args:    cobra.NoArgs,
	}
	m := migrate.Migration{Registry: publishedTo, Version: buildVersion()}
	flags, cluster, deployment := cmd.Flags(), &clusterFlags{}, &deploymentFlags{}
	cluster.add(flags, "the Deployment's `namespace`; by default all are searched")
	deployment.add(flags)
	flags.StringVar(&m.Image, "image", "", "Motley's `image`; by default the one that is in the pod already, or else this version's")
	flags.StringVar(&m.ClusterName, "cluster-name", "", "`name` with which plugins mark this cluster's new machines")
	flags.StringVar(&m.ChartPath, "chart", "deploy/chart", "Motley's `chart` as Helm takes it, for --to chart")
	target := flags.String("to", string(migrate.Patch), "patch adds Motley to the Deployment, official-chart does so through its values, and chart replaces it with Motley's chart")
	undo := flags.Bool("undo", false, "print what takes the patch out of the Deployment as it is now")
	format := flags.StringP("output", "o", "script", "script, or yaml or json for only the patch or the values")
	cmd.MarkFlagsMutuallyExclusive("undo", "to")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		form := strings.ToLower(*format)
		if !slices.Contains([]string{"script", "yaml", "json"}, form) {
			return fmt.Errorf("--output is script, yaml or json, not %q", *format)
		}
		m.Unset, m.Kubeconfig, m.Context = deployment.unset, cluster.kubeconfig, cluster.context
		waiting := startProgress("Reading Cluster Autoscaler's Deployment")
		m.Deployment, m.Neighbours, err = deployment.find(cmd.Context(), cluster)
		waiting.end()
		if err != nil {
			return err
		}
		var output migrate.Output
		if *undo {
			output, err = m.Undo()
		} else {
			output, err = m.To(migrate.Target(strings.ToLower(*target)))
		}
		if err != nil {
			return err
		}
		// Whoever pipes the script into a shell would not see its comments.
		for _, note := range output.Notes {
			const longest = 1000
			cmd.PrintErrln("Note:", text.Line(note, longest))
		}
		return printMigration(cmd.OutOrStdout(), output, form)
	}
	return cmd
}

func printMigration(w io.Writer, output migrate.Output, form string) error {
	if form == "json" {
		encoded, err := yaml.YAMLToJSON([]byte(output.YAML))
		if err != nil {
			return err
		}
		return printJSON(w, json.RawMessage(encoded))
	}
	printed := output.Script
	if form == "yaml" || printed == "" {
		printed = output.YAML
	}
	_, err := io.WriteString(w, printed)
	return err
}
