package push

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/motley/motley/host/internal/loader"
	"github.com/motley/motley/host/internal/manifest"
	"github.com/motley/motley/host/internal/pack"
	"github.com/motley/motley/host/internal/source"
)

// Rollback delivers a kept revision again. The number 0 stands for the newest that differs from the current one.
func (d *Delivery) Rollback(ctx context.Context, plugin string, number int) error {
	plugin = strings.ToLower(plugin)
	now, kept, err := d.revisions(ctx, plugin)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(kept, func(k source.Kept) bool { return k.Number == number || (number == 0 && !k.Equal(now.Revision)) })
	// An earlier manifest with the same tag would change the settings, and get the same image.
	sameTag := i >= 0 && now.tag() != "" && tagOf(kept[i].Manifest) == now.tag()
	switch {
	case i < 0 && number == 0:
		return now.withTagAdvice(fmt.Errorf("no revision of %s is kept other than the current one", plugin))
	case sameTag && number == 0 && now.verdict.State == loader.Rejected && kept[0].Equal(now.Revision):
		return now.withTagAdvice(fmt.Errorf("%s is rejected under the manifest that was last accepted, and revision %d names the same tag, so nothing is changed", plugin, kept[i].Number))
	case i < 0:
		return fmt.Errorf("revision %d of %s is not kept; --list shows those that are", number, plugin)
	case now.head == nil && kept[i].Equal(source.Revision{}):
		fmt.Fprintf(d.Out, "%s has no ConfigMap, as in revision %d.\n", plugin, number)
		return nil
	}
	target := kept[i]
	fmt.Fprintf(d.Out, "Rolling %s back to revision %d, kept at %s.\n", plugin, target.Number, target.KeptAt.UTC().Format(time.RFC3339))
	if sameTag {
		fmt.Fprintf(d.Out, "That changes only its manifest. %s\n", now.tagAdvice())
	}
	if err := d.showAccess(ctx, plugin, now, target.Manifest); err != nil {
		return err
	}
	return d.replace(ctx, plugin, now, d.layOut(plugin, target.Revision))
}

// List prints the kept revisions, oldest first.
func (d *Delivery) List(ctx context.Context, plugin string) error {
	now, kept, err := d.revisions(ctx, strings.ToLower(plugin))
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(d.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "REVISION\tKEPT\tMODULE\tMANIFEST\tCURRENT")
	for _, k := range slices.Backward(kept) {
		module, written, isCurrent := "-", "-", "-"
		if len(k.Module) > 0 {
			if module, err = pack.ModuleDigest(k.ModuleFile, k.Module); err != nil {
				module = "corrupt"
			}
		}
		if len(k.Manifest) > 0 {
			written = pack.Digest(k.Manifest)
		}
		if k.Equal(now.Revision) {
			isCurrent = "yes"
		}
		fmt.Fprintf(table, "%d\t%s\t%.12s\t%.12s\t%s\n", k.Number, k.KeptAt.UTC().Format(time.RFC3339), module, written, isCurrent)
	}
	return table.Flush()
}

func (d *Delivery) revisions(ctx context.Context, plugin string) (current, []source.Kept, error) {
	if err := manifest.CheckName(plugin); err != nil {
		return current{}, nil, err
	}
	kept, _, err := d.history(ctx, plugin)
	if err != nil {
		return current{}, nil, err
	}
	now, err := d.current(ctx, plugin)
	if len(kept) == 0 {
		return current{}, nil, now.withTagAdvice(fmt.Errorf("no revision of %s is kept in the namespace %s; only `motley plugin push` keeps them", plugin, d.Namespace))
	}
	return now, kept, err
}
