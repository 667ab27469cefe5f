package authoring

import (
	"regexp"
	"testing"
)

func TestTheABIPageNamesEveryImportAndKey(t *testing.T) {
	t.Parallel()
	s := shell{T: t}
	page := s.read(inCheckout("docs/reference/abi.md"))
	const key = `json:"(\w+)`
	for file, pattern := range map[string]string{
		"host/internal/wasm/sandbox/imports.go": `(?m)^\t\{"(\w+)", `,
		"sdk/abi/abi.go":                        key,
		"sdk/abi/listing.go":                    key,
		"sdk/abi/error.go":                      `(?:json:|Kind = )"(\w[\w-]*)`,
	} {
		names := regexp.MustCompile(pattern).FindAllStringSubmatch(s.read(inCheckout(file)), -1)
		if len(names) == 0 {
			t.Errorf("found no names in %s", file)
		}
		for _, name := range names {
			if !regexp.MustCompile("[`\"]" + name[1] + "[`\"(]").MatchString(page) {
				t.Errorf("docs/reference/abi.md lacks %s, from %s", name[1], file)
			}
		}
	}
}
