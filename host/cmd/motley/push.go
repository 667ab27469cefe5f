package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/cli/push"
	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/host/internal/text"
)

func pushCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push FILE",
		Short: "Put a module or a manifest into ConfigMaps, and print the running Motley's verdict",
		Example: "  motley plugin push acme.wasm.zst\n" +
			"  motley plugin push acme.wasm.zst --dry-run -o yaml -n kube-system > acme-configmaps.yaml",
		Args: cobra.ExactArgs(1),
	}
	var cluster clusterFlags
	flags := cmd.Flags()
	cluster.add(flags, findsNamespace)
	name, manifestPath := moduleFlags(flags)
	dryRunMode := flags.String("dry-run", "none", "touch no cluster, and print the ConfigMaps")
	flags.Lookup("dry-run").NoOptDefVal = "client" // As kubectl spells it.
	format := flags.StringP("output", "o", "", "yaml, to print whole ConfigMaps with --dry-run")
	timeout := flags.Duration("timeout", 2*time.Minute, "how long to wait for the verdict; 0 does not wait")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dryRun := *dryRunMode == "client" || *dryRunMode == "true"
		if !dryRun && *dryRunMode != "none" && *dryRunMode != "false" {
			return fmt.Errorf("--dry-run is client or none, not %q", *dryRunMode)
		}
		if *format != "" && (*format != "yaml" || !dryRun) {
			return errors.New("-o takes yaml, together with --dry-run")
		}
		files, err := push.Read(args[0], *manifestPath, *name)
		if err != nil {
			return err
		}
		if dryRun {
			return printConfigMaps(cmd.OutOrStdout(), files.ConfigMaps(cluster.namespace), *format == "yaml")
		}
		client, namespace, err := cluster.connect(cmd.Context())
		if err != nil {
			return err
		}
		stored, err := files.Apply(cmd.Context(), client, namespace)
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		if files.ManifestPath != "" {
			fmt.Fprintf(out, "Manifest: %s\n", files.ManifestPath)
		}
		fmt.Fprintf(out, "Applied %s to the namespace %s, in %d ConfigMap(s).\n", files.Name, namespace, len(stored))
		if *timeout == 0 {
			return nil
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		verdict, report, err := files.Verdict(ctx, client, stored[len(stored)-1])
		if err != nil {
			return err
		}
		return printVerdict(out, verdict, report)
	}
	return cmd
}

// moduleFlags adds the flags that say which plugin a file is.
func moduleFlags(flags *pflag.FlagSet) (name, manifestPath *string) {
	return flags.String("name", "", "the plugin's `name`; by default the manifest's, or the file's"),
		flags.String("manifest", "", "the manifest's `file`; by default NAME.yaml or plugin.yaml beside the module")
}

func printConfigMaps(w io.Writer, configMaps []*corev1.ConfigMap, whole bool) error {
	for _, configMap := range configMaps {
		printed := []byte("configmap/" + configMap.Name + " (dry run)\n")
		if whole {
			document, err := yaml.Marshal(configMap)
			if err != nil {
				return err
			}
			printed = append([]byte("---\n"), document...)
		}
		if _, err := w.Write(printed); err != nil {
			return err
		}
	}
	return nil
}

func printVerdict(w io.Writer, verdict status.Plugin, report status.Report) error {
	switch {
	case verdict.State == loader.Rejected && verdict.ActiveDigest != "":
		return fmt.Errorf("%s is rejected: %s\nThe revision from %s serves on", verdict.Name, verdict.Rejection, verdict.ActiveSource)
	case verdict.State == loader.Rejected:
		return fmt.Errorf("%s is rejected: %s", verdict.Name, verdict.Rejection)
	case verdict.State == loader.Off:
		fmt.Fprintf(w, "%s is off, as its manifest says.\n", verdict.Name)
		return nil
	}
	fmt.Fprintf(w, "%s is accepted, with the digest %s. It serves from Cluster Autoscaler's next loop.\n", verdict.Name, text.Line(verdict.ActiveDigest, 64))
	own := slices.DeleteFunc(report.Problems, func(p diagnose.Problem) bool { return p.Plugin != verdict.Name })
	_, err := io.WriteString(w, status.ProblemLines(own))
	return err
}
