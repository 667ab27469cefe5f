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
	flag.Parse()
	log.Fatal(http.ListenAndServe(*address, fakecloud.New()))
}
