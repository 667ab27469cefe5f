package push

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/source"
	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/host/internal/text"
)

const longestLine = 4000

// Delivery changes a plugin in one namespace, and tells Out what happens.
type Delivery struct {
	ConfigMaps typedv1.ConfigMapInterface
	Namespace  string
	Out        io.Writer
	// Timeout is how long to wait for the verdict. Zero does not wait.
	Timeout time.Duration
	// KeepRejected leaves a rejected revision in place.
	KeepRejected bool
	// Confirm, if set, is asked before grants are widened.
	Confirm func() bool
	// Waiting hears of the wait for the verdict, and returns what is called at its end.
	Waiting func(what string) (done func())
}

// Push writes p. Of the module and the manifest, one that p lacks stays as it is in the cluster.
func (d *Delivery) Push(ctx context.Context, p *Plugin) error {
	before, err := d.current(ctx, p.Name)
	if err != nil {
		return err
	}
	// A manifest that stays may have come with a rejected module, and take effect only now.
	next := before.Manifest
	if p.ManifestPath != "" {
		fmt.Fprintf(d.Out, "Manifest: %s\n", p.ManifestPath)
		next = p.manifest
	}
	for _, path := range p.signaturePaths {
		fmt.Fprintf(d.Out, "Signature: %s\n", path)
	}
	if err := d.showAccess(ctx, p.Name, before, next); err != nil {
		return err
	}
	return d.replace(ctx, p.Name, before, p.over(before.head, d.Namespace))
}

// showAccess compares with the last good manifest, since a rejected one has given no access.
func (d *Delivery) showAccess(ctx context.Context, plugin string, before current, next []byte) error {
	rejected, hadManifest := before.head != nil && !before.good, len(before.Manifest) > 0
	if rejected {
		before.Manifest = nil
		if kept, _, _ := d.history(ctx, plugin); len(kept) > 0 { // Without it, every grant shows as new.
			before.Manifest = kept[0].Manifest
		}
	}
	// A manifest that is absent or cannot be parsed is nil, and grants nothing.
	from, _ := manifest.Parse(before.Manifest)
	to, _ := manifest.Parse(next)
	change := manifest.CompareAccess(from, to)
	switch {
	case change.Wider:
		fmt.Fprintf(d.Out, "This widens the grants of %s:\n", plugin)
	case hadManifest && len(next) == 0:
		change.Wider = true
		fmt.Fprintf(d.Out, "This may widen the grants of %s: without this manifest, any in the --plugins directory or the binary applies again.\n", plugin)
	case rejected && manifest.CompareAccess(nil, to).Wider:
		change.Wider = true
		fmt.Fprintf(d.Out, "This may widen the grants of %s: its ConfigMap is rejected, and the manifest that serves may be narrower than the last one kept.\n", plugin)
	case len(change.Removed)+len(change.Added) > 0:
		fmt.Fprintf(d.Out, "This changes the grants of %s, and widens none:\n", plugin)
	}
	for _, line := range change.Removed {
		fmt.Fprintf(d.Out, "- %s\n", text.Line(line, longestLine))
	}
	for _, line := range change.Added {
		fmt.Fprintf(d.Out, "+ %s\n", text.Line(line, longestLine))
	}
	if change.Wider && d.Confirm != nil && !d.Confirm() {
		return errors.New("the wider grants are not confirmed, so nothing is changed")
	}
	return nil
}

// replace puts wanted in the place of before, and takes that back if Motley rejects it. No ConfigMaps at all leave the plugin to another source.
func (d *Delivery) replace(ctx context.Context, plugin string, before current, wanted []*corev1.ConfigMap) error {
	d.keepIfGood(ctx, plugin, before)
	head, err := d.write(ctx, plugin, before.head, wanted)
	if err != nil {
		return err
	}
	if head == nil {
		fmt.Fprintf(d.Out, "Deleted the ConfigMap %s, so %s comes from its other sources again.\n", before.head.Name, plugin)
		return nil
	}
	fmt.Fprintf(d.Out, "Applied %s to the namespace %s, in %d ConfigMap(s).\n", plugin, d.Namespace, len(wanted))
	if d.Timeout == 0 {
		return nil
	}
	verdict, report, err := d.verdict(ctx, plugin, head)
	switch {
	case err != nil:
		return err
	case verdict.State == loader.Rejected:
		return d.rejected(ctx, verdict, before, head)
	case verdict.State == loader.Off:
		fmt.Fprintf(d.Out, "%s is off, as its manifest says.\n", plugin)
	default:
		fmt.Fprintf(d.Out, "%s is accepted, with the digest %s. It serves from Cluster Autoscaler's next loop.\n", plugin, text.Line(verdict.ActiveDigest, 64))
		for _, id := range verdict.SignedBy {
			fmt.Fprintf(d.Out, "It is signed by the trusted key %s.\n", text.Line(id, 64))
		}
		fmt.Fprint(d.Out, status.ProblemLines(slices.DeleteFunc(report.Problems, func(p diagnose.Problem) bool { return p.Plugin != plugin })))
	}
	// The copy is what a restart finds if the next change is made without push, and is bad.
	after, err := d.current(ctx, plugin)
	if err != nil {
		d.warnNotKept(err)
	} else if after.head != nil && after.head.ResourceVersion == head.ResourceVersion {
		d.keepIfGood(ctx, plugin, after)
	}
	return nil
}

func (d *Delivery) keepIfGood(ctx context.Context, plugin string, c current) {
	if !c.good {
		return
	}
	if kept, _, _ := d.history(ctx, plugin); !c.proven && len(kept) > 0 { // keep reports a history that cannot be read.
		return
	}
	if err := d.keep(ctx, plugin, c.Revision); err != nil {
		d.warnNotKept(err)
	}
}

// warnNotKept lets the push go on: its user may have rights to the plugin's own ConfigMap alone.
func (d *Delivery) warnNotKept(err error) {
	fmt.Fprintf(d.Out, "Warning: no copy is kept for `motley plugin rollback`: %s\n", text.Line(err.Error(), longestLine))
}

// rejected puts the good revision back, and returns the error that says so.
func (d *Delivery) rejected(ctx context.Context, verdict status.Plugin, before current, head *corev1.ConfigMap) error {
	name := verdict.Name
	lines := []string{name + " is rejected: " + verdict.Rejection}
	if verdict.ActiveDigest != "" {
		lines = append(lines, "The revision from "+verdict.ActiveSource+" serves on.")
	}
	if d.KeepRejected || !before.good {
		lines = append(lines, "The rejected revision stays in the ConfigMap "+head.Name+".")
		if kept, _, _ := d.history(ctx, name); len(kept) > 0 { // It is only for the hint.
			lines = append(lines, fmt.Sprintf("To go back, run `motley plugin rollback %s`.", name))
		}
		return errors.New(strings.Join(lines, "\n"))
	}
	if _, err := d.write(ctx, name, head, d.layOut(name, before.Revision)); err != nil {
		return fmt.Errorf("%s\nPutting the previous revision back failed, so try `motley plugin rollback %s`: %w", strings.Join(lines, "\n"), name, err)
	}
	if before.head == nil {
		lines = append(lines, "The ConfigMap "+head.Name+" is deleted again.")
	} else {
		lines = append(lines, "The previous revision is back in the ConfigMap "+head.Name+".")
	}
	if verdict.NeedsAccept() {
		lines = append(lines, fmt.Sprintf("So there is nothing to accept yet. If you mean this change, repeat the command with --keep-rejected, and then run `motley plugin accept %s`.", name))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// layOut returns nothing for a revision without files.
func (d *Delivery) layOut(plugin string, r source.Revision) []*corev1.ConfigMap {
	if r.Equal(source.Revision{}) {
		return nil
	}
	return source.ToConfigMaps(d.Namespace, plugin, r.ModuleFile, r.Module, r.Manifest, r.Signatures...)
}
