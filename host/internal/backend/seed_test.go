package backend

import "flag"

// The property tests draw the same cases in every run. Flags are parsed later, so -rapid.seed still overrides this.
func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
