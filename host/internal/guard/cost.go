package guard

import (
	"math"
	"strconv"
)

const (
	// roundingError keeps three machines at 0.1 within a cap of 0.3.
	roundingError = 1e-9
	// unlimited is more machines than any group has.
	unlimited = math.MaxInt32
)

// Budget is the cap on the hourly cost, as it bears on one group.
type Budget struct {
	// Cap is nil if there is none.
	Cap *float64
	// Cost is that of all groups, with the orders that are about to be sent.
	Cost float64
	// Price is that of one more machine in this group. It is zero if there is none.
	Price float64
	// Uncounted names a plugin whose machines Cost lacks.
	Uncounted string
}

// Room is how many more machines fit under the cap. It is negative if so many must be taken away.
func (b Budget) Room() int {
	switch {
	case b.Cap == nil:
		return unlimited
	case b.Price == 0 || b.Uncounted != "":
		return -unlimited
	}
	return int(max(-unlimited, min(unlimited, math.Floor((*b.Cap*(1+roundingError)-b.Cost)/b.Price))))
}

// With returns the budget with so many more machines.
func (b Budget) With(machines int) Budget {
	b.Cost += float64(machines) * b.Price
	return b
}

// Check returns nil if the cost is within the cap.
func (b Budget) Check() *Refusal {
	switch {
	case b.Room() >= 0:
		return nil
	case b.Price == 0:
		return Refuse(Cap, "it has no price, so Motley cannot tell whether a machine fits under --max-hourly-cost")
	case b.Uncounted != "":
		return Refuse(Cap, "Motley cannot tell whether a machine fits under --max-hourly-cost: the plugin %s has Nodes, and neither a listing nor the ledger says what they cost", b.Uncounted)
	}
	return Refuse(Cap, "all groups would cost %s an hour, which is past the --max-hourly-cost of %s", Amount(b.Cost), Amount(*b.Cap))
}

// Amount writes a price for people, without the noise that sums of fractions have.
func Amount(price float64) string { return strconv.FormatFloat(Rounded(price), 'f', -1, 64) }

// Rounded is a price to nine decimal places.
func Rounded(price float64) float64 { return math.Round(price*1e9) / 1e9 }
