package main

import (
	"github.com/spf13/pflag"

	"github.com/motley/motley/host/internal/replacer"
	"github.com/motley/motley/host/internal/server"
)

// replacementFlags adds the flags of serve that bear on replacing nodes.
func replacementFlags(flags *pflag.FlagSet, opts *server.ReplaceOptions) {
	flags.StringArrayVar(&opts.Overflow, "overflow", nil, "move nodes back from fallback groups when the preferred one has stock: `PREFERRED=FALLBACK,...` (repeatable)")
	flags.DurationVar(&opts.OverflowDelay, "overflow-delay", replacer.DefaultDelay, "how old a fallback's node must be to move back, and the first pause after a try that fails")
	flags.BoolVar(&opts.Drain.SkipLocalStorage, "skip-nodes-with-local-storage", true, "replace no node that has a pod with an emptyDir or hostPath volume")
	flags.BoolVar(&opts.Drain.SkipSystemPods, "skip-nodes-with-system-pods", true, "replace no node that has a pod of kube-system which is under an hour old and has no disruption budget")
	flags.BoolVar(&opts.Drain.SkipCustomControllers, "skip-nodes-with-custom-controller-pods", true, "replace no node that has a pod of a custom controller")
}
