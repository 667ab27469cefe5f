package egress

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Headers sends secrets in headers of any name.
type Headers struct {
	plainTransport
	List []Header
}

// Header is sent as Prefix followed by Value.
type Header struct {
	Name, Prefix string
	Value        Secret
}

// CheckHeader refuses a name or a prefix that a credential cannot be sent under.
func CheckHeader(name, prefix string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%.80q is not the name of a header", name)
	case slices.Contains(hostHeaders, http.CanonicalHeaderKey(name)):
		return fmt.Errorf("the header %s is the host's to set", name)
	case !httpguts.ValidHeaderFieldValue(prefix):
		return fmt.Errorf("the prefix of %s has a line break or a control character", name)
	}
	return nil
}

func (h Headers) attach(req *http.Request, _ []byte) (secrets, error) {
	var hidden secrets
	for _, header := range h.List {
		value, err := header.Value()
		if err != nil {
			return secrets{}, unauthorized(err)
		}
		value = strings.TrimSpace(value)
		if at := strings.IndexFunc(value, func(r rune) bool { return r < ' ' || r > '~' }); at >= 0 {
			return secrets{}, unauthorized(fmt.Errorf("the value for %s has a line break or non-ASCII character at position %d", header.Name, at+1))
		}
		req.Header.Set(header.Name, header.Prefix+value)
		hidden.identity += header.Name + ": " + header.Prefix + value + "\n"
		hidden.parts = append(hidden.parts, partsOf(value)...)
	}
	return hidden, nil
}

// Describe implements Credential.
func (h Headers) Describe() Description {
	var names []string
	for _, header := range h.List {
		names = append(names, header.Name)
	}
	return Description{Credential: "a secret in " + strings.Join(names, " and ")}
}
