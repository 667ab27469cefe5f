package status

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/text"
	"github.com/motley/motley/sdk/abi"
)

// A report can come from a ConfigMap that others can write, so every cell is made printable here.
const longestCell = 4000

// Print writes the report for a terminal, problems first.
func (r Report) Print(w io.Writer, now time.Time) error {
	var out strings.Builder
	fmt.Fprintf(&out, "Motley %s on %s: %s\n", cell(r.Version), cell(r.Replica), r.headline(now))

	if len(r.Problems) == 0 {
		out.WriteString("\nNo problems.\n")
	} else {
		out.WriteString("\nPROBLEMS\n")
	}
	out.WriteString(ProblemLines(r.Problems))

	plugins := [][]string{{"PLUGIN", "STATE", "ORDER", "VERSION", "WANTED", "ACTIVE", "LAST LISTING", "SOURCE"}}
	for _, p := range r.Plugins {
		listing := ""
		if p.OnDemand && !p.ListingFailing {
			listing = "not needed yet"
		} else if slices.Contains(p.Exports, abi.ExportGroups) {
			listing = age(p.LastListing, r.Time)
			if p.ListingFailing {
				listing += ", failing"
			}
		}
		plugins = append(plugins, []string{p.Name, string(p.State), strconv.Itoa(p.Order), p.Version, short(p.WantedDigest), short(p.ActiveDigest), listing, p.Source})
	}
	groups := [][]string{{"GROUP", "PLUGIN", "MIN", "TARGET", "MAX", "PENDING", "STATE"}}
	for _, g := range r.Groups {
		groups = append(groups, []string{g.ID, g.Plugin, strconv.Itoa(g.MinSize), strconv.Itoa(g.Target), strconv.Itoa(g.MaxSize), strconv.Itoa(g.Placeholders), groupState(g)})
	}
	out.WriteString("\n" + Table(plugins) + "\n")
	if len(r.Groups) == 0 {
		out.WriteString("No groups.\n")
	} else {
		out.WriteString(Table(groups))
	}
	fmt.Fprintf(&out, "\nNodes: %d managed, %d fixed, %d unmanaged, %d quarantined\n",
		r.Nodes[diagnose.Managed], r.Nodes[diagnose.Fixed], r.Nodes[diagnose.Unmanaged], r.Nodes[diagnose.Quarantined])
	_, err := io.WriteString(w, out.String())
	return err
}

func groupState(g diagnose.GroupStatus) string {
	var states []string
	switch why := cmp.Or(g.CannotGrow, g.Capped); {
	case g.Frozen != "":
		states = append(states, "frozen: "+g.Frozen)
	case why != "":
		states = append(states, "cannot grow: "+why)
	}
	for _, pause := range slices.Compact([]string{g.PausedUp, g.PausedDown}) {
		if pause != "" {
			states = append(states, pause)
		}
	}
	return cmp.Or(strings.Join(states, "; "), "ok")
}

func (r Report) headline(now time.Time) string {
	// A killed Motley is not known to be gone at once, so the reader gets to see the report's age.
	const fresh = 5 * time.Second
	state := "starting"
	switch {
	case r.Ended == Stopped:
		return "stopped " + age(r.Time, now)
	case r.Ended == Gone:
		return "gone, last heard from " + age(r.Time, now)
	case r.Ready && r.Active:
		state = "active, last called " + age(r.LastRefresh, r.Time)
	case r.Ready:
		state = "standing by"
	}
	if now.Sub(r.Time) > fresh {
		state += " (as reported " + age(r.Time, now) + ")"
	}
	return state
}

// Staleness is a line of warning if the report's Motley has ended, and else empty.
func (r Report) Staleness(now time.Time) string {
	if r.AsOf(now).Ended == "" {
		return ""
	}
	return fmt.Sprintf("This report was made %s. Motley has stopped, or cannot write the ConfigMap %s.\n", age(r.Time, now), ConfigMapName)
}

// ProblemLines gives each problem a line, and another for its next step.
func ProblemLines(problems []diagnose.Problem) string {
	var out strings.Builder
	for _, p := range problems {
		fmt.Fprintf(&out, "%-8s %s\n", cell(string(p.Severity)), cell(subject(p)+p.Cause))
		if p.Fix != "" {
			fmt.Fprintf(&out, "%-8s Next: %s\n", "", cell(p.Fix))
		}
	}
	return out.String()
}

// PrintRoutes writes a table of who owns each node.
func PrintRoutes(w io.Writer, routes []diagnose.Route) error {
	rows := [][]string{{"NAME", "PROVIDER ID", "PLUGIN", "STATE", "GROUP", "REASON"}}
	for _, r := range routes {
		rows = append(rows, []string{r.Name, r.ProviderID, r.Plugin, string(r.State), r.Group, r.Reason})
	}
	_, err := io.WriteString(w, Table(rows))
	return err
}

func subject(p diagnose.Problem) string {
	var parts []string
	for _, part := range [][2]string{{"plugin", p.Plugin}, {"group", p.Group}, {"node", p.Node}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+part[1])
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.Join(parts, ", ") + ": "
}

// Table lines up rows for a terminal. It makes every cell printable, and puts a dash in an empty one.
func Table(rows [][]string) string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(cell(row[i]), "-")
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // A strings.Builder takes everything.
	return out.String()
}

func cell(s string) string { return text.Line(s, longestCell) }

func short(digest string) string { return digest[:min(len(digest), 12)] }

func age(then, now time.Time) string {
	if then.IsZero() {
		return "never"
	}
	return max(now.Sub(then), 0).Round(time.Second).String() + " ago"
}
