package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/motley/motley/host/internal/cli/push"
	"github.com/motley/motley/host/internal/registry"
)

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish FILE REFERENCE",
		Short: "Upload a module to an OCI registry, and print its reference by digest",
		Long: "Upload a module to an OCI registry, and print its reference by digest.\n\n" +
			"It logs in as Docker does, from $DOCKER_CONFIG or ~/.docker/config.json. The plugin's manifest is not uploaded.\n" +
			"Put the printed reference into the manifest's image, and give it to `cosign sign`.",
		Example: "  motley plugin publish acme.wasm.zst registry.example/team/acme:1.0",
		Args:    cobra.ExactArgs(2),
	}
	plainHTTP := cmd.Flags().Bool("plain-http", false, "use HTTP without TLS, also for a registry that is not on loopback")
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long the upload may take")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ref, err := registry.ParseReference(args[1])
		if err != nil {
			return fmt.Errorf("REFERENCE: %w", err)
		}
		file, wasm, err := push.ReadUnpacked(args[0])
		if err != nil {
			return err
		}
		logins, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		publisher := registry.Publisher{Credential: credentials.Credential(logins), UserAgent: "motley/" + buildVersion(), PlainHTTP: *plainHTTP}
		waiting := startProgress("Uploading " + file)
		digest, err := publisher.Publish(ctx, ref, file, wasm)
		waiting.end()
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s@%s\n", ref.Repository(), digest)
		return nil
	}
	return cmd
}
