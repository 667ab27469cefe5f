package plan

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/motley/motley/host/internal/status"
	"github.com/motley/motley/host/internal/text"
)

const longestLine = 5000

// page collects the report. Groups, machines and requests are plugins' words, so each line is made printable.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) {
	p.WriteString(text.Line(fmt.Sprintf(format, args...), longestLine) + "\n")
}

func (p *page) section(title string) { p.WriteString("\n" + title + "\n") }

// Print writes the plan for a terminal. The problems come last, where a long list of nodes cannot hide them.
func (p Plan) Print(w io.Writer) error {
	out := &page{}
	switch {
	case p.SetUp != "":
		out.line("Settings from the Deployment %s, which %s wrote.", p.Deployment, p.SetUp)
	case p.Deployment != "":
		out.line("Settings from the Deployment %s.", p.Deployment)
	default:
		out.line("Settings from the command line and the environment.")
	}
	p.printGroups(out)
	if err := p.printNodes(out); err != nil {
		return err
	}
	p.printPurchases(out)
	p.printScaleUps(out)
	if len(p.Differences) > 0 {
		out.section("DIFFERENCES FROM THE IN-TREE PROVIDER")
		for _, difference := range p.Differences {
			out.line("- %s", difference)
		}
	}
	if len(p.Problems) == 0 {
		out.WriteString("\nNo problems. Nothing was changed.\n")
	} else {
		out.section("PROBLEMS")
		out.WriteString(status.ProblemLines(p.Problems) + "\nNothing was changed.\n")
	}
	if p.Deployment != "" && !p.Migrated && p.Errors() == 0 {
		out.line("Next: `motley migrate` prints the commands that add Motley to this Deployment.")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func (p Plan) printGroups(out *page) {
	if len(p.Groups) == 0 {
		out.section("No groups.")
		return
	}
	rows := [][]string{{"GROUP", "PLUGIN", "MIN", "SIZE", "MAX", "STATE"}}
	for _, g := range p.Groups {
		state := "ok"
		switch {
		case g.Frozen != "":
			state = "frozen: " + g.Frozen
		case g.CannotGrow != "":
			state = "cannot grow: " + g.CannotGrow
		case g.PausedUp != "":
			state = g.PausedUp
		case g.Capped != "":
			state = "cannot grow: " + g.Capped
		case g.Outlook.Room == 0:
			state = "no room to grow"
		}
		rows = append(rows, []string{g.ID, g.Plugin, strconv.Itoa(g.MinSize), strconv.Itoa(g.Target), strconv.Itoa(g.MaxSize), state})
	}
	out.WriteString("\n" + status.Table(rows))
}

func (p Plan) printNodes(out *page) error {
	if !p.NodesKnown {
		out.section("There is no cluster to read, so nodes and machines without a Node are not shown. Pass --kubeconfig.")
		return nil
	}
	out.section("NODES")
	if err := status.PrintRoutes(out, p.Nodes); err != nil {
		return err
	}
	rows := [][]string{{"NAME", "PROVIDER ID", "GROUP", "STATE", "WOULD BE", "REASON"}}
	for _, g := range p.Groups {
		for _, m := range g.Outlook.WithoutNode {
			rows = append(rows, []string{m.Name, m.ProviderID, g.ID, string(m.State), m.Outcome, m.Reason})
		}
	}
	out.section("MACHINES WITHOUT A NODE")
	if len(rows) == 1 {
		out.line("None.")
	} else {
		out.WriteString(status.Table(rows))
	}
	return nil
}

func (p Plan) printPurchases(out *page) {
	out.section("BOUGHT TO REACH MINIMUMS")
	buys := false
	for _, g := range p.Groups {
		count, price := g.Outlook.BelowMinimum, ""
		if g.Outlook.HourlyPrice > 0 {
			price = fmt.Sprintf(", for %.4f an hour in all", float64(count)*g.Outlook.HourlyPrice)
		}
		if count > 0 {
			buys = true
			out.line("%s: %s%s", g.ID, machines(count), price)
		}
	}
	switch {
	case !buys:
		out.line("Nothing.")
	case !p.EnforcesMinimum:
		out.line("None of that is bought until pods need it, since Cluster Autoscaler runs without --enforce-node-group-min-size.")
	}
}

func (p Plan) printScaleUps(out *page) {
	titled := false
	for _, g := range p.Groups {
		if g.ScaleUp == nil {
			continue
		}
		if !titled {
			titled = true
			out.section("WHAT A SCALE-UP WOULD SEND")
		}
		out.line("%s: %s %s", g.ID, g.ScaleUp.Method, g.ScaleUp.URL)
		if g.ScaleUp.Body != "" {
			out.line("  %s", g.ScaleUp.Body)
		}
	}
}
