package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/cli/check"
	"github.com/motley/motley/host/internal/cli/push"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/internal/rehearsal"
	"github.com/motley/motley/sdk/abi"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE [PROVIDER_ID]...",
		Short: "Run a module in the sandbox against the plugin contract",
		Long: "Run a module in the sandbox against the plugin contract, and show its settings, and what it claims and asks for.\n\n" +
			"By default nothing is sent anywhere, so a stranger's plugin is safe to look at. With --online, its manifest\n" +
			"may be trusted like one in --plugins: it can send this shell's variables and files to the URLs that it names.\n" +
			"Nothing changes in any cloud without --rehearse, which creates real machines and deletes them.",
		Example: "  motley plugin check acme.wasm.zst acme://7\n" +
			"  motley plugin check acme.wasm.zst --online -n kube-system\n" +
			"  motley plugin check acme.wasm.zst --rehearse small -n kube-system --cluster-name staging",
		Args: cobra.MinimumNArgs(1),
	}
	var cluster clusterFlags
	var opts check.Options
	flags := cmd.Flags()
	settings := pluginFlags(flags)
	allowFlags(flags, settings)
	name, manifestPath := moduleFlags(flags)
	signatures := signatureFlag(flags)
	cluster.add(flags, "with --online, read the manifest's Secrets from this `namespace`")
	nodeFile := flags.StringP("filename", "f", "", "also ask about the nodes in this `file`, as kubectl get nodes -o json prints them; - is standard input")
	secretsFile := flags.String("secrets", "", "read the manifest's Secrets from this `file`, as kubectl get secret -o yaml prints them")
	flags.StringVar(&opts.Source, "source", "", "judge the manifest as serve would from a configmap or the directory; by default, as from a configmap if it names a Secret and nothing of the host's")
	flags.BoolVar(&opts.Trace, "trace", false, "print each of the plugin's requests, with secrets masked")
	flags.BoolVar(&opts.Online, "online", false, "let the plugin read from its cloud, to check its groups")
	flags.BoolVar(&opts.AllowPost, "allow-post", false, "let a listing send POST, for an API that reads that way")
	flags.StringVar(&opts.Rehearse, "rehearse", "", "go online, and create and delete machines in this `group`, which nothing else should be scaling")
	flags.IntVar(&opts.Machines, "machines", 0, "how many machines a rehearsal adds at once; by default 3, or 1 in a group that the cloud runs")
	flags.DurationVar(&opts.Hold, "hold", 0, "leave the rehearsal's first machine running for so long, to see it join the cluster")
	flags.DurationVar(&opts.Patience, "timeout", 10*time.Minute, "how long a rehearsal waits for each step")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("rehearse") && opts.Rehearse == "" {
			return errors.New("--rehearse takes the name of a group")
		}
		if opts.Rehearse == "" && (flags.Changed("machines") || flags.Changed("hold")) {
			return errors.New("--machines and --hold go with --rehearse")
		}
		if flags.Changed("machines") && (opts.Machines < 1 || opts.Machines > rehearsal.MostMachines) {
			return fmt.Errorf("--machines is from 1 to %d", rehearsal.MostMachines)
		}
		opts.Source = strings.ToLower(opts.Source)
		if opts.Source != "" && opts.Source != check.ConfigMap && opts.Source != check.Directory {
			return fmt.Errorf("--source is %s or %s, not %q", check.ConfigMap, check.Directory, opts.Source)
		}
		files, err := push.Read(args[0], *manifestPath, *name)
		if err != nil {
			return err
		}
		if len(settings.TrustedKeys) > 0 {
			opts.Source = cmp.Or(opts.Source, check.ConfigMap) // A module in the directory needs no signature.
			if err := files.ReadSignatures(args[0], *signatures); err != nil {
				return err
			}
		} else if len(*signatures) > 0 {
			return errors.New("--signature goes with --trusted-key")
		}
		if opts.Nodes, err = readNodes(cmd.InOrStdin(), *nodeFile); err != nil {
			return err
		}
		for _, id := range args[1:] {
			opts.Nodes = append(opts.Nodes, abi.Node{ProviderID: id})
		}
		opts.Online = opts.Online || opts.Rehearse != ""
		opts.CacheDir, opts.Version = settings.CacheDir, settings.Version
		if opts.Sources, err = settings.Sources(); err != nil {
			return err
		}
		if opts.Online && cluster != (clusterFlags{}) {
			if err := cluster.lend(cmd.Context(), &opts.Sources.Host); err != nil {
				return err
			}
		}
		if *secretsFile != "" {
			if opts.Sources.Host.Secret, err = check.ReadSecrets(*secretsFile); err != nil {
				return fmt.Errorf("--secrets: %w", err)
			}
		}
		return check.Run(cmd.Context(), cmd.OutOrStdout(), files, opts)
	}
	return cmd
}

// lend gives a manifest the cluster and its Secrets, with the rights of whoever runs the command.
func (f *clusterFlags) lend(ctx context.Context, host *manifest.Host) error {
	config, namespace, err := f.load()
	if err != nil {
		return err
	}
	client, err := typedv1.NewForConfig(config)
	if err != nil {
		return err
	}
	secrets := map[string]*corev1.Secret{}
	host.Cluster = config
	// Each is read when the manifest is, and kept, so the clean-up after Ctrl-C still has its token.
	host.Secret = func(name string) (*corev1.Secret, error) {
		if secrets[name] == nil {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			secret, err := client.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return nil, fmt.Errorf("in the namespace %s: %w", namespace, err)
			}
			secrets[name] = secret
		}
		return secrets[name], nil
	}
	return nil
}
