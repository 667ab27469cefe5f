// Command motley is a Cluster Autoscaler cloud provider whose clouds are WASM plugins.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/motley/motley/host/internal/text"
)

// The linker sets these in a release build. publishedTo is the registry that has the release's image.
var version, publishedTo string

// stopTimeout is how long serve may take to stop in order.
const stopTimeout = 4 * time.Second

func main() {
	// client-go would log every retry while the API server is away. Motley says so once, itself.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		const longestLine = 4000
		fmt.Fprint(os.Stderr, "motley: ")
		for line := range strings.Lines(err.Error()) {
			fmt.Fprintln(os.Stderr, text.Line(strings.TrimRight(line, "\n"), longestLine))
		}
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "motley",
		Short:         "A Cluster Autoscaler cloud provider whose clouds are WASM plugins",
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			// Other commands may have something to undo first, such as the machine of a rehearsal.
			if cmd.Name() == "serve" {
				context.AfterFunc(cmd.Context(), exitAfterTimeout)
			}
		},
	}
	plugin := &cobra.Command{
		Use: "plugin", Short: "Write, build, check and deliver plugins", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	plugin.AddCommand(newCommand(), buildCommand(), checkCommand(), pushCommand(), publishCommand(), acceptCommand(), rollbackCommand())
	root.AddCommand(planCommand(), migrateCommand(), serveCommand(), routeCommand(), statusCommand(), historyCommand(), costCommand(), pauseCommand(), resumeCommand(), releaseCommand(), thawCommand(), replaceCommand(), plugin)
	return root
}

// exitAfterTimeout ends a server that a client or a cloud keeps from stopping. It is built to survive kill -9 anyway.
func exitAfterTimeout() {
	time.Sleep(stopTimeout)
	os.Exit(0)
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "(devel)" && info.Main.Version != "" {
		return info.Main.Version
	}
	return cmp.Or(version, "dev")
}
