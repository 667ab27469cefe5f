package status

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/motley/motley/host/internal/diagnose"
	"github.com/motley/motley/host/internal/guard"
)

// PrintCost writes a table of what each group costs, and the sum.
func PrintCost(w io.Writer, c diagnose.Cost) error {
	rows := [][]string{{"GROUP", "MACHINES", "ORDERED", "PRICE", "HOURLY COST", "NOTE"}}
	var lacking []string
	for _, g := range c.Groups {
		price, hourly, note := "", guard.Amount(g.Hourly), ""
		switch {
		case g.Unlisted:
			note = "not listed now"
		case g.Price == 0:
			note = "no price"
		case g.Capped:
			note = "at the cap"
		}
		if g.Price > 0 {
			price = guard.Amount(g.Price)
		}
		if g.Hourly == 0 && g.Machines+g.Ordered > 0 {
			hourly, lacking = "unknown", append(lacking, cell(g.ID))
		}
		rows = append(rows, []string{g.ID, strconv.Itoa(g.Machines), strconv.Itoa(g.Ordered), price, hourly, note})
	}
	if c.Uncounted != "" {
		lacking = append(lacking, "the plugin "+cell(c.Uncounted))
	}
	sum := "Total: " + guard.Amount(c.Hourly) + " an hour"
	if len(lacking) > 0 {
		sum += ", without the machines of " + strings.Join(lacking, ", ")
	}
	limit := "There is no cap."
	if c.Cap != nil {
		limit = "The cap is " + guard.Amount(*c.Cap) + "."
	}
	_, err := fmt.Fprintf(w, "%s\n%s. %s\n", Table(rows), sum, limit)
	return err
}
