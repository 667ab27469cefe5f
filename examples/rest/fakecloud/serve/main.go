//go:build !wasip1

// Command serve runs the fake cloud, for `motley plugin check` and `motley serve` to call.
package main

import (
	"flag"
	"log"
	"net/http"

	"github.com/motley/motley/examples/rest/fakecloud"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	inSteps := flag.Bool("steps", false, "make machines switched off, and delete only those that are")
	flag.Parse()
	cloud := fakecloud.New()
	if *inSteps {
		cloud = fakecloud.NewInSteps()
	}
	log.Fatal(http.ListenAndServe(*address, cloud))
}
