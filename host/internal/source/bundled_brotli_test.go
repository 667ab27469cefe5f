package source

import (
	"testing"
	"testing/fstest"
)

func TestABundledModuleMayBePackedWithBrotli(t *testing.T) {
	all, err := readBundled(fstest.MapFS{"acme/plugin.yaml": {}, "packed/acme.wasm.br": {Data: []byte("packed")}})
	if err != nil || all["acme"].module == nil || all["acme"].module.Name != "acme.wasm.br" {
		t.Errorf("got %+v, %v", all["acme"], err)
	}
}
