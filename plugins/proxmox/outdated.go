package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/motley/motley/sdk"
)

const (
	specTagPrefix = "motley-spec+"
	specTagFormat = specTagPrefix + "%d+%d+%d+%d+%s"
)

// spec is what a machine was made with. It goes into a tag, because a listing reads no tagged machine's configuration.
type spec struct {
	template int
	// templateCreated is in Unix seconds. It is 0 for a template from before Proxmox VE 7.1.
	templateCreated   int64
	cpus, memoryMiB   int64
	cloudInitChecksum string
}

// specTag is empty if the marker lacks what it takes.
func specTag(c vmConfig, m marker) string {
	if m.Template == 0 || m.CloudInit == "" {
		return ""
	}
	return fmt.Sprintf(specTagFormat, m.Template, c.created(), c.cpus(), c.memoryMiB(), m.CloudInit)
}

func parseSpec(tags string) (s spec, ok bool) {
	_, err := fmt.Sscanf(findTag(tags, specTagPrefix), specTagFormat, &s.template, &s.templateCreated, &s.cpus, &s.memoryMiB, &s.cloudInitChecksum)
	return s, err == nil
}

func (c cloudInit) checksum() string { return sdk.Checksum(c.form().Encode()) }

// outdated says how a machine with these tags differs from one that the pool would make now.
func (pl *pool) outdated(ctx context.Context, r *resources, tags string) string {
	has, known := parseSpec(tags)
	if !known {
		return ""
	}
	want, err := pl.hardware(ctx, r)
	if err != nil {
		return "" // The settings may be what is wrong, and nothing could replace the machine.
	}
	var in sdk.Instance
	sdk.MarkOutdated(&in, "number of CPUs", strconv.FormatInt(has.cpus, 10), strconv.FormatInt(want.CPUs, 10))
	sdk.MarkOutdated(&in, "memory", fmt.Sprint(has.memoryMiB, " MiB"), fmt.Sprint(want.MemoryMiB, " MiB"))
	pl.markTemplate(ctx, r, &in, has)
	sdk.MarkOutdated(&in, "cloudInit checksum", has.cloudInitChecksum, pl.CloudInit.checksum())
	return in.Outdated
}

func (pl *pool) markTemplate(ctx context.Context, r *resources, in *sdk.Instance, has spec) {
	templates, missing := pl.usableTemplates(r)
	if !slices.Contains(pl.templates, has.template) {
		// An entry that names no template may be a misspelling of this machine's.
		if missing == nil {
			var vmids []string
			for _, vmid := range pl.templates {
				vmids = append(vmids, strconv.Itoa(vmid))
			}
			sdk.MarkOutdated(in, "template", strconv.Itoa(has.template), strings.Join(vmids, " or "))
		}
		return
	}
	i := slices.IndexFunc(templates, func(g *guest) bool { return g.VMID == has.template })
	if i < 0 || has.templateCreated == 0 {
		return
	}
	// A template can be built anew under its VMID. One that seems older than its clone's is only the cache's.
	if current, err := r.template(ctx, templates[i]); err == nil && current.Created > has.templateCreated {
		sdk.MarkOutdated(in, "template", "an earlier "+strconv.Itoa(has.template), "the present one")
	}
}
