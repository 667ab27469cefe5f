package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/motley/motley/host/internal/cli/push"
)

func pushCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "push FILE",
		Short: "Put a module or a manifest into ConfigMaps, and print the running Motley's verdict",
		Example: "  motley plugin push acme.wasm.zst\n" +
			"  motley plugin push acme.wasm.zst --dry-run -o yaml -n kube-system > acme-configmaps.yaml",
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	target := addDeliveryFlags(flags)
	name, manifestPath := moduleFlags(flags)
	signatures := signatureFlag(flags)
	dryRunMode := flags.String("dry-run", "none", "touch no cluster, and print the ConfigMaps")
	flags.Lookup("dry-run").NoOptDefVal = "client" // As kubectl spells it.
	format := flags.StringP("output", "o", "", "yaml, to print whole ConfigMaps with --dry-run")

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
		if err := errors.Join(files.CheckDeliverable(), files.ReadSignatures(args[0], *signatures)); err != nil {
			return err
		}
		if warning := files.Warning(); warning != "" {
			cmd.PrintErrln("Warning:", warning)
		}
		if dryRun {
			return printConfigMaps(cmd.OutOrStdout(), files.ConfigMaps(target.namespace), *format == "yaml")
		}
		delivery, err := target.connect(cmd)
		if err != nil {
			return err
		}
		return delivery.Push(cmd.Context(), files)
	}
	return cmd
}

// deliveryFlags are those that push and rollback share.
type deliveryFlags struct {
	clusterFlags
	timeout               time.Duration
	keepRejected, confirm bool
}

func addDeliveryFlags(flags *pflag.FlagSet) *deliveryFlags {
	f := &deliveryFlags{}
	f.add(flags, findsNamespace)
	flags.DurationVar(&f.timeout, "timeout", 2*time.Minute, "how long to wait for the verdict; 0 does not wait")
	flags.BoolVar(&f.keepRejected, "keep-rejected", false, "leave a rejected revision in place, to be tried again or accepted; by default the previous one is put back")
	flags.BoolVar(&f.confirm, "confirm", false, "ask before widening the plugin's grants; no input means no")
	return f
}

func (f *deliveryFlags) connect(cmd *cobra.Command) (*push.Delivery, error) {
	client, namespace, err := f.clusterFlags.connect(cmd.Context())
	if err != nil {
		return nil, err
	}
	delivery := &push.Delivery{
		ConfigMaps: client, Namespace: namespace, Out: cmd.OutOrStdout(), Timeout: f.timeout, KeepRejected: f.keepRejected,
		Waiting: func(what string) func() { return startProgress(what).end },
	}
	if f.confirm {
		delivery.Confirm = func() bool { return confirmed(cmd) }
	}
	return delivery, nil
}

func confirmed(cmd *cobra.Command) bool {
	cmd.PrintErr("Go on? [y/N] ")
	answers := make(chan string, 1)
	// A read cannot be interrupted, and Ctrl-C must still end the command.
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // No input is no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-cmd.Context().Done():
		return false
	}
}

// moduleFlags adds the flags that say which plugin a file is.
func moduleFlags(flags *pflag.FlagSet) (name, manifestPath *string) {
	return flags.String("name", "", "the plugin's `name`; by default the manifest's, or the file's"),
		flags.String("manifest", "", "the manifest's `file`; by default NAME.yaml or plugin.yaml beside the module")
}

func signatureFlag(flags *pflag.FlagSet) *[]string {
	return flags.StringArray("signature", nil, "`file` that cosign sign-blob wrote for the module; by default FILE.sigstore.json, FILE.bundle or FILE.sig (repeatable)")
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
