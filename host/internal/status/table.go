package status

// Table lines up rows for a terminal. It makes every cell printable, and puts a dash in an empty one.
func Table(rows [][]string) string { return table(rows) }
