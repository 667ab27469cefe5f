package main

import (
	"flag"
	"log"
	"testing"
)

func TestMain(m *testing.M) {
	// Flags are parsed later, so -rapid.seed still overrides this.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
